"""Override of MMagic's ``StyleGAN1``, with the same state dict."""

from mmagic.models.editors import stylegan1

from mmgdpp.compat.overrides import register_override
from mmgdpp.models.gans.pggan import ProgressiveGrowingGAN


@register_override
class StyleGAN1(stylegan1.StyleGAN1, ProgressiveGrowingGAN):
    """StyleGAN with the corrections of mmgdpp's ``ProgressiveGrowingGAN``."""

    def _get_max_scale(self) -> int:
        return self.generator.out_size
