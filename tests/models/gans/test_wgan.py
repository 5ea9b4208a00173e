import pytest
import torch
from helpers import build_config

from mmgdpp import plugin
from mmgdpp.models.gans.wgan import WGAN


def test_critic_weights_are_clipped(photos, tmp_path):
    cfg = build_config(
        'ldgan-cond', photos, {'model.type': 'WGAN', 'model.discriminator.out_channels': 4}
    )
    del cfg.model['head']
    runner = plugin.train(cfg, tmp_path)
    max_weight = max(p.abs().max().item() for p in runner.model.discriminator.parameters())
    assert max_weight == pytest.approx(0.01)
    assert runner.message_hub.get_scalar('train/loss_class').data[0][-1] > 0


@pytest.mark.parametrize(('labels', 'expected'), [([0, 1, 2, 1], 2 - 30), ([0, 0, 2, 2], 0)])
def test_critic_ignores_real_samples_of_classes_that_are_not_generated(labels, expected):
    network = {'type': 'DCGANGenerator', 'output_scale': 8, 'base_channels': 4}
    model = WGAN(generator=network, num_classes=3, generated_classes=[1])
    fake_scores, real_scores = torch.tensor([1.0, 3]), torch.tensor([10.0, 20, 70, 40])
    assert model._compute_critic_loss(fake_scores, real_scores, torch.tensor(labels)) == expected
