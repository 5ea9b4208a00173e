"""The result of comparing a config with the run that a checkpoint stores."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ResumePlan:
    """A checkpoint that a config may continue.

    Attributes:
        path: The checkpoint's file.
        checkpoint: Its contents.
        changed_values: The stored and the new value of each config key that differs.
        dataset_changes: A sentence for each change to the dataset.
    """

    path: Path
    checkpoint: dict
    changed_values: dict[str, list]
    dataset_changes: list[str]
