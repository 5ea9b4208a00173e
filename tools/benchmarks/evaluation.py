"""The time of FID and KID from two directories, with mmgdpp and with torch-fidelity."""

import torch
import torch_fidelity
from torch import Tensor

from mmgdpp.apis.eval import evaluate_samples
from mmgdpp.datasets import ImageFolder
from mmgdpp.evaluation.extractors import ExtractorSpec

from .workloads import read_clock, write_random_images

_FEATURES = 'dinov2'
_IMAGE_SIZE = 32


def time_mmgdpp_evaluation(count: int) -> float:
    """Return the seconds of ``mmgdpp eval`` on ``count`` images a side, with an empty cache."""
    generated, real = _write_directories(count)
    start_time = read_clock()
    evaluate_samples(generated, real, features=_FEATURES, measures=['fid', 'kid'])
    return read_clock() - start_time


def time_fidelity_evaluation(count: int) -> float:
    """Return the seconds of torch-fidelity at its default settings, with mmgdpp's extractor."""
    generated, real = _write_directories(count)

    class Extractor(torch_fidelity.FeatureExtractorBase):
        def __init__(self, name: str, features_list: list[str], **_: object) -> None:
            super().__init__(name, features_list)
            self.network = ExtractorSpec(_FEATURES).build(dataset)

        @staticmethod
        def get_provided_features_list() -> tuple[str]:
            return (_FEATURES,)

        @staticmethod
        def get_default_feature_layer_for_metric(metric: str) -> str:
            return _FEATURES

        def forward(self, images: Tensor) -> tuple[Tensor]:
            return (self.network(images).float(),)

    dataset = ImageFolder(real, _IMAGE_SIZE)
    torch_fidelity.register_feature_extractor('mmgdpp', Extractor)
    start_time = read_clock()
    torch_fidelity.calculate_metrics(
        input1=generated,
        input2=real,
        feature_extractor='mmgdpp',
        fid=True,
        kid=True,
        kid_subset_size=min(count, 1000),
        cuda=torch.cuda.is_available(),
        verbose=False,
    )
    return read_clock() - start_time


def _write_directories(count: int) -> list[str]:
    return [write_random_images(name, count, _IMAGE_SIZE) for name in ('generated', 'real')]
