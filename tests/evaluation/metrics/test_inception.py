import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import add_validation, build_config
from mmagic.evaluation.metrics import fid
from mmagic.registry import METRICS
from torch import nn

from mmgdpp import plugin
from mmgdpp.datasets import ImageFolder
from mmgdpp.evaluation.functional import compute_fid
from mmgdpp.models.sampling import Sampler


class ChannelMeans(nn.Module):
    """Has the interface of the TorchScript Inception network that MMagic loads."""

    def __init__(self):
        super().__init__()
        self.register_buffer('gains', torch.tensor([1.0, 2.0, 4.0]))

    def forward(
        self, images: torch.Tensor, return_features: bool = False, no_output_bias: bool = False
    ):
        features = images.float().mean([2, 3]) * self.gains
        return features if return_features else F.softmax(features / 50, 1)


@pytest.mark.parametrize('channels', [1, 3])
@pytest.mark.filterwarnings('error:.*disp')
def test_upstream_fid_and_is_work_on_image_folder(channels, photos, tmp_path):
    path = str(tmp_path / 'inception.pt')
    torch.jit.script(ChannelMeans()).save(path)
    options = {'fake_nums': 64, 'inception_path': path, 'sample_model': 'orig'}
    cfg = build_config('dcgan', photos)
    cfg.model.generator.out_channels = cfg.model.discriminator.in_channels = channels
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        loader.dataset.channels = channels
    metrics = [{'type': name, 'prefix': name, **options} for name in ('FID', 'IS')]
    runner = plugin.train(add_validation(cfg, *metrics), tmp_path / 'run', max_iters=2)

    images = ImageFolder(str(photos), 16, channels).read(np.arange(48))
    real, fake = (
        ChannelMeans()(x.expand(-1, 3, -1, -1), return_features=True)
        for x in (images, Sampler(runner.model, 'orig').draw_samples(64))
    )
    assert runner.val_loop.evaluators[0].metrics[0].real_mean == pytest.approx(real.mean(0), 1e-5)
    actual = runner.message_hub.get_scalar('val/FID/fid').current()
    assert actual == pytest.approx(compute_fid(fake, real), rel=0.05)  # The noise differs.
    assert 1 <= runner.message_hub.get_scalar('val/IS/is').current() + 1e-6 < 3


def test_fid_terms_match_closed_form():
    moments = np.zeros(2), np.diag([1.0, 4.0]), np.ones(2), np.diag([9.0, 0.0])
    assert METRICS.get('FID') is not fid.FrechetInceptionDistance
    assert METRICS.get('FID')._calc_fid(*moments) == pytest.approx((10, 2, 8))
