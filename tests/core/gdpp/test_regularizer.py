import copy

import pytest
import torch
from torch import nn

from mmgdpp import GDPPRegularizer, gdpp_loss
from mmgdpp.errors import InputError


def run_steps(generator, regularizer, steps):
    optimizer = torch.optim.SGD(generator.parameters(), lr=0.1)
    for step in steps:
        noise, real = torch.randn(2, 16, 4, generator=torch.Generator().manual_seed(step))
        fake = generator(noise)
        loss = (fake - 1).square().mean()
        loss = loss + regularizer(fake, real, main_loss=loss, parameters=generator.parameters())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def test_fixed_weight_scales_loss_and_logs_terms():
    fake, real = torch.randn(2, 8, 5)
    regularizer = GDPPRegularizer(weight=3, form='paper')
    assert regularizer(fake, real) == 3 * gdpp_loss(fake, real, 'paper')
    assert list(regularizer.log_vars) == ['loss_gdpp', 'gdpp_magnitude', 'gdpp_structure']
    assert regularizer.log_vars['gdpp_magnitude'] == gdpp_loss(fake, real, 'magnitude')


def test_auto_weight_matches_gradient_ratio():
    fake, real = torch.randn(8, 5, requires_grad=True), torch.randn(8, 5)
    term = GDPPRegularizer(ratio=2)(fake, real, main_loss=fake.sum(), parameters=[fake])
    term.backward()
    assert float(fake.grad.norm()) == pytest.approx(2 * 40**0.5, rel=1e-4)


def test_state_dict_resumes_plain_loop_exactly():
    generator, regularizer = nn.Linear(4, 4), GDPPRegularizer()
    run_steps(generator, regularizer, range(3))
    resumed, restarted = copy.deepcopy(generator), copy.deepcopy(generator)
    restored = GDPPRegularizer()
    restored.load_state_dict(regularizer.state_dict())
    run_steps(generator, regularizer, range(3, 9))
    run_steps(resumed, restored, range(3, 9))
    run_steps(restarted, GDPPRegularizer(), range(3, 9))
    assert torch.equal(resumed.weight, generator.weight)
    assert not torch.equal(restarted.weight, generator.weight)


def test_auto_weight_requires_main_loss_and_parameters():
    with pytest.raises(InputError, match='`main_loss`'):
        GDPPRegularizer()(*torch.randn(2, 8, 5))


@pytest.mark.parametrize(
    ('options', 'message'),
    [({'form': 'dual', 'alpha': 1}, "no option 'alpha'"), ({'alpha': '1'}, 'alpha > 0')],
)
def test_invalid_form_option_raises_at_construction(options, message):
    with pytest.raises(InputError, match=message):
        GDPPRegularizer(**options)
