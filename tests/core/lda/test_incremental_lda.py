import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch.utils._python_dispatch import TorchDispatchMode

from mmgdpp import IncrementalLDA, LDAHead
from mmgdpp.core.lda import incremental_lda
from mmgdpp.errors import InputError


def make_clusters(classes, width, count=120, seed=0):
    generator = torch.Generator().manual_seed(seed)
    labels = (torch.arange(count) % classes)[torch.randperm(count, generator=generator)]
    means = torch.randn(classes, width, generator=generator).double() + 10
    return means[labels] + torch.randn(count, width, generator=generator).double(), labels


def compute_reference_lda(features, labels, weights):
    """Compute Eq. 4 per class and solve SciPy's generalized eigenproblem."""
    x, y = features.numpy(), labels.numpy()
    grand_mean = np.average(x, 0, weights)
    means, within, between = [], 0, 0
    for label in np.unique(y):
        rows, w = x[y == label], weights[y == label]
        means.append(np.average(rows, 0, w))
        within = within + (rows - means[-1]).T @ ((rows - means[-1]) * w[:, None])
        between = between + w.sum() * np.outer(means[-1] - grand_mean, means[-1] - grand_mean)
    values, vectors = scipy.linalg.eigh(between, within)
    rank = len(means) - 1
    return np.array(means), within, between, values[::-1][:rank], vectors[:, ::-1][:, :rank]


@given(
    classes=st.integers(2, 7),
    width=st.integers(1, 6),
    split_indices=st.lists(st.integers(1, 119), max_size=8, unique=True),
    eta=st.sampled_from([1.0, 0.9, 0.6]),
)
def test_any_batch_split_matches_weighted_reference(classes, width, split_indices, eta):
    features, labels = make_clusters(classes, width)
    lda = IncrementalLDA(width, classes, eta, ridge=0)
    parts = torch.arange(120).tensor_split(sorted(split_indices))
    for rows in parts:
        lda.update(features[rows], labels[rows])
    weights = np.concatenate(
        [np.full(len(p), eta ** (len(split_indices) - i)) for i, p in enumerate(parts)]
    )
    means, within, between, values, vectors = compute_reference_lda(features, labels, weights)

    fit = lda.fit()
    for actual, expected in (
        (fit.means, means),
        (fit.within, within),
        (fit.between, between),
        (fit.eigenvalues(), values),
        (fit.mean_eigenvalue(), values.mean()),
        (fit.mean_explained(), (values / (1 + values)).mean()),
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)

    # Eq. 7 as published, with W scaled to unit within-class variance.
    normals = means @ vectors @ vectors.T * weights.sum()
    published_scores = features.numpy() @ normals.T - np.diag(means @ normals.T) / 2
    actual = lda(features).numpy()
    np.testing.assert_allclose(
        actual - actual[:, :1], published_scores - published_scores[:, :1], rtol=1e-6, atol=1e-6
    )


@pytest.mark.parametrize('classes', [2, 5])
def test_predictions_match_scikit_learn(classes):
    features, labels = make_clusters(classes, 4, 300)
    lda = IncrementalLDA(4, classes, eta=1, ridge=1e-8)
    for rows in torch.arange(300).split(7):
        lda.update(features[rows], labels[rows])
    expected = LinearDiscriminantAnalysis(solver='eigen').fit(features, labels)
    assert (lda.predict(features).numpy() == expected.predict(features)).all()
    np.testing.assert_allclose(
        lda(features).softmax(1), expected.predict_proba(features), atol=1e-6
    )
    values = lda.fit().eigenvalues()
    np.testing.assert_allclose(values / values.sum(), expected.explained_variance_ratio_, atol=1e-6)


@pytest.mark.parametrize('objective', ['mean_eigenvalue', 'mean_explained'])
@pytest.mark.parametrize('classes', [2, 3])
def test_gradient_passes_gradcheck_and_flows_to_current_batch_only(objective, classes):
    features, labels = make_clusters(classes, 4, 24)
    old, new = (part.clone().requires_grad_() for part in features.chunk(2))
    lda = IncrementalLDA(4, classes, ridge=0.1)
    lda.update(old, labels[:12])
    assert torch.autograd.gradcheck(
        lambda x: getattr(lda.preview(x, labels[12:]), objective)(), new
    )
    getattr(lda.update(new, labels[12:]), objective)().backward()
    assert old.grad is None and new.grad.any()
    assert not any(buffer.requires_grad for buffer in lda.buffers())


@pytest.mark.parametrize(
    'features',
    [
        torch.randn(4, 32),
        torch.zeros(4, 32),
        torch.full((4, 32), 7.1),
        torch.eye(2, 32).repeat(2, 1),
    ],
    ids=['fewer samples than features', 'zero', 'constant', 'one point a class'],
)
@pytest.mark.parametrize('ridge', [1e-8, 0.1])
def test_fit_is_finite_with_absent_classes(features, ridge):
    lda, labels = IncrementalLDA(32, 5, ridge=ridge), torch.tensor([0, 3, 0, 3])
    for _ in range(3):
        batch = features.clone().requires_grad_()
        fit = lda.update(batch, labels)
        (fit.mean_eigenvalue() + fit.mean_explained()).backward()
        assert batch.grad.isfinite().all() and fit.eigenvalues().isfinite().all()
    assert fit.rank == 1
    assert lda(features)[:, [0, 3]].isfinite().all()
    assert set(lda.predict(torch.randn(50, 32)).tolist()) <= {0, 3}


@pytest.mark.parametrize('non_finite_value', [torch.nan, torch.inf])
def test_non_finite_batch_does_not_change_statistics(non_finite_value):
    features, labels = make_clusters(2, 3)
    lda = IncrementalLDA(3)
    lda.update(features, labels)
    before = {name: value.clone() for name, value in lda.state_dict().items()}
    features[5, 1] = non_finite_value
    assert not lda.update(features, labels).mean_eigenvalue().isfinite()
    assert all(torch.equal(value, before[name]) for name, value in lda.state_dict().items())


def test_autocast_does_not_reduce_precision():
    features, labels = make_clusters(3, 4)
    expected = IncrementalLDA(4, 3).update(features.float(), labels).mean_eigenvalue()
    with torch.autocast('cpu', torch.bfloat16):
        assert IncrementalLDA(4, 3).update(features.float(), labels).mean_eigenvalue() == expected


def test_update_operations_are_independent_of_class_and_update_count():
    def record_operations(classes, update_count):
        lda, (features, labels) = IncrementalLDA(4, classes), make_clusters(classes, 4)
        for _ in range(update_count):
            lda.update(features, labels)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            lda.update(features, labels).mean_eigenvalue()
        return [event.name for event in profile.events() if event.cpu_parent is None]

    assert record_operations(10, 1) == record_operations(100, 50)


def test_invalid_input_raises_input_error():
    for eta in (0, 1.01, float('nan')):
        with pytest.raises(InputError, match=r'eta must be in \(0, 1\]'):
            IncrementalLDA(4, eta=eta)
    with pytest.raises(InputError, match=r'Labels must be in \[0, 1\]'):
        IncrementalLDA(4).update(torch.randn(2, 4), torch.tensor([0, -1]))
    with pytest.raises(InputError, match=r'features \[B, 4\]'):
        IncrementalLDA(4).update(torch.randn(2, 5), torch.tensor([0, 1]))


@pytest.mark.parametrize('label', [0.9, torch.nan, torch.inf])
@pytest.mark.parametrize('module', [IncrementalLDA(4), LDAHead(4, 4)], ids=['LDA', 'head'])
def test_fractional_label_raises_input_error(module, label):
    with pytest.raises(InputError, match=f'Labels must be integer class indices, got {label}'):
        module.update(torch.randn(2, 4), torch.tensor([0, label]))


@pytest.mark.parametrize('dtype', [torch.float32, torch.uint8, torch.bool])
def test_integer_valued_labels_of_any_dtype_give_the_same_fit(dtype):
    features, labels = make_clusters(2, 4)
    expected = IncrementalLDA(4).update(features, labels).mean_eigenvalue()
    assert IncrementalLDA(4).update(features, labels.to(dtype)).mean_eigenvalue() == expected


@pytest.mark.parametrize('dtype', [torch.float32, torch.float16, torch.bfloat16])
def test_dtype_conversion_keeps_statistics_exact(dtype):
    features, labels = make_clusters(3, 4)
    expected, actual = LDAHead(4, 4, 3), LDAHead(4, 4, 3)
    for head in (expected, actual):
        head.lda.update(1e3 * features, labels)  # The scatter exceeds the range of float16.
    actual.to(dtype)
    for head in (expected, actual):
        head.lda.update(features, labels)
    assert actual.projection.weight.dtype == dtype
    assert torch.equal(actual.lda(features), expected.lda(features))
    assert {buffer.device.type for buffer in actual.to('meta', dtype).buffers()} == {'meta'}


class RejectFloat64(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        assert getattr(result, 'dtype', None) != torch.float64, func
        return result


@pytest.mark.parametrize('classes', [2, 3])
def test_device_without_float64_matches_float64(classes, monkeypatch):
    features, labels = make_clusters(classes, 4)
    features = features.float().requires_grad_()

    def compute_results(lda):
        with torch.autocast('cpu', torch.bfloat16):
            fit = lda.update(features, labels)
            explained, eigenvalue, scores = (
                fit.mean_explained(),
                fit.mean_eigenvalue(),
                lda(features),
            )
        return eigenvalue, scores, *torch.autograd.grad(explained, features)

    expected, moved = compute_results(IncrementalLDA(4, classes)), IncrementalLDA(4, classes)
    monkeypatch.setattr(incremental_lda, '_DEVICES_WITHOUT_FLOAT64', {'cpu'})
    moved.to('cpu')
    with RejectFloat64():
        results = [compute_results(lda) for lda in (moved, IncrementalLDA(4, classes))]
    for actual in results:
        for value, expected_value in zip(actual, expected, strict=True):
            assert (value - expected_value).abs().max() < 1e-4 * expected_value.abs().max()


def test_scores_follow_loaded_statistics_and_changed_ridge():
    features, labels = make_clusters(3, 4)
    trained, loaded = IncrementalLDA(4, 3), IncrementalLDA(4, 3)
    expected = trained.update(features, labels).scores(features)
    assert set(trained.state_dict()) == {'counts', 'means', 'within'}
    loaded.load_state_dict(trained.state_dict())
    assert torch.equal(loaded(features), trained(features))
    torch.testing.assert_close(loaded(features), expected)
    loaded.ridge = 2
    expected = IncrementalLDA(4, 3, ridge=2).update(features, labels).scores(features)
    torch.testing.assert_close(loaded(features), expected)


def test_default_ridge_equals_that_of_the_head():
    assert IncrementalLDA(4).ridge == LDAHead(4).lda.ridge == 0.1
