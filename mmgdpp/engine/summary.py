"""The summary that training logs before its first step."""

import torch
from mmengine.device import get_device
from mmengine.runner import Runner

from mmgdpp.core.frozen_network import FrozenNetwork
from mmgdpp.datasets.base import BatchDataset, list_class_names
from mmgdpp.engine.hooks import TrainingHook
from mmgdpp.utils.nested import iter_dicts


def describe_run(runner: Runner) -> list[str]:
    """Return lines on the device, data, networks, optimizers, hooks and work directory."""
    cfg, model, dataset = runner.cfg, runner.model, runner.train_dataloader.dataset
    device = torch.cuda.get_device_name() if get_device() == 'cuda' else get_device().upper()
    class_count = len(list_class_names(dataset))
    classes = f' in {class_count} classes' if class_count > 1 else ''
    if cfg.train_cfg.get('class_balanced'):
        classes += ', drawn equally often'
    is_flipped = getattr(model.data_preprocessor, 'flip', False) or any(
        part.get('type') == 'Flip' for part in iter_dicts(cfg.get('train_dataloader'))
    )
    parameter_counts = [
        f'{name} {sum(p.numel() for p in network.parameters()):,}'
        for name, network in model.named_children()
        if name in ('generator', 'discriminator', 'encoder')
    ]
    frozen_networks = [module for module in model.modules() if isinstance(module, FrozenNetwork)]
    rates = [
        f'{name.removesuffix(".lr")} {values[0]:.3g}'
        for name, values in runner.optim_wrapper.get_lr().items()
    ]
    hook_lines = [hook.describe() for hook in runner.hooks if isinstance(hook, TrainingHook)]
    return [
        f'Device: {runner.world_size} x {device}, {cfg.get("amp") or "float32"}',
        f'Data: {len(dataset):,} samples{classes}, batch size {runner.train_loop.batch_size}',
        *(dataset.describe() if isinstance(dataset, BatchDataset) else ()),
        f'Horizontal flips: {"on" if is_flipped else "off"}',
        f'Parameters: {", ".join(parameter_counts)}',
        *(f'Frozen network: {network.describe()}' for network in frozen_networks),
        f'Noise size: {model.noise_size}; learning rates: {", ".join(rates)}',
        *filter(None, hook_lines),
        *([graphed_step.describe()] if (graphed_step := runner.train_loop.graphed_step) else []),
        f'Work directory: {runner.work_dir}',
    ]
