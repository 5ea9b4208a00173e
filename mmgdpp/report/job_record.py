"""The files in which ``compare`` records its variants and the state of each run."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from mmgdpp.utils.fileio import write_json
from mmgdpp.utils.stored_json import open_json

MANIFEST_NAME = 'comparison.json'
_RECORD_NAME = 'job.json'
_FORMAT_VERSION = 1

Status = Literal['unfinished', 'finished', 'diverged', 'failed']


@dataclass
class JobRecord:
    """The contents of a run's ``job.json``.

    Attributes:
        config: The resolved config, before the seed and ``max_iters`` are applied.
        seed: The training seed.
        max_iters: The step at which training stops, if not the config's.
        data_digests: For the stages ``train`` and ``test``, a digest of all data under
            ``<stage>_content``, and of 64 samples, as in release 0.5.0, under the stage's name.
        status: ``'finished'`` once the run is both trained and tested.
        error: The message of a diverged or failed run.
        train_seconds: The wall time of training, summed over all attempts.
        checkpoint_digest: The SHA-256 of ``final.pth``, or None until training has finished.
        metrics: The test metric values of that checkpoint.
        conditions: Their ``Scores.conditions``. None in a record of release 0.5.0.
    """

    config: dict
    seed: int
    max_iters: int | None
    data_digests: dict[str, str]
    status: Status = 'unfinished'
    error: str = ''
    train_seconds: float = 0.0
    checkpoint_digest: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    conditions: list[dict] | None = None

    @property
    def step_count(self) -> int:
        """The length of the finished run."""
        return self.max_iters or self.config['train_cfg']['max_iters']

    @classmethod
    def read(cls, work_dir: Path) -> Self | None:
        """Return the record in ``work_dir``, or None if there is none."""
        if not (work_dir / _RECORD_NAME).exists():
            return None
        with open_json(work_dir / _RECORD_NAME) as contents:
            values: dict = {'conditions': None, **contents}
            return cls(**{key: values[key] for key in cls.__dataclass_fields__})

    def write(self, work_dir: Path) -> None:
        """Write the record to ``work_dir`` atomically."""
        write_json(work_dir / _RECORD_NAME, {'format_version': _FORMAT_VERSION, **asdict(self)})


def write_manifest(work_dir: Path, runs: Iterable[tuple[str, Path]]) -> None:
    """Write each run's variant name and its directory, relative to ``work_dir``."""
    entries = [
        {'variant': name, 'work_dir': os.path.relpath(path.resolve(), work_dir.resolve())}
        for name, path in runs
    ]
    write_json(work_dir / MANIFEST_NAME, {'format_version': _FORMAT_VERSION, 'runs': entries})


def read_manifest(work_dir: Path) -> dict[str, list[Path]]:
    """Return the run directories of each variant of the comparison in ``work_dir``."""
    directories: dict[str, list[Path]] = {}
    with open_json(work_dir / MANIFEST_NAME) as contents:
        for entry in contents['runs']:
            directories.setdefault(entry['variant'], []).append(work_dir / entry['work_dir'])
    return directories
