"""Train or repair an image generator with pretrained GDPP alone, in plain torch."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from mmgdpp import GDPPRegularizer

NOISE_SIZE, BATCH_SIZE, IMAGE_SIZE = 32, 16, 32


def build_generator() -> nn.Sequential:
    layers = nn.Sequential(nn.Linear(NOISE_SIZE, 64 * 4 * 4), nn.Unflatten(1, (64, 4, 4)))
    for in_channels, out_channels in ((64, 64), (64, 32), (32, 16)):
        conv = nn.Conv2d(in_channels, out_channels, 3, padding=1)
        layers.extend([nn.Upsample(scale_factor=2), conv, nn.BatchNorm2d(out_channels), nn.SiLU()])
    return layers.extend([nn.Conv2d(16, 3, 3, padding=1), nn.Tanh()])


def load_real_batches(directory: Path) -> DataLoader:
    """Return ``(images, labels)`` batches, with RGB images in [-1, 1]."""
    steps = [transforms.Resize(IMAGE_SIZE), transforms.CenterCrop(IMAGE_SIZE)]
    transform = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    return DataLoader(datasets.ImageFolder(directory, transform), batch_size=64)


def train_generator(generator: nn.Module, real_batches: DataLoader, steps: int) -> None:
    # GDPP is the only loss, so its weight is fixed and no discriminator is needed.
    regularizer = GDPPRegularizer(weight=1, features='resnet18.tv_in1k').fit(real_batches)
    optimizer = torch.optim.Adam(generator.parameters(), 1e-2, (0.5, 0.99))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda i: min(1, 2 - 2 * i / steps))
    for step in range(1, steps + 1):
        loss = regularizer(generator(torch.randn(BATCH_SIZE, NOISE_SIZE)))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f'step {step}: loss {loss.item():.1f}')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='a directory with subdirectories of images')
    parser.add_argument('out', type=Path, help='a new directory for the weights and the samples')
    parser.add_argument('--load', type=Path, help='the generator.pt to start from')
    parser.add_argument('--steps', type=int, default=1000)
    parser.add_argument('--seed', type=int, default=1)
    args = parser.parse_args()
    real_batches = load_real_batches(args.data)
    args.out.mkdir(parents=True)

    torch.manual_seed(args.seed)
    generator = build_generator()
    if args.load:
        generator.load_state_dict(torch.load(args.load))
    train_generator(generator, real_batches, args.steps)
    torch.save(generator.state_dict(), args.out / 'generator.pt')
    with torch.no_grad():
        samples = generator.eval()(torch.randn(1000, NOISE_SIZE))
    np.save(args.out / 'samples.npy', (127.5 * samples + 128).byte().movedim(1, 3).numpy())


if __name__ == '__main__':
    main()
