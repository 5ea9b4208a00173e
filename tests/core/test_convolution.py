import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.core.convolution import convolve

STRIDES = st.tuples(st.integers(1, 3), st.integers(1, 3))
PADDINGS = st.tuples(st.integers(0, 1), st.integers(0, 1))


@given(STRIDES, PADDINGS, st.sampled_from([1, 2, 4]), st.booleans())
def test_convolution_and_two_derivatives_match_torch(stride, padding, groups, transposed):
    shapes = ((2, 4, 5, 6), (4, 4 // groups, 3, 2))
    inputs = [torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in shapes]
    reference = F.conv_transpose2d if transposed else F.conv2d
    results = []
    for output in (
        convolve(*inputs, stride, padding, groups, transposed),
        reference(*inputs, stride=stride, padding=padding, groups=groups),
    ):
        gradients = torch.autograd.grad(output.sin().sum(), inputs, create_graph=True)
        penalty = sum(gradient.square().sum() for gradient in gradients)
        results.append((output, gradients, torch.autograd.grad(penalty, inputs)))
    torch.testing.assert_close(*results)
