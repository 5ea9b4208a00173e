"""Let StyleGAN 1 to 3 run on mmcv-lite, which has no compiled ``mmcv._ext``.

``mmcv.ops`` checks at import that every compiled op exists. Where the extension is
missing, a substitute module computes ``fused_bias_leakyrelu`` in torch and raises an error
that names any other; ops with reference code in MMCV use it on every device.
A full MMCV build is not patched.
"""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

import torch
from torch import Tensor


class _TorchOps(ModuleType):
    @staticmethod
    def fused_bias_leakyrelu(
        x: Tensor, bias: Tensor, output: Tensor, act: int, grad: int, alpha: float, scale: float
    ) -> Tensor:
        if bias.numel():
            x = x + bias.view(1, -1, *[1] * (x.ndim - 2))
        return torch.where((output if grad else x) > 0, x, alpha * x) * scale

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith('__'):
            raise AttributeError(name)

        def raise_missing_op(*args: Any, **kwargs: Any) -> NoReturn:
            raise RuntimeError(
                f'The op {name} needs the full build of MMCV. '
                'Uninstall mmcv-lite and install "mmcv<2.2".'
            )

        return raise_missing_op


def install() -> None:
    """Register the substitute for ``mmcv._ext`` if the extension is not installed."""
    if importlib.util.find_spec('mmcv._ext') is None:
        module = sys.modules['mmcv._ext'] = _TorchOps('mmcv._ext')
        module.__spec__ = ModuleSpec('mmcv._ext', None)
        for name in ('bias_act', 'filter2d', 'filtered_lrelu', 'upfirdn2d', 'upsample2d'):
            op = getattr(importlib.import_module('mmcv.ops'), name)
            op.__defaults__ = (*op.__defaults__[:-1], False)  # The last is ``use_custom_op``.
