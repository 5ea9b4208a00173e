"""Register the discriminator heads of ``mmgdpp.core``."""

from mmagic.registry import MODELS

from mmgdpp.core.lda.head import LDAHead

MODELS.register_module(module=LDAHead)
