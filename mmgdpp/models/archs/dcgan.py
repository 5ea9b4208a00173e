"""Overrides of MMagic's DCGAN networks, with the same state dicts."""

from mmagic.models.editors import dcgan

from mmgdpp.compat.overrides import register_override
from mmgdpp.models.archs.conv_stack import DCGANInit


@register_override
class DCGANGenerator(DCGANInit, dcgan.DCGANGenerator):
    """Draws the BatchNorm scale from the paper's N(1, 0.02), not from MMagic's N(0, 1)."""


@register_override
class DCGANDiscriminator(DCGANInit, dcgan.DCGANDiscriminator):
    """Has the same fix. MMagic's ``init_weights`` also raises ``UnboundLocalError``."""
