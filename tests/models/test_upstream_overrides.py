import pytest
import torch
from helpers import train_model
from mmagic.models.editors import dcgan, pggan, wgan_gp
from mmagic.registry import MODELS
from mmengine.runner import load_checkpoint

UPSTREAM_CLASSES = {
    'dcgan': (dcgan.DCGAN, dcgan.DCGANGenerator, dcgan.DCGANDiscriminator),
    'wgangp': (wgan_gp.WGANGP, wgan_gp.WGANGPGenerator, wgan_gp.WGANGPDiscriminator),
    'pggan': (pggan.ProgressiveGrowingGAN, pggan.PGGANGenerator, pggan.PGGANDiscriminator),
}


@pytest.mark.parametrize('kind', UPSTREAM_CLASSES)
def test_trained_weights_load_into_upstream_classes(kind, photos, tmp_path):
    # MMagic's WGAN-GP networks have only one width.
    options = {'width': 64, 'size': 8, 'train_cfg.max_iters': 2} if kind == 'wgangp' else {}
    runner = train_model(kind, photos, tmp_path, options)
    cfg = runner.cfg.model.to_dict()
    for part, cls in zip(
        (cfg, cfg['generator'], cfg['discriminator']), UPSTREAM_CLASSES[kind], strict=True
    ):
        part['type'] = cls
        part.pop('width', None)
    assert cfg['generator'].pop('out_channels') == 3
    cfg.update(data_preprocessor={'type': 'DataPreprocessor'}, ema_config={})
    model = MODELS.build(cfg).eval()
    load_checkpoint(model, str(tmp_path / 'final.pth'), strict=True)

    assert (type(model), type(model.generator), type(model.discriminator)) == UPSTREAM_CLASSES[kind]
    noise = torch.randn(2, 8)
    if runner.cfg.get('channels_last'):  # Rounding depends on the memory format.
        torch.nn.Module.to(model, memory_format=torch.channels_last)
    torch.testing.assert_close(model(noise)[1].fake_img, runner.model.eval()(noise)[1].fake_img)
