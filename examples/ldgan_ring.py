"""Train LD-GAN on a ring of eight Gaussians in plain torch: python examples/ldgan_ring.py"""

import argparse

import torch
from torch import Tensor, nn

from mmgdpp import DynamicBalancer, LDAHead, LDGANLoss

BATCH_SIZE, NOISE_SIZE, WIDTH, MODE_STD = 128, 4, 64, 0.05
ANGLES = torch.arange(8) * torch.pi / 4
CENTERS = 2 * torch.stack([ANGLES.cos(), ANGLES.sin()], 1)


def build_mlp(in_features: int, depth: int, activation: nn.Module) -> nn.Sequential:
    """Return the hidden layers of a multilayer perceptron."""
    layers = nn.Sequential()
    for index in range(depth):
        layers.extend([nn.Linear(WIDTH if index else in_features, WIDTH), activation])
    return layers


def train_generator(step_count: int) -> nn.Module:
    """Run ``step_count`` discriminator updates, and return the trained generator."""
    generator = build_mlp(NOISE_SIZE, 3, nn.Tanh()).append(nn.Linear(WIDTH, 2))
    for layer in generator[::2]:  # Start with samples that are spread over all modes.
        nn.init.orthogonal_(layer.weight, gain=1.5)
    head = LDAHead(WIDTH, num_features=16, ridge=1.0)  # It replaces nn.Linear(WIDTH, 1).
    discriminator = build_mlp(2, 3, nn.LeakyReLU(0.2)).append(head)
    ldgan_loss, balancer = LDGANLoss(head), DynamicBalancer()
    optimizers = gen_optimizer, disc_optimizer = [
        torch.optim.Adam(network.parameters(), betas=(0.5, 0.9), fused=True)
        for network in (generator, discriminator)
    ]
    for step in range(step_count):
        for optimizer in optimizers:  # Decay linearly over the second half.
            optimizer.param_groups[0]['lr'] = 2e-3 * min(1, 2 * (1 - step / step_count))
        real = CENTERS[torch.randint(8, (BATCH_SIZE,))] + MODE_STD * torch.randn(BATCH_SIZE, 2)
        with torch.no_grad():
            fake = generator(torch.randn(BATCH_SIZE, NOISE_SIZE))
        real_features, fake_features = discriminator(torch.cat([real, fake])).chunk(2)
        loss, eigenvalue = ldgan_loss.compute_discriminator_loss(real_features, fake_features)
        disc_optimizer.zero_grad()
        loss.backward()
        disc_optimizer.step()

        for _ in range(balancer.step(eigenvalue)):  # The larger λ is, the more updates.
            fake = generator(torch.randn(BATCH_SIZE, NOISE_SIZE))
            loss = ldgan_loss.compute_generator_loss(discriminator(fake))
            gen_optimizer.zero_grad()
            loss.backward(inputs=list(generator.parameters()))
            gen_optimizer.step()
    return generator


def measure_modes(samples: Tensor) -> tuple[int, float]:
    """Return the number of modes with 1% of the samples within 3σ, and the fraction within 3σ."""
    fractions = (torch.cdist(samples, CENTERS) < 3 * MODE_STD).float().mean(0)
    return int((fractions >= 0.01).sum()), float(fractions.sum())


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--steps', type=int, default=2000)
    parser.add_argument('--seed', type=int, default=1)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    samples = train_generator(args.steps)(torch.randn(2500, NOISE_SIZE))
    mode_count, high_quality = measure_modes(samples)
    print(f'Modes: {mode_count} of 8. High-quality samples: {high_quality:.1%}.')
