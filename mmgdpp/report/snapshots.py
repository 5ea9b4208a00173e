"""Read ``samples/iter_N.json``, and decide whether its features support a coverage claim."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mmgdpp.utils.nested import get_nested, iter_dicts
from mmgdpp.utils.stored_json import open_json

# Datasets on which pixel distances separate the modes.
_PIXEL_DATASETS = ('Digits', 'GaussianMixture', 'MNISTImages', 'StackedMNIST')
_PIXEL_REASON = (
    'It was measured on pixels, which reward blur and say little about what a photograph shows.'
)
_MEASURES = ('coverage', 'coverage_real', 'precision', 'near_copies', 'near_copies_real')


@dataclass(frozen=True)
class Snapshot:
    """The measurements on fixed samples after one step.

    Attributes:
        path: The JSON file.
        step: The step.
        features: ``'coordinates'``, ``'pixels'`` or the name of a pretrained extractor.
        sample_count: The number of real samples, and of generated ones, that were compared.
        no_claim_reason: Why these features support no coverage claim, or None if they do.
        measures: Values by name. Without a claim, coverage and precision are omitted.
        missed_region_count: The number of k-means clusters that are less than half covered.
        real_spectrum: The real features' kernel eigenvalues. Empty if not measured.
        fake_spectrum: The same for the generated features.
        conditions: The records of ``Scores.conditions`` for ``metrics``.
    """

    path: Path
    step: int
    features: str
    sample_count: int
    no_claim_reason: str | None
    measures: dict[str, float]
    missed_region_count: int
    real_spectrum: list[float]
    fake_spectrum: list[float]
    conditions: list[dict]

    @property
    def metrics(self) -> dict[str, float]:
        """``measures`` by key. A key names the features and the count that it depends on."""
        prefix = f'snapshot-{self.features}-{self.sample_count}'
        return {
            f'{"snapshot" if name.startswith("near_copies") else prefix}/{name}': value
            for name, value in self.measures.items()
        }

    def read_image(self, suffix: str = '') -> bytes | None:
        """Return the PNG of the samples, of ``'_missed'`` or of ``'_nearest'``, if it exists."""
        path = self.path.with_name(f'{self.path.stem}{suffix}.png')
        return path.read_bytes() if path.exists() else None


def supports_pixel_metrics(config: Mapping) -> bool:
    """Return whether a config trains on digits or points, where pixel distances are meaningful."""
    datasets = iter_dicts(get_nested(config, 'train_dataloader.dataset'))
    return any(dataset.get('type') in _PIXEL_DATASETS for dataset in datasets)


def read_snapshots(work_dir: Path, config: Mapping) -> list[Snapshot]:
    """Return the snapshots of the run with this config, in ascending order of step."""
    allows_pixels = supports_pixel_metrics(config)
    snapshots = [_read_snapshot(p, allows_pixels) for p in work_dir.glob('samples/iter_*.json')]
    return sorted(snapshots, key=lambda snapshot: snapshot.step)


def _read_snapshot(path: Path, allows_pixels: bool) -> Snapshot:
    with open_json(path) as contents:
        step, features = int(contents['step']), contents['features']
        # Release 0.5.0 recommended `eval`, whose results a report does not read.
        reason = (contents.get('no_claim_reason') or '').replace('mmgdpp eval', 'mmgdpp test')
        if not reason and features == 'pixels' and not allows_pixels:
            reason = _PIXEL_REASON
        names = [name for name in _MEASURES if not reason or name.startswith('near_copies')]
        return Snapshot(
            path,
            step,
            features,
            contents['samples'],
            reason or None,
            {name: float(contents[name]) for name in names if contents.get(name) is not None},
            contents.get('missed_regions', 0),
            contents.get('real_spectrum', []),
            contents.get('fake_spectrum', []),
            contents.get('conditions', []),
        )
