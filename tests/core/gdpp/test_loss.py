import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp import gdpp_loss
from mmgdpp.core.gdpp.logdet import project_features
from mmgdpp.core.gdpp.loss import FORMS
from mmgdpp.errors import InputError

# Fake rows, real rows and width: wide, narrow, intermediate, unequal and minimal.
SHAPES = [(5, 5, 16), (12, 12, 4), (6, 6, 9), (4, 9, 6), (9, 4, 20), (2, 2, 3)]
shapes = st.tuples(st.integers(2, 24), st.integers(2, 24), st.integers(2, 40))


def make_batches(shape, seed=0, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    return (torch.randn(n, shape[2], generator=generator, dtype=dtype) + 0.3 for n in shape[:2])


def compute_loss_and_gradient(fake, real, **options):
    fake = fake.clone().requires_grad_()
    loss = gdpp_loss(fake, real, **options)
    return loss.detach(), torch.autograd.grad(loss, fake)[0]


def compute_reference_logdet(fake, real):
    alpha = min(len(fake), len(real)) / 4
    fake, real = fake - real.mean(0), real - real.mean(0)
    offset = np.sqrt((real**2).sum(1).mean()) / 10
    fake, real = (np.pad(x, ((0, 0), (0, 1)), constant_values=offset) for x in (fake, real))
    fake, real = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (fake, real))
    fake_kernel, real_kernel = (x.T @ x / len(x) for x in (fake, real))

    def logdet(kernel):
        return np.linalg.slogdet(np.eye(len(kernel)) + alpha * kernel)[1]

    return (
        logdet((fake_kernel + real_kernel) / 2) - logdet(fake_kernel) / 2 - logdet(real_kernel) / 2
    )


def compute_reference_loss(form, fake, real):
    """Compute ``form`` from its definition, on the full kernel."""
    if form == 'logdet':
        return compute_reference_logdet(fake, real)
    fake, real = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (fake, real))
    if form == 'determinant':
        kernel = fake @ fake.T if len(fake) <= fake.shape[1] else fake.T @ fake
        return -np.log(np.linalg.det(kernel + 1e-4 * np.eye(len(kernel)))) / len(kernel)
    if form != 'dual':
        fake, real = fake[: len(real)], real[: len(fake)]

    def decompose_kernel(x):
        values, vectors = np.linalg.eigh(x.T @ x if form == 'dual' else x @ x.T)
        signs = np.sign(vectors[np.abs(vectors).argmax(0), np.arange(len(values))])
        return values, vectors * signs * (values > 1e-9)

    (fake_values, fake_vectors), (real_values, real_vectors) = (
        decompose_kernel(fake),
        decompose_kernel(real),
    )
    magnitude = np.abs(real_values - fake_values * len(real) / len(fake)).sum()
    cosines = (fake_vectors * real_vectors).sum(0)
    weights = (real_values - real_values.min()) / np.ptp(real_values)
    return {
        'paper': magnitude - weights @ cosines,
        'dual': magnitude - weights @ np.abs(cosines),
        'magnitude': magnitude,
        'structure': -weights @ cosines,
        'unnormalized': magnitude - real_values @ cosines,
    }[form]


@pytest.mark.parametrize('shape', SHAPES[:-1])
@pytest.mark.parametrize('form', FORMS)
def test_form_matches_numpy_and_passes_gradcheck(form, shape):
    fake, real = make_batches(shape)
    expected = compute_reference_loss(form, fake.numpy(), real.numpy())
    assert float(gdpp_loss(fake, real, form)) == pytest.approx(expected, abs=1e-8)
    assert torch.autograd.gradcheck(lambda x: gdpp_loss(x, real, form), fake.requires_grad_())


def test_projected_features_match_numpy_and_pass_gradcheck():
    fake, real = make_batches((5, 6, 23))
    projection = project_features(torch.eye(23).double(), 7)
    expected = compute_reference_logdet((fake @ projection).numpy(), (real @ projection).numpy())
    assert float(gdpp_loss(fake, real, max_features=7)) == pytest.approx(expected)
    assert torch.autograd.gradcheck(
        lambda x: gdpp_loss(x, real, max_features=7), fake.requires_grad_()
    )


@pytest.mark.parametrize('shape', SHAPES)
def test_standardized_features_match_numpy_and_pass_gradcheck(shape):
    fake, real = (x * torch.logspace(-2, 1, shape[2]) for x in make_batches(shape))
    expected = compute_reference_logdet(
        *(
            (x - x.mean(0)) / np.sqrt(x.var(0) + x.var(0).mean() / 100)
            for x in (fake.numpy(), real.numpy())
        )
    )
    assert float(gdpp_loss(fake, real, standardize=True)) == pytest.approx(expected)
    assert torch.autograd.gradcheck(
        lambda x: gdpp_loss(x, real, standardize=True), fake.requires_grad_()
    )


@given(shape=shapes, seed=st.integers(0, 999), scale=st.floats(0.05, 100))
def test_standardized_loss_is_shift_and_scale_invariant(shape, seed, scale):
    fake, real = make_batches(shape, seed)
    transformed = gdpp_loss(scale * fake + real[0], real, standardize=True)
    assert float(transformed) == pytest.approx(
        float(gdpp_loss(fake, real, standardize=True)), abs=1e-4
    )


@pytest.mark.parametrize('constant', [0, 1])
def test_standardized_constant_batch_is_finite(constant):
    batches = list(make_batches((8, 8, 20), dtype=torch.float32))
    batches[constant] = torch.full((8, 20), 0.3)
    assert all(x.isfinite().all() for x in compute_loss_and_gradient(*batches, standardize=True))


def test_channels_last_gradient_keeps_values_and_layout():
    fake, real = torch.randn(2, 6, 3, 4, 4)
    contiguous = compute_loss_and_gradient(fake, real)
    channels_last = compute_loss_and_gradient(
        fake.contiguous(memory_format=torch.channels_last), real
    )
    assert all(map(torch.equal, contiguous, channels_last))
    assert channels_last[1].is_contiguous(memory_format=torch.channels_last)


def test_projection_preserves_cosines():
    rows = torch.randn(40, 1) * torch.randn(1, 8192) + torch.randn(40, 8192).relu()
    before, after = (torch.nn.functional.normalize(x) for x in (rows, project_features(rows, 256)))
    assert (before @ before.T - after @ after.T).square().mean().sqrt() < 1.5 / 256**0.5


@pytest.mark.parametrize('form', ['logdet', 'dual'])
@given(shape=shapes, seed=st.integers(0, 999))
def test_loss_is_permutation_invariant(form, shape, seed):
    fake, real = make_batches(shape, seed)
    shuffled = gdpp_loss(fake[torch.randperm(len(fake))], real[torch.randperm(len(real))], form)
    assert float(shuffled) == pytest.approx(float(gdpp_loss(fake, real, form)), abs=1e-6)


@given(shape=shapes, seed=st.integers(0, 999))
def test_logdet_is_minimal_for_equal_batches(shape, seed):
    fake, real = make_batches(shape, seed)
    loss, gradient = compute_loss_and_gradient(real.flip(0), real)
    assert abs(loss) < 1e-10
    assert gradient.norm() < 1e-9
    assert gdpp_loss(fake, real) > 1e-9


@pytest.mark.parametrize('count', [4, 16, 64, 256, 1024])
@pytest.mark.parametrize('width', [8, 128, 2048])
@pytest.mark.parametrize('modes', [1, 2])
def test_collapsed_batch_has_higher_loss(count, width, modes):
    """With a fixed α of 100 this fails for small batches of wide features."""
    gaps = []
    for seed in range(5):
        fake, real = make_batches((count, count, width), seed, torch.float32)
        collapsed = fake[torch.arange(count) % modes]
        gaps.append(gdpp_loss(collapsed, real) - gdpp_loss(fake, real))
    assert sum(gaps) > 0


@given(shape=shapes, seed=st.integers(0, 999), exponent=st.integers(-4, 6))
def test_logdet_is_scale_invariant(shape, seed, exponent):
    fake, real = make_batches(shape, seed, torch.float32)
    scaled = gdpp_loss(fake * 10.0**exponent, real * 10.0**exponent)
    assert float(scaled) == pytest.approx(float(gdpp_loss(fake, real)), rel=1e-2, abs=1e-5)


@pytest.mark.parametrize('shape', [(128, 128, 512), (16, 16, 1024), (512, 512, 128)])
def test_loss_increases_as_batch_shrinks_toward_the_mean(shape):
    fake, real = (x - 0.3 for x in make_batches(shape))
    losses = torch.stack([gdpp_loss(fake * scale, real) for scale in (1, 0.5, 0.3, 0.1, 0.01)])
    assert (losses.diff() > 0).all()
    assert losses[3] > 1.15 * losses[0]


def test_alpha_that_rewards_collapse_warns():
    fake, real = make_batches((16, 16, 256))
    with pytest.warns(UserWarning, match='alpha=32 is above half the batch size of 16'):
        collapsed, diverse = (gdpp_loss(x, real, alpha=32) for x in (fake[[0] * 16], fake))
    assert collapsed < diverse


@pytest.mark.filterwarnings('error')
def test_large_alpha_on_narrow_features_penalizes_collapse():
    fake, real = make_batches((16, 16, 16))
    assert gdpp_loss(fake[[0] * 16], real, alpha=100) > gdpp_loss(fake, real, alpha=100)


def make_degenerate_features(kind, count, width):
    row = torch.randn(1, width)
    return {
        'collapsed': row.expand(count, -1),
        'nearly collapsed': row + 1e-5 * torch.randn(count, width),
        'duplicated': torch.randn(2, width).repeat(count // 2, 1),
        'orthonormal': torch.eye(count, width),
        'zero': torch.zeros(count, width),
        'huge': 1e8 * torch.randn(count, width),
        'tiny': 1e-12 * torch.randn(count, width),
    }[kind]


@pytest.mark.parametrize('shape', [(2, 3), (16, 64), (64, 8)])
@pytest.mark.parametrize(
    'kind', ['collapsed', 'nearly collapsed', 'duplicated', 'orthonormal', 'zero', 'huge', 'tiny']
)
def test_degenerate_features_give_finite_bounded_gradients(kind, shape):
    degenerate, regular = make_degenerate_features(kind, *shape), torch.randn(shape)
    for fake, real in ((degenerate, regular), (regular, degenerate), (degenerate, degenerate)):
        for form in FORMS:
            loss, gradient = compute_loss_and_gradient(fake, real, form=form)
            assert loss.isfinite() and gradient.isfinite().all(), form
        loss, gradient = compute_loss_and_gradient(fake, real)
        assert -1e-3 < loss < shape[0] and gradient.norm() < 10


@pytest.mark.parametrize('shape', [(32, 8), (32, 128)])
def test_gradient_descent_restores_rank_of_collapsed_batch(shape):
    real = torch.randn(shape)
    fake = (real[:1] + 1e-3 * torch.randn(shape)).requires_grad_()
    optimizer = torch.optim.SGD([fake], lr=shape[1])
    for _ in range(500):
        optimizer.zero_grad()
        gdpp_loss(fake, real).backward()
        optimizer.step()

    def compute_effective_rank(x):
        variances = torch.linalg.svdvals(x.detach() - x.detach().mean(0)) ** 2
        return variances.sum() ** 2 / variances.square().sum()

    assert fake.std(0).mean() > 0.5 * real.std(0).mean()
    assert compute_effective_rank(fake) > 0.6 * compute_effective_rank(real)


@pytest.mark.parametrize('form', FORMS)
@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(form, dtype):
    fake, real = torch.randn(6, 3, 4, 4).to(dtype), torch.randn(9, 3, 4, 4).to(dtype)
    with torch.autocast('cpu', dtype):
        loss = gdpp_loss(fake.requires_grad_(), real, form)
    loss.backward()
    assert torch.equal(loss, gdpp_loss(fake.float(), real.float(), form))
    assert fake.grad.dtype == dtype and fake.grad.isfinite().all() and fake.grad.any()


@pytest.mark.parametrize('form', FORMS)
def test_nan_features_propagate_to_loss(form):
    fake, real = make_batches((6, 6, 4))
    fake[2, 1] = torch.nan
    assert gdpp_loss(fake, real, form).isnan()


def test_real_features_are_detached_and_inputs_unmodified():
    fake, real = (x.requires_grad_() for x in make_batches((6, 6, 4)))
    gdpp_loss(fake, real).backward()
    assert real.grad is None
    assert all(map(torch.equal, (fake, real), make_batches((6, 6, 4))))


@pytest.mark.parametrize(
    ('fake', 'real', 'options', 'message'),
    [
        ((1, 4), (4, 4), {}, 'at least 2 samples'),
        ((4, 3), (4, 4), {}, r'\[4, 3\] \(fake\)'),
        ((4,), (4,), {}, r'features \[B'),
        ((4, 4), (4, 4), {'form': 'eq4'}, 'logdet, dual, paper'),
        ((4, 4), (4, 4), {'alpha': 0}, 'alpha > 0'),
    ],
)
def test_invalid_input_raises(fake, real, options, message):
    with pytest.raises(InputError, match=message):
        gdpp_loss(torch.randn(fake), torch.randn(real), **options)


@pytest.mark.parametrize('shape', [(8, 64), (64, 8), (16, 1024)])
def test_logdet_does_not_synchronize_with_host(shape):
    """Meta tensors have no values, so any read that would synchronize with the host raises here."""
    fake, real = (torch.empty(shape, device='meta', requires_grad=True) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, 'autocast', lambda *args, **kwargs: torch.enable_grad())
        gdpp_loss(fake, real).backward()
    assert fake.grad.shape == shape
