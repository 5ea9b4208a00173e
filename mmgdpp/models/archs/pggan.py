"""Override of MMagic's PGGAN generator, which supports only three image channels."""

from typing import Any

from mmagic.models.editors import pggan
from torch import nn

from mmgdpp.compat.overrides import register_override
from mmgdpp.core.constraints import PositiveInt, check_arguments


@register_override
class PGGANGenerator(pggan.PGGANGenerator):
    """MMagic's generator, with ``out_channels`` image channels."""

    @check_arguments
    def __init__(self, *args: Any, out_channels: PositiveInt = 3, **kwargs: Any) -> None:
        self.out_channels = out_channels
        super().__init__(*args, **kwargs)

    def _get_torgb_layer(self, in_channels: int) -> nn.Module:
        return pggan.EqualizedLRConvModule(
            in_channels, self.out_channels, 1, equalized_lr_cfg={'gain': 1}, act_cfg=None
        )
