"""Measure whether generated samples help a small CNN on a long-tailed dataset.

    mmgdpp sample RUN/final.pth -n 10000 --out samples.npz
    python tools/train_classifier.py data/cifar10_lt data/cifar10/test samples.npz

Both classifiers draw every class equally often. One replaces half of each batch by samples.
"""

import argparse
import statistics

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import balanced_accuracy_score
from torch import Tensor, nn

import mmgdpp.plugin  # noqa: F401  (must precede every MMagic import)
from mmgdpp.core.frozen_network import resample_random_crops
from mmgdpp.datasets import ImageFolder

# Images [N, 3, H, W] in uint8, and their class indices [N].
LabeledImages = tuple[Tensor, Tensor]

BATCH_SIZE = 64


def load_directory(path: str, size: int) -> LabeledImages:
    """Read a directory with one subdirectory per class."""
    dataset = ImageFolder(path, size)
    return dataset.read(np.arange(len(dataset))), torch.tensor(dataset.labels)


def draw_balanced_batch(source: LabeledImages, count: int) -> LabeledImages:
    """Draw ``count`` images, with every class equally likely."""
    images, labels = source
    indices = torch.multinomial(1 / labels.bincount()[labels], count, replacement=True)
    return images[indices], labels[indices]


def train_classifier(sources: list[LabeledImages], step_count: int) -> nn.Module:
    """Train on equal fractions of ``sources``, with random crops and flips."""
    network = nn.Sequential()
    for in_channels, out_channels in ((3, 16), (16, 32), (32, 64), (64, 64)):
        conv = nn.Conv2d(in_channels, out_channels, 3, padding=1)
        network.extend([conv, nn.MaxPool2d(2), nn.BatchNorm2d(out_channels), nn.ReLU()])
    class_count = int(sources[0][1].max()) + 1
    network.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, class_count)])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, step_count)
    for step in range(step_count):
        batches = [draw_balanced_batch(source, BATCH_SIZE // len(sources)) for source in sources]
        images, labels = map(torch.cat, zip(*batches, strict=True))
        crops = resample_random_crops(images / 127.5 - 1, images.shape[-1], min_crop=0.75)
        crops = (crops.flip(3) if step % 2 else crops).contiguous(memory_format=torch.channels_last)
        optimizer.zero_grad()
        F.cross_entropy(network(crops), labels).backward()
        optimizer.step()
        schedule.step()
    return network.eval()


@torch.no_grad()
def measure_accuracy(network: nn.Module, test: LabeledImages) -> float:
    """Return the balanced accuracy."""
    predictions = [network(batch / 127.5 - 1).argmax(1) for batch in test[0].split(BATCH_SIZE)]
    return balanced_accuracy_score(test[1], torch.cat(predictions))


def main() -> None:
    """Print each seed's balanced accuracy without and with the samples."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('train', help="the generator's training images")
    parser.add_argument('test', help='other images of the same classes')
    parser.add_argument('samples', help='a .npz file from `mmgdpp sample`')
    parser.add_argument('--steps', type=int, default=1000)
    parser.add_argument('--seeds', type=int, nargs='+', default=[1, 2, 3])
    args = parser.parse_args()
    arrays = np.load(args.samples)
    samples = torch.from_numpy(arrays['samples']).movedim(3, 1), torch.from_numpy(arrays['labels'])
    train, test = (load_directory(path, samples[0].shape[-1]) for path in (args.train, args.test))
    for name, sources in {'Resampling': [train], 'With samples': [train, samples]}.items():
        accuracies = []
        for seed in args.seeds:
            torch.manual_seed(seed)
            accuracies.append(measure_accuracy(train_classifier(sources, args.steps), test))
        print(f'{name}: {statistics.mean(accuracies):.3f} from {np.round(accuracies, 3).tolist()}')


if __name__ == '__main__':
    main()
