import pytest
import torch

from mmgdpp import IncrementalLDA
from mmgdpp.core.lda.objectives import GENERATOR_OBJECTIVES


@pytest.mark.parametrize('classes', [1, 3])
@pytest.mark.parametrize('name', GENERATOR_OBJECTIVES)
def test_generator_objective_moves_samples_toward_target_class(name, classes):
    """With the published sign, the gradient moves samples away from the real class."""
    target = torch.arange(120) % classes
    generator = torch.Generator().manual_seed(0)
    means = torch.randn(classes, 4, generator=generator).double() + 10
    real = means[target] + torch.randn(120, 4, generator=generator).double()
    fake, fake_labels = (real + 1.5).requires_grad_(), target + classes
    lda = IncrementalLDA(4, 2 * classes, eta=0.5, ridge=1)
    lda.update(torch.cat([real, fake]), torch.cat([target, fake_labels]))
    GENERATOR_OBJECTIVES[name](lda, fake, fake_labels, target).backward()
    assert (fake.grad.sum(0) > 0).all()


@pytest.mark.parametrize('name', GENERATOR_OBJECTIVES)
def test_generator_objective_is_finite_with_unobserved_classes(name):
    lda, fake = IncrementalLDA(4, 4), torch.randn(6, 4, requires_grad=True)
    lda.update(torch.randn(8, 4), torch.tensor([0, 2] * 4))
    target = torch.tensor([0, 1] * 3)
    loss = GENERATOR_OBJECTIVES[name](lda, fake, target + 2, target)
    loss.backward()
    assert loss.isfinite() and fake.grad.isfinite().all()
