import importlib.util
import inspect
import sys

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmagic.models.editors.stylegan2 import stylegan2_modules

from mmgdpp.compat.ada_sampling import sample_grid
from mmgdpp.compat.stylegan_ops import upfirdn2d


def import_unpatched(name):
    spec = importlib.util.find_spec(name)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def compute_derivatives(function, *inputs):
    """Return the output, a gradient, and the gradient of a penalty on that gradient."""
    output = function(*inputs)
    gradients = torch.autograd.grad(output.sin().sum(), inputs, create_graph=True)
    penalty = sum(gradient.square().sum() for gradient in gradients)
    return output, gradients, torch.autograd.grad(penalty, inputs)


UPSTREAM_UPFIRDN2D = import_unpatched('mmcv.ops.upfirdn2d')._upfirdn2d_ref
UPSTREAM_MODULES = import_unpatched(stylegan2_modules.__name__)
FACTORS = st.integers(1, 3) | st.tuples(st.integers(1, 3), st.integers(1, 3))
SIDES = st.integers(-1, 3)


@given(
    st.sampled_from([None, (3,), (4,), (2, 3), (4, 4)]),
    FACTORS,
    FACTORS,
    SIDES | st.tuples(SIDES, SIDES) | st.tuples(SIDES, SIDES, SIDES, SIDES),
    st.booleans(),
)
def test_upfirdn2d_matches_mmcv(kernel_shape, up, down, padding, flip):
    x = torch.randn(2, 3, 6, 7, dtype=torch.double, requires_grad=True)
    arguments = (kernel_shape and torch.rand(kernel_shape), up, down, padding, flip, 4)
    torch.testing.assert_close(
        compute_derivatives(lambda x: upfirdn2d(x, *arguments), x),
        compute_derivatives(lambda x: UPSTREAM_UPFIRDN2D(x, *arguments), x),
    )


@pytest.mark.parametrize(
    'options', [{}, {'upsample': True}, {'downsample': True}, {'demodulate': False}]
)
@pytest.mark.parametrize('input_gain', [None, torch.tensor([0.5, 1, 2])])
def test_modulated_convolution_matches_mmagic(options, input_gain):
    actual, expected = (
        modules.ModulatedConv2d(3, 5, 3, 4, style_bias=0.1, **options).double()
        for modules in (stylegan2_modules, UPSTREAM_MODULES)
    )
    actual.load_state_dict(expected.state_dict())
    inputs = [torch.randn(shape).double().requires_grad_() for shape in ((2, 3, 6, 6), (2, 4))]
    torch.testing.assert_close(
        compute_derivatives(lambda *x: actual(*x, input_gain), *inputs),
        compute_derivatives(lambda *x: expected(*x, input_gain), *inputs),
    )


@pytest.mark.parametrize('kernel_size', [1, 3])
@pytest.mark.parametrize('downsample', [False, True])
@pytest.mark.parametrize('act_cfg', [{'type': 'fused_bias'}, {'type': 'Tanh'}, None])
def test_discriminator_layer_matches_mmagic(kernel_size, downsample, act_cfg):
    actual, expected = (
        modules.ConvDownLayer(3, 5, kernel_size, downsample, act_cfg=act_cfg).double()
        for modules in (stylegan2_modules, UPSTREAM_MODULES)
    )
    for parameter in expected.parameters():
        torch.nn.init.normal_(parameter)
    actual.load_state_dict(expected.state_dict())
    x = torch.randn(2, 3, 6, 8, dtype=torch.double, requires_grad=True)
    torch.testing.assert_close(
        compute_derivatives(lambda x, *_: actual(x), x, *actual.parameters()),
        compute_derivatives(lambda x, *_: expected(x), x, *expected.parameters()),
    )


def test_activation_matches_mmagic():
    actual, expected = (m._FusedBiasLeakyReLU(3) for m in (stylegan2_modules, UPSTREAM_MODULES))
    actual.bias = expected.bias = torch.nn.Parameter(torch.randn(3).double())
    inputs = (torch.randn(2, 3, 4, 5).double().requires_grad_(), actual.bias)
    torch.testing.assert_close(
        compute_derivatives(lambda x, _: actual(x), *inputs),
        compute_derivatives(lambda x, _: expected(x), *inputs),
    )


def test_grid_sampling_matches_torch_and_has_a_second_derivative():
    images = torch.randn(1, 2, 3, 3, dtype=torch.double, requires_grad=True)
    grid = 2.4 * torch.rand(1, 4, 4, 2, dtype=torch.double) - 1.2
    assert torch.equal(sample_grid(images, grid), F.grid_sample(images, grid, align_corners=False))
    assert torch.autograd.gradcheck(lambda x: sample_grid(x, grid), images)
    assert torch.autograd.gradgradcheck(lambda x: sample_grid(x, grid), images)


@pytest.mark.skipif(sys.modules['mmcv._ext'].__spec__.loader is not None, reason='full MMCV')
@pytest.mark.parametrize(
    'name', ['bias_act', 'filter2d', 'filtered_lrelu', 'upfirdn2d', 'upsample2d']
)
def test_ops_default_to_the_reference_code(name):
    op = getattr(sys.modules['mmcv.ops'], name)
    assert inspect.signature(op).parameters['use_custom_op'].default is False
