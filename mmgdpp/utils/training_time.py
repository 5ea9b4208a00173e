"""The file in which a run records its training time."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from mmgdpp.utils.fileio import write_json
from mmgdpp.utils.stored_json import open_json

_FILE_NAME = 'training_time.json'
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class TrainingTime:
    """The contents of ``training_time.json``, which describe the latest checkpoint.

    Attributes:
        step: The number of completed steps.
        seconds: Their time, without start-up, validation, snapshots and checkpoints.
        is_finished: Whether ``step`` is the run's last one.
    """

    step: int
    seconds: float
    is_finished: bool

    @classmethod
    def read(cls, work_dir: Path) -> Self | None:
        """Return the record in ``work_dir``, or None if there is none."""
        if not (work_dir / _FILE_NAME).exists():
            return None
        with open_json(work_dir / _FILE_NAME) as contents:
            return cls(contents['step'], contents['seconds'], contents['is_finished'])

    def write(self, work_dir: Path) -> None:
        """Write the record to ``work_dir`` atomically."""
        write_json(work_dir / _FILE_NAME, {'format_version': _FORMAT_VERSION, **asdict(self)})
