"""Override of MMagic's ``Evaluator`` that explains a metric's failed download."""

from collections.abc import Sequence

from mmagic.evaluation import evaluator
from mmengine.evaluator import BaseMetric
from mmengine.registry import METRICS

from mmgdpp.compat.overrides import register_override
from mmgdpp.core.downloads import use_socket_timeout
from mmgdpp.errors import InputError

_INCEPTION = 'Inception (~/.cache/openmmlab/mmagic, or ~/.cache/torch for the PyTorch style)'
_VGG = 'VGG-16 (~/.cache/torch)'
# The network that each of MMagic's metrics downloads in its constructor, and its cache.
_DOWNLOADED_NETWORKS = {
    **dict.fromkeys(('FID', 'FID-Full', 'FrechetInceptionDistance'), _INCEPTION),
    **dict.fromkeys(('IS', 'InceptionScore'), _INCEPTION),
    **dict.fromkeys(('PPL', 'PerceptualPathLength', 'PR', 'PrecisionAndRecall'), _VGG),
}


@register_override
class Evaluator(evaluator.Evaluator):
    """MMagic's evaluator.

    Raises:
        InputError: If one of MMagic's metrics cannot load its pretrained network.
    """

    def __init__(self, metrics: dict | BaseMetric | Sequence | None) -> None:
        if metrics is not None:
            metrics = metrics if isinstance(metrics, Sequence) else [metrics]
            metrics = [_build_metric(item) if isinstance(item, dict) else item for item in metrics]
        super().__init__(metrics)


def _build_metric(metric_cfg: dict) -> BaseMetric:
    try:
        with use_socket_timeout():
            return METRICS.build(metric_cfg)
    except (OSError, RuntimeError) as error:  # MMagic's Inception loader raises the latter.
        if (network := _DOWNLOADED_NETWORKS.get(metric_cfg['type'])) is None:
            raise
        raise InputError(
            f'The metric {metric_cfg["type"]} could not download or read its network, {network}: '
            f'{error}. Connect to the internet, or copy that cache from another machine, and '
            'delete any partial download in it. To train without validation, set val_cfg=None.'
        ) from error
