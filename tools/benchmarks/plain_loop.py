"""Step times of a hand-written loop over a config's networks."""

import copy
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
import torch.nn.functional as F
from mmagic.registry import DATASETS, MODELS
from mmengine import Config, init_default_scope
from mmengine.device import get_device
from torch import Tensor, nn

from mmgdpp import DiffAugment, FeatureTap, gdpp_loss
from mmgdpp.engine.config.resolution import AMP_DTYPES, resolve_config
from mmgdpp.engine.cuda_graph import capture
from mmgdpp.utils.allocator import configure_allocator

from .workloads import Workload, read_clock

_SAMPLE_COUNT = 256
_WARMUP_STEP_COUNT = 4


def time_plain_step(workload: Workload, use_graph: bool = False) -> float:
    """Return the seconds per step, run eagerly or as one CUDA graph."""
    with capture.use_side_stream() if use_graph else nullcontext():
        eager_step = _build_step(resolve_config(workload.load_config()), use_graph)
        for _ in range(_WARMUP_STEP_COUNT):
            eager_step()
        run_step = capture.GraphPool().capture(eager_step)[1] if use_graph else eager_step
        start_time = read_clock()
        for _ in workload.steps:
            run_step()
        return (read_clock() - start_time) / len(workload.steps)


def _build_step(cfg: Config, is_capturable: bool) -> Callable[[], None]:
    """Return a function that runs both updates on one generated batch, and the moving average.

    It has the config's memory format, precision and augmentation. Any GDPP is on the
    discriminator's features, at a fixed weight.
    """
    init_default_scope('mmagic')
    configure_allocator()
    torch.backends.cudnn.benchmark = True
    device, dtype = get_device(), AMP_DTYPES.get(cfg.get('amp'))
    model = MODELS.build(cfg.model).to(device)
    if cfg.get('channels_last'):
        nn.Module.to(model, memory_format=torch.channels_last)
    generator, discriminator = networks = model.generator, model.discriminator
    average_tensors, generator_tensors = (
        [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
        for network in (copy.deepcopy(generator), generator)
    )
    generator_optimizer, discriminator_optimizer = (
        torch.optim.Adam(network.parameters(), 1e-4, fused=True, capturable=is_capturable)
        for network in networks
    )
    dataset, batch_size = (
        DATASETS.build(cfg.train_dataloader.dataset),
        cfg.train_dataloader.batch_size,
    )
    samples = model.data_preprocessor.to_inputs(dataset.read(np.arange(_SAMPLE_COUNT)))
    augment = DiffAugment().to(device) if cfg.default_hooks.get('augment') else lambda x: x
    encode = getattr(discriminator, 'extract_maps', lambda x: x)  # A projected discriminator's.
    tap = FeatureTap(discriminator) if cfg.default_hooks.get('gdpp') else None

    def update_parameters(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def run_step() -> None:
        with tap or nullcontext(), torch.autocast(device, dtype, bool(dtype), cache_enabled=False):
            fake = encode(
                augment(generator(torch.randn(batch_size, model.noise_size, device=device)))
            )
            real = augment(samples[torch.randint(len(samples), (batch_size,), device=device)])
            detached = fake.detach() if isinstance(fake, Tensor) else [x.detach() for x in fake]
            loss = F.softplus(discriminator(detached)) + F.softplus(-discriminator(real))
            update_parameters(discriminator_optimizer, loss.mean())
            real_features = [tap.features] if tap else []
            discriminator.requires_grad_(False)
            loss = F.softplus(-discriminator(fake)).mean()
            loss = loss + gdpp_loss(tap.features, real_features[0]) if tap else loss
            update_parameters(generator_optimizer, loss)
            discriminator.requires_grad_(True)
            torch._foreach_lerp_(average_tensors, generator_tensors, 0.002)

    return run_step
