"""Train a GAN with GDPP on a ring of eight Gaussians, in plain torch."""

import argparse
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgdpp import GDPPRegularizer

NOISE_SIZE, BATCH_SIZE, SIGMA = 4, 128, 0.05
ANGLES = torch.arange(8) * math.pi / 4
MEANS = 2 * torch.stack([ANGLES.cos(), ANGLES.sin()], 1)


def sample_ring(count: int) -> Tensor:
    return MEANS[torch.randint(8, (count,))] + SIGMA * torch.randn(count, 2)


def build_mlp(in_features: int, out_features: int, activation: nn.Module) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (in_features, 64, 64):
        layers += [nn.Linear(width, 64), activation]
    return nn.Sequential(*layers, nn.Linear(64, out_features))


@torch.no_grad()
def print_coverage(generator: nn.Module) -> None:
    """Count the modes that have at least 2% of the samples within three standard deviations."""
    is_near = torch.cdist(generator(torch.randn(4000, NOISE_SIZE)), MEANS) < 3 * SIGMA
    fractions = is_near.float().mean(0)
    print(f'modes: {(fractions >= 0.02).sum()} of 8, high quality: {fractions.sum():.0%}')


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument('--steps', type=int, default=2000)
    parser.add_argument('--seed', type=int, default=1)
    return parser.parse_args()


def train_generator(steps: int) -> nn.Module:
    generator, discriminator = build_mlp(NOISE_SIZE, 2, nn.Tanh()), build_mlp(2, 1, nn.SiLU())
    extract_features, classify = discriminator[:-1], discriminator[-1]
    generator_optimizer = torch.optim.Adam(generator.parameters(), 1e-3, (0.5, 0.999))
    discriminator_optimizer = torch.optim.Adam(discriminator.parameters(), 4e-3, (0.5, 0.999))
    regularizer = GDPPRegularizer()

    for _ in range(steps):
        real, fake = sample_ring(BATCH_SIZE), generator(torch.randn(BATCH_SIZE, NOISE_SIZE))

        loss = F.softplus(-discriminator(real)) + F.softplus(discriminator(fake.detach()))
        discriminator_optimizer.zero_grad()
        loss.mean().backward()
        discriminator_optimizer.step()

        # GDPP compares the discriminator's last hidden features of the two batches.
        fake_features, real_features = extract_features(fake), extract_features(real)
        loss = F.softplus(-classify(fake_features)).mean()
        loss = loss + regularizer(fake_features, real_features, loss, generator.parameters())
        generator_optimizer.zero_grad()
        loss.backward()
        generator_optimizer.step()
    return generator


if __name__ == '__main__':
    args = parse_arguments()
    torch.manual_seed(args.seed)
    print_coverage(train_generator(args.steps))
