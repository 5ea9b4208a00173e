"""Metric test helpers: models that return real samples, so that expected values are known."""

from types import SimpleNamespace

import numpy as np
import timm
import torch
from mmagic.registry import DATASETS, METRICS, MODELS
from mmengine import DefaultScope
from torch import nn

from mmgdpp import plugin
from mmgdpp.datasets.base import fetch_batch
from mmgdpp.datasets.mixtures import build_mixture
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.models.data_preprocessors import BatchPreprocessor, PointPreprocessor

TINY_TIMM_MODEL = 'test_efficientnet.r160_in1k'
ALL_DIGITS = {'type': 'Digits', 'size': 16}
FIVE_DIGITS = {**ALL_DIGITS, 'shares': [1] * 5 + [0] * 5}


@MODELS.register_module()
class ReplayGenerator(nn.Module):
    """Samples uniformly from the first ``sample_count`` items of a dataset."""

    def __init__(self, dataset, noise_size=4, sample_count=None):
        super().__init__()
        dataset = DATASETS.build(dataset)
        samples = fetch_batch(dataset, np.arange(len(dataset))[:sample_count]).samples
        preprocessor = BatchPreprocessor() if samples.ndim == 4 else PointPreprocessor()
        self.register_buffer('outputs', preprocessor.to_inputs(samples), persistent=False)
        self.noise_size, self.unused = noise_size, nn.Parameter(torch.zeros(()))

    def forward(self, noise, return_noise=False):
        return self.outputs[torch.randint(len(self.outputs), (len(noise),))] + 0 * self.unused


def build_replay_model(dataset, sample_count=None):
    has_points = dataset['type'] == 'GaussianMixture'
    cfg = {
        'type': 'DCGAN',
        'data_preprocessor': {'type': 'PointPreprocessor' if has_points else 'BatchPreprocessor'},
        'generator': {'type': 'ReplayGenerator', 'dataset': dataset, 'sample_count': sample_count},
    }
    with DefaultScope.overwrite_default_scope('mmagic'):
        return MODELS.build(cfg)


def build_digit_models():
    """Return models that replay all digits, five classes and one image."""
    return [build_replay_model(*args) for args in ([ALL_DIGITS], [FIVE_DIGITS], [ALL_DIGITS, 1])]


def prepare_metric(cfg, model, dataset=ALL_DIGITS):
    metric = METRICS.build(cfg)
    metric.prepare(model, SimpleNamespace(dataset=DATASETS.build(dataset)))
    return metric


def evaluate_metric(cfg, model, dataset=ALL_DIGITS):
    """Return the metric's values, keyed without the prefix."""
    values = prepare_metric(cfg, model, dataset).evaluate()
    return {key.split('/')[1]: value for key, value in values.items()}


def sample_mixture(name, count, mode_count=None):
    """Return a mixture, and points from its first ``mode_count`` components."""
    mixture = build_mixture(name)
    return mixture, mixture.sample(torch.randint(mode_count or len(mixture.means), (count,)))


def write_tiny_timm_weights(directory):
    """Save random weights for ``TINY_TIMM_MODEL`` and return the path."""
    path = directory / 'tiny_timm_weights.pt'
    torch.save(timm.create_model(TINY_TIMM_MODEL).state_dict(), path)
    return str(path)


def disable_downloads(monkeypatch):
    def raise_connection_error(*args, **kwargs):
        raise ConnectionError('no route')

    monkeypatch.setattr('huggingface_hub.get_session', raise_connection_error)
    monkeypatch.setattr('huggingface_hub.try_to_load_from_cache', lambda *args, **kwargs: None)


def build_conditional_digit_model(replay):
    """Return an untrained conditional LD-GAN, or one that replays the requested digit class."""
    cfg = resolve_config(plugin.load_config('mmgdpp::ldgan/ldgan-cond_digits.py')).model
    cfg.generator.output_scale = cfg.discriminator.input_scale = 16
    if not replay:
        return MODELS.build(cfg)
    model, digits = MODELS.build({**cfg, 'ema_config': None}), DATASETS.build(ALL_DIGITS)
    class_indices = torch.stack([(digits.labels == c).nonzero()[:170, 0] for c in range(10)])

    def replay_class(noise):
        labels = model.decode_classes(noise)[1].cpu()
        indices = class_indices[labels, torch.randint(170, (len(noise),))]
        return model.data_preprocessor.to_inputs(digits.images[indices])

    model.generator.forward = replay_class
    return model
