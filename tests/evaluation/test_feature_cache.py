import shutil

from mmagic.registry import MODELS
from replay import build_replay_model, prepare_metric
from sample_data import make_image
from torch import nn


@MODELS.register_module()
class CountingFeatures(nn.Conv2d):
    image_count = 0

    def __init__(self, gain=1):
        super().__init__(3, 2, 4, 4, bias=False)
        nn.init.constant_(self.weight, gain)

    def forward(self, images):
        CountingFeatures.image_count += len(images)
        return super().forward(images)


def test_real_features_are_cached_by_pixels_and_weights(photos, tmp_path):
    def count_extracted_real_images(root, gain=1):
        dataset = {'type': 'ImageFolder', 'data_root': str(root), 'size': 8}
        features = {'type': 'CountingFeatures', 'gain': gain}
        cfg = {'type': 'FeatureMetrics', 'features': features, 'measures': ['fid'], 'fake_nums': 50}
        CountingFeatures.image_count = 0
        metric = prepare_metric(cfg, build_replay_model(dataset), dataset)
        assert 'CountingFeatures-50/fid' in metric.evaluate()
        return CountingFeatures.image_count - 50

    copy = shutil.copytree(photos, tmp_path / 'copy')
    assert [count_extracted_real_images(photos), count_extracted_real_images(copy)] == [48, 0]
    assert count_extracted_real_images(copy, gain=2) == 48
    modified = shutil.copytree(photos, tmp_path / 'modified')
    make_image(999).save(modified / 'cats/00.png')
    assert count_extracted_real_images(modified) == 48
