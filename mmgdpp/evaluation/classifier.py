"""A small image classifier for metrics, trained on the real data at first use and cached."""

import hashlib
from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgdpp.datasets import StackedMNIST
from mmgdpp.datasets.base import AnyDataset, fetch_batch, select_real_indices
from mmgdpp.errors import InputError
from mmgdpp.evaluation.functional.probe import compute_recalls, is_classifier_trusted
from mmgdpp.utils.device import get_device
from mmgdpp.utils.disk_cache import load_or_compute
from mmgdpp.utils.log import log_message
from mmgdpp.utils.seeding import use_stream_seed

FEATURE_WIDTH = 64
_BATCH_SIZE = 128
_MAX_TRAINING_BYTES = 2**29


@dataclass(frozen=True)
class HeldOutAccuracy:
    """A classifier's balanced accuracy on held-out images, and ``is_classifier_trusted`` of it."""

    value: float
    is_trusted: bool


class SmallConvNet(nn.Module):
    """A four-layer convolutional network on uint8 images, which it resizes to 32x32.

    Args:
        channels: The number of input channels.
        out_features: The number of outputs.
    """

    def __init__(self, channels: int, out_features: int) -> None:
        super().__init__()
        self.channels = channels
        self.body = nn.Sequential()
        for width, kernel_size, stride in ((24, 5, 2), (48, 3, 2), (48, 3, 1), (96, 3, 2)):
            conv = nn.Conv2d(channels, width, kernel_size, stride, kernel_size // 2, bias=False)
            self.body.extend([conv, nn.BatchNorm2d(width), nn.ReLU()])
            channels = width
        self.body.extend([nn.Flatten(), nn.Linear(16 * channels, FEATURE_WIDTH), nn.ReLU()])
        self.head = nn.Linear(FEATURE_WIDTH, out_features)

    def extract_features(self, images: Tensor) -> Tensor:
        """Map images ``[B, S * channels, H, W]`` to features ``[B * S, FEATURE_WIDTH]``."""
        unstacked = images.reshape(-1, self.channels, *images.shape[2:])
        inputs = unstacked.to(self.head.weight.device) / 127.5 - 1
        if inputs.shape[2:] != (32, 32):
            inputs = F.interpolate(inputs, 32, mode='bilinear', antialias=True)
        return self.body(inputs.contiguous(memory_format=torch.channels_last))

    def forward(self, images: Tensor) -> Tensor:
        """Map images ``[B, S * channels, H, W]`` to outputs ``[B * S, out_features]``."""
        return self.head(self.extract_features(images))


@torch.enable_grad()
def fit_network(
    network: nn.Module, compute_loss: Callable[[Tensor], Tensor], sample_count: int, steps: int
) -> None:
    """Minimize ``compute_loss(indices)`` over random batches, then freeze ``network``."""
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for _ in range(steps):
        optimizer.zero_grad()
        compute_loss(torch.randint(sample_count, (_BATCH_SIZE,))).backward()
        optimizer.step()
        scheduler.step()
    network.eval().requires_grad_(False)


def load_dataset_classifier(dataset: AnyDataset) -> tuple[SmallConvNet, HeldOutAccuracy]:
    """Apply ``load_or_train_classifier`` to a dataset; for Stacked MNIST, to single digits.

    Raises:
        InputError: If the dataset has no labels.
    """
    dataset = dataset.digits if isinstance(dataset, StackedMNIST) else dataset
    first = fetch_batch(dataset, np.arange(1))
    if first.labels is None:
        raise InputError(
            'This metric trains a classifier, but the dataset has no labels. Put every image in '
            "a subdirectory named after its class, or use FeatureMetrics with features='dinov2'."
        )
    indices = select_real_indices(dataset, _MAX_TRAINING_BYTES // first.samples.numel())
    batch = fetch_batch(dataset, indices)
    assert batch.labels is not None
    log_message('Loading the classifier. On first use, training it takes a minute.')
    return load_or_train_classifier(batch.samples, batch.labels, get_device())


def load_or_train_classifier(
    images: Tensor, labels: Tensor, device: str
) -> tuple[SmallConvNet, HeldOutAccuracy]:
    """Load the classifier cached under a hash of the data, training it if there is none.

    Args:
        images: uint8 CPU tensor of shape ``[N, C, H, W]``.
        labels: CPU tensor of shape ``[N]``.
        device: The device of the classifier.

    Returns:
        The frozen classifier, and its accuracy on a held-out tenth of the images.
    """
    digest = hashlib.sha256(f'classifier 2 {list(images.shape)}'.encode())
    for tensor in (images, labels):
        digest.update(tensor.contiguous().numpy().data)

    def train_network() -> dict:
        accuracy = _train_classifier(network, images, labels.to(device))
        return {'weights': network.state_dict(), 'accuracy': astuple(accuracy)}

    with use_stream_seed(0, 'classifier'):
        network = SmallConvNet(images.shape[1], int(labels.max()) + 1).to(device)
        stored = load_or_compute('classifiers', digest.hexdigest(), train_network)
    network.load_state_dict(stored['weights'])
    return network.eval().requires_grad_(False), HeldOutAccuracy(*stored['accuracy'])


def _train_classifier(network: SmallConvNet, images: Tensor, labels: Tensor) -> HeldOutAccuracy:
    held_out, training = torch.randperm(len(images)).tensor_split([max(1, len(images) // 10)])
    max_shift = images.shape[-1] // 16

    def compute_loss(indices: Tensor) -> Tensor:
        shift = torch.randint(-max_shift, max_shift + 1, (2,)).tolist()
        batch = training[indices]
        return F.cross_entropy(network(images[batch].roll(shift, (2, 3))), labels[batch])

    fit_network(network, compute_loss, len(training), steps=min(3000, 20 + len(training) // 8))
    predictions = torch.cat([network(images[x]).argmax(1) for x in held_out.split(1024)]).cpu()
    labels, class_count = labels.cpu(), network.head.out_features
    accuracy = float(compute_recalls(predictions, labels[held_out], class_count).nanmean())
    class_sizes = torch.bincount(labels[held_out], minlength=class_count)[labels.unique()]
    return HeldOutAccuracy(accuracy, is_classifier_trusted(accuracy, class_sizes))
