"""Check that two DistributedDataParallel ranks with GDPPRegularizer train like one process."""

import sys
from functools import partial

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from mmgdpp import FeatureTap, GDPPRegularizer


def train_generator(rows, wrap_network):
    """Return the parameters and the weight after three steps on ``rows`` of each batch of 32."""
    torch.manual_seed(0)
    generator = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 2)).double()
    discriminator = nn.Sequential(nn.Linear(2, 12), nn.SiLU(), nn.Linear(12, 1)).double()
    tap = FeatureTap(discriminator, layer='2')
    generator, discriminator = wrap_network(generator), wrap_network(discriminator)
    regularizer, optimizer = GDPPRegularizer(), torch.optim.SGD(generator.parameters(), 0.1)
    for _ in range(3):
        noise, real = torch.randn(32, 6).double()[rows].split([4, 2], 1)
        with tap:
            with torch.no_grad():
                discriminator(real)
            loss = nn.functional.softplus(-discriminator(generator(noise))).mean()
        real_features, fake_features = tap.calls[-2:]
        loss = loss + regularizer(fake_features, real_features, loss, generator.parameters())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return list(generator.parameters()), regularizer.log_vars['gdpp_weight']


def check_rank(rank, store_path):
    expected = train_generator(slice(None), lambda network: network)
    dist.init_process_group('gloo', f'file://{store_path}', world_size=2, rank=rank)
    results = [
        train_generator(slice(16 * rank, 16 * rank + 16), wrap_network)
        for wrap_network in (
            DistributedDataParallel,
            partial(DistributedDataParallel, static_graph=True),
        )
    ]
    dist.barrier()
    dist.destroy_process_group()
    assert expected[1] > 0
    torch.testing.assert_close(results, [expected] * 2, rtol=1e-5, atol=1e-7)


if __name__ == '__main__':
    torch.multiprocessing.start_processes(check_rank, (sys.argv[1],), 2, start_method='fork')
