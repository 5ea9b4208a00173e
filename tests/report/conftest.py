import json

import pytest

from mmgdpp.report.runs import Run, RunGroup
from mmgdpp.report.stored_scores import complete_scores
from mmgdpp.utils.work_dir import write_run_info


def build_dataset_config(dataset_type):
    return {'train_dataloader': {'dataset': {'type': dataset_type}}}


def build_scores(keys, values, conditions):
    return complete_scores(dict(zip(keys, values, strict=True)), conditions, None)


@pytest.fixture(scope='session')
def build_group():
    """Build a group of finished runs from each metric's test values by seed."""

    def build(name, metrics, dataset_type='ImageFolder', conditions=()):
        runs = [
            Run(
                name,
                None,
                build_dataset_config(dataset_type),
                seed,
                max_iters=10,
                series={'time': {4: 1.0 + seed, 10: 0.5}},
                test_results={('final.pth', 10): build_scores(metrics, values, conditions)},
            )
            for seed, values in enumerate(zip(*metrics.values(), strict=True))
        ]
        return RunGroup(name, runs)

    return build


@pytest.fixture
def write_run(tmp_path):
    """Write a work directory with one snapshot for each dict of fields, ten steps apart."""

    def write(name, dataset_type, *snapshots):
        work_dir = tmp_path / name
        write_run_info(work_dir, build_dataset_config(dataset_type), 0, 10 * len(snapshots))
        (work_dir / 'samples').mkdir()
        for index, fields in enumerate(snapshots, 1):
            defaults = {'samples': 500, 'features': 'pixels', 'coverage': 0.61, 'precision': 1.0}
            contents = json.dumps(defaults | fields | {'step': 10 * index})
            (work_dir / f'samples/iter_{10 * index}.json').write_text(contents)
        return work_dir

    return write


@pytest.fixture(scope='session')
def logging_options():
    """Overrides that make a run of 12 steps write logs and snapshots."""
    backends = [{'type': 'VisBackend'}]
    return {
        'default_hooks.snapshot': {'_delete_': True, 'type': 'SnapshotHook', 'interval': 4},
        'default_hooks.logger.interval': 2,
        'visualizer': {'_delete_': True, 'type': 'Visualizer', 'vis_backends': backends},
    }
