"""Fully connected networks for the Gaussian mixtures."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from mmagic.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgdpp.core.constraints import PositiveInt, check_arguments
from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.errors import InputError

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    'tanh': nn.Tanh,
    'leaky_relu': lambda: nn.LeakyReLU(0.2),
    'relu': nn.ReLU,
    'silu': nn.SiLU,
}


class _MLP(BaseModule):
    """A multilayer perceptron, with torch's default initialization unless specified.

    Args:
        in_features: The width of the input.
        out_features: The width of the output.
        width: The width of each hidden layer.
        depth: The number of hidden layers.
        activation: ``'leaky_relu'``, ``'relu'``, ``'silu'`` or ``'tanh'``.
        orthogonal_gain: Initialize orthogonally with this gain, as the GDPP authors do.
        normal_std: Initialize from a normal distribution with this standard deviation.
        hidden_gain: Initialize only the weights between hidden layers orthogonally, with this gain.
    """

    @check_arguments
    def __init__(
        self,
        in_features: PositiveInt,
        out_features: PositiveInt,
        /,
        width: PositiveInt = 128,
        depth: PositiveInt = 3,
        activation: str = 'leaky_relu',
        orthogonal_gain: float | None = None,
        normal_std: float | None = None,
        hidden_gain: float | None = None,
    ) -> None:
        super().__init__()
        if activation not in _ACTIVATIONS:
            raise InputError(f'activation must be one of {list(_ACTIVATIONS)}, got {activation!r}.')
        self.hidden = nn.Sequential()
        for in_width, out_width in pairwise([in_features] + [width] * depth):
            self.hidden.extend([nn.Linear(in_width, out_width), _ACTIVATIONS[activation]()])
        self.output_layer = nn.Linear(width, out_features)
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and (orthogonal_gain or normal_std):
                nn.init.zeros_(layer.bias)
                if normal_std:
                    nn.init.normal_(layer.weight, std=normal_std)
                else:
                    nn.init.orthogonal_(layer.weight, orthogonal_gain or 1)
        if hidden_gain:
            for layer in self.hidden[2::2]:
                nn.init.orthogonal_(layer.get_parameter('weight'), hidden_gain)


@MODELS.register_module()
class MLPGenerator(_MLP):
    """Map noise to points.

    Args:
        noise_size: Width of the input noise.
        out_features: Dimension of the points.
        skip: Factor of a learned linear map from the noise to the output. The hidden layers can
            then saturate, which leaves few points between modes, while the linear map
            provides the variance within each mode.
        **kwargs: As for ``_MLP``.
    """

    @check_arguments
    def __init__(
        self, noise_size: PositiveInt, out_features: PositiveInt = 2, skip: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(noise_size, out_features, **kwargs)
        self.noise_size, self.skip = noise_size, skip
        if skip:
            self.skip_layer = nn.Linear(noise_size, out_features, bias=False)

    def forward(self, noise: Tensor, return_noise: bool = False) -> Tensor:
        """Map noise ``[B, noise_size]`` to points ``[B, out_features, 1, 1]``."""
        points = self.output_layer(self.hidden(noise))
        if self.skip:
            points = points.add(self.skip_layer(noise), alpha=self.skip)
        return points[:, :, None, None]


@MODELS.register_module()
class MLPDiscriminator(_MLP):
    """Map points to scores.

    Args:
        in_features: Dimension of the points.
        input_gain: Factor applied to the input, which helps to resolve narrow modes.
        bias_gain: Factor applied to the first layer's initial biases, which spreads the activation
            thresholds over the input range scaled by ``input_gain``.
        **kwargs: As for ``_MLP``.
    """

    traits = NetworkTraits(last_layer='output_layer')

    @check_arguments
    def __init__(
        self,
        in_features: PositiveInt = 2,
        input_gain: float = 1.0,
        bias_gain: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, 1, **kwargs)
        self.input_gain = input_gain
        with torch.no_grad():
            self.hidden.get_parameter('0.bias').mul_(bias_gain)

    def forward(self, points: Tensor) -> Tensor:
        """Map points ``[B, in_features, 1, 1]`` to scores ``[B, 1]``."""
        return self.output_layer(self.hidden(points.flatten(1) * self.input_gain))
