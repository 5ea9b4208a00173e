import io

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch import nn

from mmgdpp import DiffAugment, GDPPRegularizer
from mmgdpp.core.frozen_network import resample_random_crops
from mmgdpp.core.gdpp.backbone import TimmBackbone
from mmgdpp.core.gdpp.stages import extract_pixel_stages
from mmgdpp.errors import InputError

NO_CROP = {'input_size': 8, 'min_crop': 1}


class TwoStages(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first = nn.Sequential(nn.Conv2d(3, 5, 2, 2), nn.BatchNorm2d(5), nn.Tanh())
        self.second = nn.Sequential(nn.Flatten(), nn.Linear(80, 3))

    def forward(self, images):
        maps = self.first(images)
        return [maps, self.second(maps)]


def make_images(count, seed, scale=0.5):
    noise = torch.randn(count, 3, 8, 8, generator=torch.Generator().manual_seed(seed))
    return scale * noise.clamp(-2, 2)


def build_regularizer(weight=1, **options):
    regularizer = GDPPRegularizer(weight, features=TwoStages(), **NO_CROP | options)
    return regularizer.fit(make_images(50, 0).split(16))


def compute_reference_loss(fake_batches, decay, network_epsilon, pixel_stages):
    """The definition, in float64 with autograd."""
    network = TwoStages().double().eval()

    def extract_rows(images):
        maps, vectors = network(images.double() / 2 + 0.5)
        stages = extract_pixel_stages(images.double()) if pixel_stages else []
        return maps.movedim(1, -1).reshape(-1, 5), vectors, *stages

    weights = decay ** torch.arange(len(fake_batches)).flip(0)
    weights = 0.75 * weights / weights.sum()
    weights[-1] += 0.25
    loss = 0
    stages = zip(*map(extract_rows, [make_images(50, 0), *fake_batches]), strict=True)
    for index, (real, *fakes) in enumerate(stages):
        epsilon = network_epsilon if index < 2 else 0.003
        mean, std = real.mean(0), real.std(0, correction=0)
        std = std + 0.1 * std.mean() + 1e-3 * mean.abs().mean()
        rows = [F.pad((x - mean) / std, (0, 1), value=1) for x in (real, *fakes)]
        target, *moments = (x.T @ x / len(x) + epsilon * torch.eye(x.shape[1]) for x in rows)
        average = sum(w * moment for w, moment in zip(weights, moments, strict=True)) / sum(weights)
        excess = (average - target).trace().relu().detach()
        average = average + 1e-6 * excess * torch.eye(len(average))
        loss += ((target + average) / 2).logdet() - (target.logdet() + average.logdet()) / 2
    return loss, weights[-1] / sum(weights)


@pytest.mark.parametrize('call_count', [1, 3])
@pytest.mark.parametrize('pixel_stages', [False, True])
def test_loss_and_gradient_match_definition(call_count, pixel_stages):
    regularizer = build_regularizer(decay=0.7, epsilon=0.05, pixel_stages=pixel_stages)
    batches = [make_images(6, seed, 0.2).requires_grad_() for seed in range(1, call_count + 1)]
    actual = [regularizer(batch) for batch in batches][-1]
    expected, batch_weight = compute_reference_loss(batches, 0.7, 0.05, pixel_stages)
    assert actual.item() == pytest.approx(expected.item(), rel=1e-4)
    gradients = [torch.autograd.grad(x, batches[-1])[0] for x in (actual, expected / batch_weight)]
    assert torch.dist(*gradients) < 1e-3 * gradients[1].norm()


def test_loss_orders_exact_fresh_and_collapsed_batches():
    real = make_images(50, 0)
    exact, fresh, collapsed = (
        float(build_regularizer(max_samples=50)(images))
        for images in (real, make_images(50, 1), real[:1].expand(50, -1, -1, -1))
    )
    assert abs(exact) < 1e-4 < fresh < collapsed / 5


def test_gradient_is_limited_to_max_samples():
    images = make_images(6, 1).requires_grad_()
    build_regularizer(max_samples=2)(images).backward()
    assert images.grad.flatten(1).any(1).tolist() == [True] * 2 + [False] * 4


def test_plain_loop_reduces_loss_and_resumes_exactly():
    def train(regularizer, generator, steps):
        optimizer = torch.optim.SGD(generator.parameters(), lr=0.1)
        for step in steps:
            torch.manual_seed(step)
            images = generator(torch.randn(16, 3, 8, 8))
            loss = images.mean().square()
            optimizer.zero_grad()
            (loss + regularizer(images, None, loss, generator.parameters())).backward()
            optimizer.step()
            yield float(regularizer.log_vars['gdpp_pretrained'])

    generator = nn.Conv2d(3, 3, 1)
    regularizer = build_regularizer('auto', min_crop=0.8)
    first, *_ = train(regularizer, generator, range(5))
    torch.save([regularizer.state_dict(), generator.state_dict()], file := io.BytesIO())
    expected = list(train(regularizer, generator, range(5, 40)))
    resumed = GDPPRegularizer(features=TwoStages(), input_size=8, min_crop=0.8)
    file.seek(0)
    for module, state in zip((resumed, generator), torch.load(file), strict=True):
        module.load_state_dict(state)
    assert list(train(resumed, generator, range(5, 40))) == expected
    assert expected[-1] < first / 2


def test_network_is_copied_frozen_and_not_stored():
    network = TwoStages()
    regularizer = GDPPRegularizer(1, features=network, **NO_CROP).train()
    regularizer.fit([make_images(8, 0)])(make_images(8, 1).requires_grad_()).backward()
    assert network.training and all(
        p.requires_grad and p.grad is None for p in network.parameters()
    )
    assert not regularizer.kernel.network.load().first[1].num_batches_tracked
    assert not list(regularizer.parameters())
    assert regularizer.state_dict()['_extra_state']['kernel'].keys() == {'real_moments', 'average'}


def test_fit_accepts_a_labeled_dataloader():
    dataset = torch.utils.data.TensorDataset(make_images(50, 0), torch.arange(50))
    actual = build_regularizer().fit(torch.utils.data.DataLoader(dataset, 16))
    torch.testing.assert_close(actual.state_dict(), build_regularizer().state_dict())


@pytest.mark.parametrize('is_training', [False, True])
def test_evaluation_scores_the_batch_alone_and_changes_no_state(is_training):
    regularizer = build_regularizer('auto')
    images = make_images(6, 1, 0.1).requires_grad_()
    regularizer(images, None, images.sum(), [images])
    state, weight = regularizer.state_dict(), regularizer.log_vars['gdpp_pretrained_weight']
    with torch.set_grad_enabled(not is_training):
        actual = regularizer.train(is_training)(make_images(6, 2))
    torch.testing.assert_close(actual, weight * build_regularizer()(make_images(6, 2)))
    torch.testing.assert_close(regularizer.state_dict(), state, atol=0, rtol=0)


def test_autocast_changes_the_loss_only_by_the_networks_rounding():
    images = make_images(16, 1, 0.2)
    with torch.autocast('cpu', torch.bfloat16):
        regularizer = build_regularizer()
        actual = regularizer(images)
    expected = build_regularizer()
    assert actual.dtype == torch.float32
    assert float(actual) == pytest.approx(float(expected(images)), rel=0.01)
    torch.testing.assert_close(regularizer.kernel.statistics, expected.kernel.statistics)


def test_non_finite_batch_preserves_average():
    regularizer = build_regularizer()
    regularizer(make_images(4, 1))
    average = regularizer.kernel.average
    expected = average.clone()
    assert regularizer(make_images(4, 1) * torch.nan).isnan()
    assert torch.equal(average, expected)
    regularizer(make_images(4, 2))
    assert regularizer.kernel.average is average and not torch.equal(average, expected)


def compute_rank_results(rank=0, world_size=1):
    """Return the states and this rank's gradient after one step on its share of the data."""
    regularizer = GDPPRegularizer(1, features=TwoStages(), **NO_CROP)
    regularizer.fit([make_images(50, 0).chunk(world_size)[rank]])
    images = make_images(8, 1).chunk(world_size)[rank].requires_grad_()
    gradient = torch.autograd.grad(regularizer(images), images)[0] / world_size
    augment = DiffAugment(target=0, ramp_images=16)
    augment.update(images + 9, images)
    return [regularizer.kernel.state_dict(), augment.state_dict()], gradient


def run_rank(rank, directory):
    torch.distributed.init_process_group(
        'gloo', f'file://{directory}/store', rank=rank, world_size=2
    )
    torch.save(compute_rank_results(rank, 2), directory / f'{rank}.pt')
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(torch.cuda.is_available(), reason='autograd cannot fork with CUDA threads')
def test_two_ranks_match_one_process(tmp_path):
    torch.multiprocessing.start_processes(run_rank, (tmp_path,), 2, start_method='fork')
    states, gradients = zip(*(torch.load(tmp_path / f'{rank}.pt') for rank in (0, 1)), strict=True)
    torch.testing.assert_close(*states, atol=0, rtol=0)
    actual = states[0], torch.cat(gradients)
    torch.testing.assert_close(actual, compute_rank_results(), atol=1e-4, rtol=1e-3)


@given(
    real_mean=st.sampled_from([-1, 0, 0.5]),
    real_scale=st.sampled_from([0, 1e-4, 1e-2, 1]),
    fake_mean=st.sampled_from([-1, 0, 1]),
    fake_scale=st.sampled_from([1e-3, 0.5, 5]),
)
def test_gradient_is_finite_for_any_contrast(real_mean, real_scale, fake_mean, fake_scale):
    regularizer = GDPPRegularizer(1, features=TwoStages(), **NO_CROP)
    images = (fake_mean + make_images(2, 1, fake_scale)).requires_grad_()
    regularizer.fit([(real_mean + make_images(4, 0, real_scale)).clamp(-1, 1)])(images).backward()
    assert images.grad.isfinite().all() and images.grad.any()


def test_no_host_synchronization(monkeypatch):
    regularizer = build_regularizer()
    monkeypatch.setattr(torch, 'autocast', lambda *args, **kwargs: torch.enable_grad())
    images = torch.empty(4, 3, 8, 8, device='meta', requires_grad=True)
    regularizer(images).backward()
    assert images.grad.shape == images.shape


@given(height=st.integers(1, 40), width=st.integers(1, 40), size=st.integers(1, 40))
def test_uncropped_resampling_matches_antialiased_interpolation(height, width, size):
    images = torch.rand(2, 1, height, width)
    expected = F.interpolate(images, size, mode='bilinear', antialias=True)
    torch.testing.assert_close(resample_random_crops(images, size, 1), expected, atol=1e-4, rtol=0)


def test_crop_fractions_range_from_min_crop_to_1():
    torch.manual_seed(0)
    ramp = torch.arange(64.0).expand(500, 1, 64, 64)
    crops = resample_random_crops(ramp, 64, 0.5)[:, 0, 0]
    fractions = (crops[:, 48] - crops[:, 16]) / 32
    assert tuple(map(float, fractions.aminmax())) == pytest.approx((0.5, 1), abs=0.01)


@pytest.mark.parametrize('name', ['test_resnet', 'test_vit'])
def test_timm_backbone_loads_local_weights_and_accepts_gray_images(name, tmp_path):
    network = timm.create_model(name).eval()
    for norm in filter(lambda module: isinstance(module, nn.BatchNorm2d), network.modules()):
        for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            tensor.data.uniform_(0.5, 1)
    save_file(network.state_dict(), tmp_path / 'model.safetensors')
    size = network.pretrained_cfg['input_size'][-1]
    gray = torch.rand(2, 1, size, size)
    mean, std = (
        torch.tensor(network.pretrained_cfg[key])[:, None, None] for key in ('mean', 'std')
    )
    expected = network.forward_intermediates(
        (gray - mean) / std, indices=[1, 2], intermediates_only=True
    )
    backbone = TimmBackbone(name, (1, 2), size, tmp_path / 'model.safetensors').eval()
    torch.testing.assert_close(backbone(gray), expected, atol=1e-4, rtol=1e-4)
    assert not any('layer' in key and 'running_mean' in key for key in backbone.state_dict())
    assert (
        len(TimmBackbone(name, (1, 2), 32, tmp_path / 'model.safetensors')(gray[..., :32, :32]))
        == 2
    )


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'features': 'no_such_model'}, "Unknown timm model 'no_such_model'"),
        ({'features': 3}, 'timm name or a module'),
        ({'weights': 'model.safetensors'}, '`weights` requires a name'),
        ({'decay': 1}, '`decay`'),
        ({'batch_weight': 2}, '`batch_weight`'),
        ({'pixel_stages': 'no'}, '`pixel_stages`'),
        ({'input_size': 8.5}, '`input_size`'),
        ({'form': 'paper'}, "no option 'form'.*epsilon"),
    ],
)
def test_invalid_option_raises(options, message):
    with pytest.raises(InputError, match=message):
        GDPPRegularizer(**{'features': nn.Identity(), **options})


def test_invalid_use_raises():
    regularizer, images = GDPPRegularizer(1, features=nn.Identity()), make_images(2, 0)
    for call, message in (
        (lambda: regularizer(images), r'fit\(real_batches\)'),
        (lambda: regularizer(images, images), 'does not take `real`'),
        (lambda: regularizer.fit([]), 'at least one real image'),
        (lambda: regularizer.fit([images * np.nan]), 'finite'),
        (lambda: regularizer.fit([images.byte()]), 'float images'),
        (lambda: regularizer.fit([{'image': images}]), 'float images'),
        (lambda: regularizer.fit([images * 127.5 + 127.5]), r'range from 0 to 255'),
        (lambda: regularizer.fit([images / 2 + 0.5]), r'range from 0 to 1'),
        (lambda: regularizer.fit([images * 2.2]), r'range from -2.2 to 2.2'),
        (lambda: build_regularizer()(images, labels=torch.zeros(2)), 'only if `num_classes`'),
        (lambda: GDPPRegularizer(features=nn.Flatten(2)).fit([images]), 'must return'),
        (lambda: GDPPRegularizer().fit([images]), 'requires `features`'),
        (lambda: GDPPRegularizer(1)(images), 'requires `real`'),
    ):
        with pytest.raises(InputError, match=message):
            call()
