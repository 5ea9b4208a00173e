"""The types and overrides with which the published tables are defined."""

from dataclasses import dataclass, field
from typing import Any

Options = dict[str, Any]  # Config overrides by dotted key.


@dataclass(frozen=True)
class Experiment:
    """One row of a table.

    Attributes:
        config: A packaged config.
        options: Overrides, as for ``--cfg-options``.
        data: The dataset's directory under ``--data``, or None if it reads no files.
        same_as: Another table and its row with these settings, whose runs this row shares.
    """

    config: str
    options: Options = field(default_factory=dict)
    data: str | None = None
    same_as: tuple[str, str] | None = None


@dataclass(frozen=True)
class Table:
    """One published table.

    Attributes:
        experiments: The rows by name.
        columns: The metric key and the format specification of each column, by title.
        seeds: The training seeds.
        swept_setting: The plot's x axis. Each row's name then ends in a value of that setting.
    """

    experiments: dict[str, Experiment]
    columns: dict[str, tuple[str, str]]
    seeds: tuple[int, ...] = (1, 2, 3)
    swept_setting: str | None = None


NO_GDPP: Options = {'default_hooks.gdpp': None}


def override_length(step_count: int, validation_count: int = 1) -> Options:
    """Set the run's length, and fit the validation and snapshot intervals to it."""
    return {
        'train_cfg': {'max_iters': step_count, 'val_interval': step_count // validation_count},
        'default_hooks.snapshot.interval': step_count // max(2, validation_count),
    }
