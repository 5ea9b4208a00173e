import copy
import sys

import pytest
import torch
import torch.distributed as dist
from helpers import ROOT, run_subprocess
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from mmgdpp import LDAHead
from mmgdpp.core.lda.loss import LDGANLoss
from mmgdpp.errors import InputError


def build_problem(class_count=2):
    torch.manual_seed(0)
    discriminator = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), LDAHead(8, 4, class_count))
    return discriminator, torch.randn(16, 3) + 1, torch.randn(16, 3)


def compute_losses(discriminator, loss, real, fake, labels=(None, None)):
    features = discriminator(torch.cat([real, fake])).chunk(2)
    disc_loss, eigenvalue = loss.compute_discriminator_loss(*features, *labels)
    return disc_loss, loss.compute_generator_loss(features[1], *labels[::-1]), eigenvalue


def compute_gradients(discriminator, head, real, fake, labels=(None, None), step=compute_losses):
    disc_loss, gen_loss, _ = step(discriminator, LDGANLoss(head), real, fake, labels)
    (disc_loss + gen_loss).backward()
    return [parameter.grad for parameter in discriminator.parameters()]


def test_losses_match_fisher_discriminant():
    discriminator, real, fake = build_problem()
    head = discriminator[-1]
    head.lda.ridge = 0
    actual = compute_losses(discriminator, LDGANLoss(head), real, fake)
    real, fake = (discriminator(batch).double() for batch in (real, fake))
    difference = real.mean(0) - fake.mean(0)
    covariance = (real.T.cov(correction=0) + fake.T.cov(correction=0)) / 2
    distance = float((difference @ torch.linalg.solve(covariance, difference)).detach())
    expected = -distance / (4 + distance), distance / 2, distance / 4
    assert [float(value.detach()) for value in actual] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(('class_count', 'expected'), [(2, 1), (4, 2)])
def test_factorization_count_of_one_round(class_count, expected, monkeypatch):
    discriminator, real, fake = build_problem(class_count)
    labels = torch.arange(16) % (class_count // 2)
    calls, factorize = [], torch.linalg.cholesky_ex
    monkeypatch.setattr(torch.linalg, 'cholesky_ex', lambda x: calls.append(x) or factorize(x))
    compute_gradients(
        discriminator, discriminator[-1], real, fake, (labels, labels + class_count // 2)
    )
    assert len(calls) == expected


def test_autocast_gives_float32_losses_near_full_precision():
    discriminator, real, fake = build_problem()
    reference = copy.deepcopy(discriminator)
    expected = compute_losses(reference, LDGANLoss(reference[-1]), real, fake)[:2]
    with torch.autocast('cpu', torch.bfloat16):
        actual = compute_losses(discriminator, LDGANLoss(discriminator[-1]), real, fake)[:2]
    torch.testing.assert_close(actual, expected, rtol=0.03, atol=0)


def test_compiled_step_matches_eager_step():
    discriminator, real, fake = build_problem()
    reference = copy.deepcopy(discriminator)
    compiled_step = torch.compile(compute_losses, backend='eager', fullgraph=True)
    for _ in range(2):
        expected = compute_gradients(reference, reference[-1], real, fake)
        actual = compute_gradients(discriminator, discriminator[-1], real, fake, step=compiled_step)
        torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(discriminator.state_dict(), reference.state_dict())


def check_rank_gradients(rank, store_path):
    discriminator, real, fake = build_problem(4)
    reference, labels = copy.deepcopy(discriminator), torch.arange(16) // 3 % 2
    expected = compute_gradients(reference, reference[-1], real, fake, (labels, labels + 2))
    dist.init_process_group('gloo', store=dist.FileStore(store_path, 2), rank=rank, world_size=2)
    real, fake, labels = (batch.chunk(2)[rank] for batch in (real, fake, labels))
    wrapped = DistributedDataParallel(discriminator)
    actual = compute_gradients(wrapped, discriminator[-1], real, fake, (labels, labels + 2))
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        discriminator.state_dict(), reference.state_dict(), atol=1e-5, rtol=0
    )
    dist.destroy_process_group()


def test_two_ranks_match_one_process_with_both_batches(tmp_path):
    arguments = (str(tmp_path / 'store'),)
    torch.multiprocessing.start_processes(check_rank_gradients, arguments, 2, start_method='fork')


def test_invalid_input_raises_input_error():
    features, labels = torch.randn(2, 4), torch.tensor([0, 1])
    with pytest.raises(InputError, match=r'`generator_objective` must be one of.*hyperplanes'):
        LDGANLoss(LDAHead(4, 4), 'mean')
    with pytest.raises(InputError, match='4 classes, so `fake_labels` is required'):
        LDGANLoss(LDAHead(4, 4, 4)).compute_discriminator_loss(features, features, labels)
    with pytest.raises(InputError, match=r'integer class indices, got 0\.5'):
        LDGANLoss(LDAHead(4, 4)).compute_generator_loss(features, labels / 2)


@pytest.mark.parametrize('objective', ['hyperplanes', 'means', 'eigenvalue'])
@pytest.mark.parametrize('class_count', [2, 4])
def test_generator_loss_is_zero_before_first_update(objective, class_count):
    loss = LDGANLoss(LDAHead(3, 3, class_count), objective)
    features, labels = torch.randn(4, 3, requires_grad=True), torch.zeros(4).long()
    value = loss.compute_generator_loss(features, labels + class_count // 2, labels)
    value.backward()
    assert value.abs() < 1e-6 and features.grad.abs().max() < 1e-6


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize('context', [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_evaluation_mode_gives_training_loss_and_keeps_statistics(dtype, context):
    head = LDAHead(3, 3).to(dtype)
    loss, (real, fake) = LDGANLoss(head), torch.randn(2, 8, 3, dtype=dtype)
    loss.compute_discriminator_loss(head(real), head(fake + 1))
    statistics = [buffer.clone() for buffer in head.buffers()]
    head.eval()
    with context():
        actual = loss.compute_discriminator_loss(head(real), head(fake))[0]
        assert loss.compute_generator_loss(head(fake)).isfinite()
    assert all(map(torch.equal, head.buffers(), statistics))
    head.train()
    assert actual == loss.compute_discriminator_loss(head(real), head(fake))[0]
    assert head.lda.means.dtype == torch.float64 and head.lda.counts[0] == 8 * 0.9 + 8


def test_two_ranks_have_the_gradients_of_the_whole_batch(tmp_path):
    script = ROOT / 'tests/scripts/lda_ddp.py'
    assert run_subprocess(sys.executable, script, (tmp_path / 'store').as_uri()).count('equal') == 2
