import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp import DiffAugment
from mmgdpp.core.diff_augment import TRANSFORMS, compute_separation
from mmgdpp.errors import InputError

shapes = st.tuples(
    st.integers(1, 4), st.sampled_from([1, 3]), st.integers(1, 20), st.integers(1, 20)
)


@given(shape=shapes)
def test_zero_probability_and_evaluation_mode_are_the_identity(shape):
    images = torch.randn(shape)
    assert torch.equal(DiffAugment()(images), images)
    assert torch.equal(DiffAugment(1).eval()(images), images)


@pytest.mark.parametrize('name', ['translation', 'cutout'])
def test_transform_is_applied_with_the_probability(name):
    torch.manual_seed(0)
    images = torch.randn(2000, 1, 32, 32)
    is_changed = (DiffAugment(0.3, [name])(images) != images).flatten(1).any(1)
    assert float(is_changed.float().mean()) == pytest.approx(0.3, abs=0.04)


def test_translation_matches_reflection_padding():
    torch.manual_seed(0)
    image = torch.randn(1, 3, 16, 8)
    padded = np.pad(image[0], ((0, 0), (2, 2), (1, 1)), mode='reflect')
    expected = {padded[:, y : y + 16, x : x + 8].tobytes() for y in range(5) for x in range(3)}
    translated = DiffAugment(1, ['translation'])(image.repeat(300, 1, 1, 1))
    assert {result.numpy().tobytes() for result in translated} == expected


def test_color_changes_brightness_saturation_and_contrast_within_their_ranges():
    torch.manual_seed(0)
    images = torch.randn(1, 3, 4, 4).repeat(2000, 1, 1, 1)
    jittered = DiffAugment(1, ['color'])(images)
    contrast = jittered.mean(1).std((1, 2)) / images.mean(1).std((1, 2))
    saturation = (jittered.std(1) / images.std(1)).mean((1, 2)) / contrast
    brightness = (jittered - images).mean((1, 2, 3))
    for values, expected in (
        (brightness, (-0.5, 0.5)),
        (contrast, (0.5, 1.5)),
        (saturation, (0, 2)),
    ):
        assert tuple(map(float, values.aminmax())) == pytest.approx(expected, abs=0.02)


def test_second_derivatives_are_correct():
    def augment(images):
        torch.manual_seed(0)
        return DiffAugment(1)(images).square()

    images = torch.randn(1, 3, 8, 8, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(augment, images, fast_mode=True)
    assert torch.autograd.gradgradcheck(augment, images, fast_mode=True)


def test_dtype_and_memory_format_are_kept():
    images = torch.randn(4, 3, 8, 8).bfloat16().contiguous(memory_format=torch.channels_last)
    augmented = DiffAugment(1)(images)
    assert (augmented.dtype, augmented.stride()) == (images.dtype, images.stride())


@pytest.mark.parametrize('shape', [(4,), (4, 1), (16, 64)])
def test_separation_is_unbiased_and_shift_invariant(shape):
    torch.manual_seed(0)
    pairs = torch.randn(400, 2, *shape) + 50
    assert abs(np.mean([compute_separation(real, fake) for real, fake in pairs])) < 0.1
    assert all(compute_separation(real + 20, fake) == 1 for real, fake in pairs[:10])


def test_probability_follows_separation_within_bounds():
    augment = DiffAugment(ramp_images=80)
    real = torch.linspace(-1, 1, 8)
    augment.update(real + 10, real)
    assert float(augment.probability) == pytest.approx(0.1)
    augment.update(real + 10, real * torch.nan)
    assert float(augment.probability) == pytest.approx(0.1)
    for fake, expected in ((real - 10, 1), (real, 0)):
        for _ in range(20):
            augment.update(real, fake)
        assert augment.state_dict() == {'probability': expected}


def test_fixed_probability_does_not_adapt():
    augment = DiffAugment(0.5, ramp_images=8)
    augment.update(torch.ones(8), -torch.ones(8))
    assert augment.probability == 0.5


def test_no_host_synchronization():
    augment = DiffAugment().to('meta')
    outputs = augment(torch.empty(4, 3, 8, 8, device='meta')).mean((1, 2, 3))
    assert augment.update(outputs, outputs).shape == ()


@pytest.mark.parametrize(
    'options',
    [{'probability': 2}, {'probability': 'ada'}, {'target': -1}, {'ramp_images': 0}],
)
def test_invalid_option_raises(options):
    with pytest.raises(InputError, match=next(iter(options))):
        DiffAugment(**options)


def test_invalid_transform_or_input_raises():
    with pytest.raises(InputError, match=', '.join(map(repr, TRANSFORMS))):
        DiffAugment(transforms=['colour'])
    with pytest.raises(InputError, match=r'got \[4, 2\]'):
        DiffAugment()(torch.zeros(4, 2))


def test_probability_adapts_after_a_cast_and_not_in_evaluation_mode():
    augment = DiffAugment(target=0, ramp_images=8000).bfloat16()
    for index in range(300):
        augment.train(index < 200).update(torch.ones(8, 1), torch.zeros(8, 1))
    assert float(augment.probability) == pytest.approx(0.2, abs=1e-4)
