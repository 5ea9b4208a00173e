"""Read a network's hidden features without changing the network."""

from typing import Any, Self

from torch import Tensor, nn

from mmgdpp.core.network_traits import resolve_layer
from mmgdpp.errors import InputError


class FeatureTap:
    """Records a layer's input on each forward pass inside a ``with`` block.

    Args:
        network: The discriminator or encoder.
        layer: A path from ``named_modules()``. MMagic's discriminators need none.

    Attributes:
        calls: The layer's input in each forward pass of the latest ``with`` block.

    Raises:
        InputError: If ``layer`` does not exist, or ``network`` has no default layer.
    """

    def __init__(self, network: nn.Module, layer: str | None = None) -> None:
        self.layer = resolve_layer(network, layer)
        self.calls: list[Tensor] = []
        self._module = network.get_submodule(self.layer)

    def __enter__(self) -> Self:
        self.calls = []
        self._handle = self._module.register_forward_pre_hook(self._record, with_kwargs=True)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._handle.remove()

    def _record(self, module: nn.Module, args: tuple, kwargs: dict[str, Any]) -> None:
        features = args[0] if args else next(iter(kwargs.values()))
        # An in-place activation is about to overwrite its input.
        self.calls.append(features.clone() if getattr(module, 'inplace', False) else features)

    @property
    def features(self) -> Tensor:
        """The input of the latest call, with its graph."""
        if not self.calls:
            raise InputError(
                f'The layer {self.layer!r} did not run. Set layer= to one that every '
                'forward pass uses.'
            )
        return self.calls[-1]
