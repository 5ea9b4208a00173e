import torch
from helpers import train_model


def test_wgangp_trains_on_grayscale_images(photos, tmp_path):
    grayscale_options = {
        'model.generator.out_channels': 1,
        'model.discriminator.in_channel': 1,
        'train_dataloader.dataset.channels': 1,
    }
    model = train_model('wgangp', photos, tmp_path, grayscale_options, max_iters=2).model
    assert model.discriminator(model.generator(torch.randn(2, 8))).shape == (2, 1)
    assert model.generator(torch.randn(2, 8)).shape == (2, 1, 16, 16)
