"""Override of MMagic's ``WGANGP``, with the same state dict."""

from typing import Any

from mmagic.models.editors import wgan_gp

from mmgdpp.compat.overrides import register_override


@register_override
class WGANGP(wgan_gp.WGANGP):
    """WGAN-GP that applies ``gp_norm_mode`` and ``gp_loss_weight`` from ``loss_config``.

    MMagic ignores both keys, so its "GP-50" config trains with weight 10.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.gp_norm_mode: str = self.loss_config.get('gp_norm_mode', self.gp_norm_mode)
        self.gp_loss_weight: float = self.loss_config.get('gp_loss_weight', self.gp_loss_weight)
