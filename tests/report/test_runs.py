import shutil

import pytest
from helpers import train_model

from mmgdpp.errors import InputError
from mmgdpp.report.runs import read_groups, read_run
from mmgdpp.report.verdict import compare_groups
from mmgdpp.utils.fileio import write_json
from mmgdpp.utils.work_dir import write_run_info


def test_resumed_run_has_history_of_uninterrupted_run(photos, tmp_path, logging_options):
    train_model('vae', photos, tmp_path / 'direct', logging_options)
    train_model('vae', photos, tmp_path / 'resumed', logging_options, max_iters=8)
    train_model('vae', photos, tmp_path / 'resumed', logging_options, resume=True)
    expected, actual = (read_run(tmp_path / name, '') for name in ('direct', 'resumed'))
    assert actual.series['loss'] == expected.series['loss']
    assert [s.step for s in actual.snapshots] == [4, 8, 12]
    assert [s.path.read_text() for s in actual.snapshots] == [
        s.path.read_text() for s in expected.snapshots
    ]


def test_duplicate_seed_starts_new_group(write_run, tmp_path):
    work_dir = write_run('a', 'Digits', {})
    groups = read_groups([work_dir, shutil.copytree(work_dir, tmp_path / 'b'), work_dir / '../a'])
    assert [group.name for group in groups] == ['a', 'b']


@pytest.mark.parametrize(
    'name', ['run.json', 'job.json', 'samples/iter_10.json', 'comparison.json']
)
@pytest.mark.parametrize('contents', ['{"st', '{}', '[]'])
def test_corrupt_file_is_named(name, contents, write_run):
    work_dir = write_run('a', 'Digits', {})
    (work_dir / name).write_text(contents)
    with pytest.raises(InputError, match=f'{name} is corrupt'):
        read_groups([work_dir])


def test_scores_of_earlier_releases_take_conditions_from_their_configs(tmp_path):
    for size in (8, 32):
        config = {'test_dataloader': {'dataset': {'type': 'ImageFolder', 'size': size}}}
        write_json(tmp_path / f'{size}/run.json', {'config': config, 'seed': 1, 'max_iters': 9})
        result = {'step': 9, 'checkpoint': 'final.pth', 'metrics': {'d/fid': size}}
        write_json(tmp_path / f'{size}/test_results/final.json', result)
    comparison = compare_groups(read_groups([tmp_path / '8', tmp_path / '32']))
    assert [(row.label, row.direction, row.values) for row in comparison.rows[:2]] == [
        ('d/fid (size 8)', 'lower', [[8], []]),
        ('d/fid (size 32)', 'lower', [[], [32]]),
    ]


def test_runs_are_grouped_by_content_of_their_data(tmp_path):
    for seed, (root, digest) in enumerate([('photos', 'a'), ('/copy', 'a'), ('photos', 'b')]):
        config = {'train_dataloader': {'dataset': {'data_root': root}, 'num_workers': seed}}
        write_run_info(tmp_path / str(seed), config, seed, 9, digest)
    assert [group.name for group in read_groups(sorted(tmp_path.iterdir()))] == ['0, 1', '2']
