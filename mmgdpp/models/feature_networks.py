"""Build a frozen feature network that a config describes."""

from mmagic.registry import MODELS
from mmengine.model import BaseModule
from torch import nn

from mmgdpp.utils.seeding import use_stream_seed


def build_feature_network(features: str | dict | nn.Module) -> str | nn.Module:
    """Build a module's config, with the same initial weights on every rank and in every run.

    A timm name or a module is returned unchanged.
    """
    if not isinstance(features, dict):
        return features
    with use_stream_seed(0, 'gdpp_features'):
        network = MODELS.build(features)
        if isinstance(network, BaseModule):
            network.init_weights()
    return network
