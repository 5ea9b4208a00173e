import pytest
import torch

from mmgdpp.datasets import Digits
from mmgdpp.evaluation.memorization import TrainingImageIndex


@pytest.fixture(scope='module')
def digits():
    """Return a dataset of 900 digits, its index, and held-out digits."""
    dataset = Digits(32)
    images = dataset.images[torch.randperm(len(dataset), generator=torch.Generator())]
    dataset.images, dataset.labels = images[:900], dataset.labels[:900]
    return dataset, TrainingImageIndex(dataset, 300), images[900:1200]


@pytest.mark.parametrize(
    'transform',
    [
        lambda x: x,
        lambda x: x.flip(3),
        lambda x: (x + 8 * torch.randn(x.shape)).clamp(0, 255).byte(),
    ],
    ids=['exact', 'mirrored', 'noisy'],
)
def test_copies_are_flagged_and_matched(digits, transform):
    dataset, index, _ = digits
    nearest = index.search(transform(dataset.images[:100]).split(30))
    assert nearest.near_copy_fraction >= 0.98
    assert nearest.indices.tolist() == list(range(100))


def test_held_out_images_and_noise_are_not_flagged(digits):
    dataset, index, held_out = digits
    assert index.search([held_out]).near_copy_fraction <= 0.01
    assert index.real_near_copy_fraction <= 0.01
    assert index.search([torch.randint(256, (50, 1, 32, 32))]).near_copy_fraction == 0
    mixed = index.search([dataset.images[:25], held_out[:75]])
    assert index.summarize(mixed)['near_copies'] == pytest.approx(0.25, abs=0.011)


@pytest.mark.parametrize('copy_count', [2, 20])
def test_copies_are_flagged_despite_training_duplicates(copy_count):
    dataset = Digits(16)
    dataset.images, dataset.labels = dataset.images[:20].repeat(copy_count, 1, 1, 1), None
    index = TrainingImageIndex(dataset)
    assert index.real_near_copy_fraction == index.search([dataset.images]).near_copy_fraction == 1
