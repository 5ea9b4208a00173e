"""Detect how the current process was launched."""

import copy
import os

from mmengine import Config

_RANK_VARIABLES = ('RANK', 'SLURM_PROCID', 'OMPI_COMM_WORLD_RANK')


def copy_config_with_launcher(cfg: Config, launcher: str | None) -> Config:
    """Return a copy of ``cfg`` with ``launcher`` set. None detects torchrun."""
    cfg = copy.deepcopy(cfg)
    cfg.launcher = launcher or ('pytorch' if 'TORCHELASTIC_RUN_ID' in os.environ else 'none')
    return cfg


def is_first_process(cfg: Config) -> bool:
    """Return whether this process will be rank 0, before the process group exists."""
    return cfg.launcher == 'none' or all(os.getenv(name, '0') == '0' for name in _RANK_VARIABLES)
