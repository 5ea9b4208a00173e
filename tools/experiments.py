"""The types and overrides with which the published tables are defined."""

from dataclasses import dataclass, field
from typing import Any

Options = dict[str, Any]  # Config overrides by dotted key.


@dataclass(frozen=True)
class Experiment:
    """One row of a table.

    Attributes:
        config: A packaged config, or one of MMagic's with the prefix ``mmagic::``.
        options: Overrides, as for ``--cfg-options``.
        data: The dataset's directory under ``--data``, or None if it reads no files.
        is_baseline: Whether to remove GDPP, and apply the config's ``baseline`` overrides.
        test_data: The directory that the test reads, if it is not ``data``.
    """

    config: str
    options: Options = field(default_factory=dict)
    data: str | None = None
    is_baseline: bool = False
    test_data: str | None = None


@dataclass(frozen=True)
class Table:
    """One published table.

    Attributes:
        experiments: The rows by name.
        columns: The metric key and the format specification of each column, by title.
        seeds: The training seeds.
        max_seconds: The training time of every run, or None for each config's number of steps.
        start: A run that is trained first, with seed 0. Every row fine-tunes its final weights.
    """

    experiments: dict[str, Experiment]
    columns: dict[str, tuple[str, str]]
    seeds: tuple[int, ...] = (1, 2, 3)
    max_seconds: float | None = None
    start: Experiment | None = None


NO_GDPP: Options = {'default_hooks.gdpp': None}


def override_length(step_count: int, validation_count: int = 1) -> Options:
    """Set the run's length, and fit the validation and snapshot intervals to it."""
    return {
        'train_cfg.max_iters': step_count,
        'train_cfg.val_interval': step_count // validation_count,
        'default_hooks.snapshot.interval': step_count // max(2, validation_count),
    }
