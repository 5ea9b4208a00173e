import pytest
import torch
from helpers import build_config, train_model
from mmagic.registry import MODELS
from mmagic.structures import DataSample
from mmengine.registry import init_default_scope
from torch.distributions import Normal, kl_divergence

from mmgdpp.utils.linked_settings import apply_linked_settings


class LossRecorder:
    def update_params(self, loss):
        self.loss = loss


def test_loss_equals_negative_elbo(photos):
    cfg = build_config('vae', photos)
    apply_linked_settings(cfg)
    init_default_scope('mmagic')
    model, real, optimizer = MODELS.build(cfg.model), torch.rand(5, 3, 16, 16), LossRecorder()
    model.train_generator({}, DataSample(gt_img=real), optimizer)

    mean, log_variance = model.encoder(real)
    decoded = Normal(model.generator(model.last_code), model.sigma)
    # The loss omits the normalization constant of the Gaussian density.
    likelihood = (decoded.log_prob(real) - decoded.log_prob(decoded.mean)).sum() / 5
    kl = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).sum() / 5
    assert optimizer.loss.item() == pytest.approx((kl - likelihood).item(), rel=1e-5)


def test_training_reduces_loss_and_val_step_returns_samples(photos, tmp_path):
    runner = train_model(
        'vae', photos, tmp_path, {'default_hooks.logger.interval': 20}, max_iters=400
    )
    losses = runner.message_hub.get_scalar('train/loss_reconstruction').data[0]
    assert losses[-1] < 0.6 * losses[0]
    samples = runner.model.val_step({'inputs': {'num_batches': 3}})
    assert [sample.fake_img.shape for sample in samples] == [(3, 16, 16)] * 3
