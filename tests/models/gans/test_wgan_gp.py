from mmagic.registry import MODELS

from mmgdpp import plugin


def test_gp_loss_weight_is_read_from_config():
    name = 'mmagic::wgan-gp/wgangp_GN-GP-50_1xb64-160kiters_lsun-bedroom-128x128.py'
    cfg = plugin.load_config(name, {'model.generator.width': 1, 'model.discriminator.width': 1})
    assert MODELS.build(cfg.model).gp_loss_weight == 50
