"""Check LD-GAN's losses under DistributedDataParallel. The argument is a new file's URI."""

import copy
import sys
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from mmgdpp import LDAHead, LDGANLoss


def compute_gradients(network, head, batches):
    loss = LDGANLoss(head)
    for real, fake in batches:
        loss.compute_discriminator_loss(network(real), network(fake))[0].backward()
        loss.compute_generator_loss(network(fake)).backward()
    return [parameter.grad for parameter in network.parameters()]


def check_rank(rank, store_uri):
    torch.manual_seed(0)
    network, batches = nn.Sequential(nn.Linear(3, 4), LDAHead(4, 3)), torch.randn(2, 2, 8, 3)
    reference = copy.deepcopy(network)
    expected = compute_gradients(reference, reference[1], batches)
    dist.init_process_group('gloo', store_uri, timedelta(seconds=60), world_size=2, rank=rank)
    wrapped = DistributedDataParallel(network)
    actual = compute_gradients(wrapped, network[1], batches.chunk(2, 2)[rank])
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
    if rank == 0:  # Validation on one rank awaits no other.
        LDGANLoss(network[1].eval()).compute_discriminator_loss(*torch.randn(2, 4, 3))
    dist.barrier()
    print('equal', flush=True)


if __name__ == '__main__':
    torch.multiprocessing.start_processes(check_rank, (sys.argv[1],), 2, start_method='fork')
