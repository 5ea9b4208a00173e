"""``compare`` and its command, with real processes and the real runner."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import assert_equal_results, build_config
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmgdpp import plugin
from mmgdpp.apis.compare import compare, get_variant_directories
from mmgdpp.cli import main
from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint

RING = 'mmgdpp::gdpp/mlp-gdpp_ring.py'
SMALL_OPTIONS = {'train_dataloader.batch_size': 16, 'default_hooks.snapshot': None}
SMALL_FLAGS = ['--cfg-options', *(f'{key}={value}' for key, value in SMALL_OPTIONS.items())]

# Injects a fault before step 3, in the first attempt of a run only.
FAULT_HOOK = """
import multiprocessing, os, pathlib, signal, time
from mmagic.registry import HOOKS
from mmengine.hooks import Hook

@HOOKS.register_module(force=True)
class FaultHook(Hook):
    def __init__(self, fault):
        self.fault = fault

    def before_train_iter(self, runner, batch_idx, data_batch):
        marker = pathlib.Path(runner.work_dir, 'marker')
        if batch_idx != 2 or marker.exists():
            return
        marker.touch()
        if self.fault == 'kill':
            signal.raise_signal(signal.SIGKILL)
        elif self.fault == 'nan':
            next(runner.model.generator.parameters()).data.fill_(float('nan'))
        else:
            handler, received = signal.getsignal(signal.SIGTERM), []
            signal.signal(signal.SIGTERM, lambda *args: received.append(handler(*args)))
            os.kill(multiprocessing.parent_process().pid, signal.SIGINT)
            deadline = time.monotonic() + 60
            while not received and time.monotonic() < deadline:
                time.sleep(0.01)
"""


def load_ring(**options):
    return plugin.load_config(RING, SMALL_OPTIONS | options)


def read_rows(work_dir):
    with (work_dir / 'results.csv').open() as file:
        return list(csv.DictReader(file))


def get_modification_times(directory, pattern='*.pth'):
    return {path: path.stat().st_mtime_ns for path in directory.rglob(pattern)}


def run_with_faults(tmp_path, *faults):
    (tmp_path / 'fault_hook.py').write_text(FAULT_HOOK)
    flags = []
    for fault in faults:
        (tmp_path / f'{fault}.py').write_text(
            f"_base_ = '{RING}'\ncustom_imports = dict(imports=['mmgdpp.plugin', 'fault_hook'])\n"
            f"custom_hooks = [dict(type='FaultHook', fault='{fault}')]\n"
        )
        flags += ['--variant', fault, f'config={tmp_path / fault}.py']
    flags += ['--variant', 'plain', '--seeds', '1', '--max-iters', '6', '--jobs', '1']
    main(['compare', RING, '--work-dir', str(tmp_path / 'out'), *flags, *SMALL_FLAGS])


@pytest.fixture(scope='module')
def finished_dir(tmp_path_factory):
    work_dir = tmp_path_factory.mktemp('comparison')
    flags = ['--seeds', '1', '2', '--max-iters', '4', '--jobs', '2', '--work-dir', str(work_dir)]
    main(['compare', RING, *flags, *SMALL_FLAGS])
    return work_dir


@pytest.fixture
def work_dir(finished_dir, tmp_path):
    return shutil.copytree(finished_dir, tmp_path / 'moved')


def test_results_equal_those_of_train_and_test(finished_dir, tmp_path):
    rows = read_rows(finished_dir)
    assert [(row['variant'], row['seed'], row['status'], row['steps']) for row in rows] == [
        (variant, seed, 'finished', '4') for variant in ('No GDPP', 'GDPP') for seed in '12'
    ]
    assert all(float(row['wall_seconds']) > float(row['train_seconds']) > 0 for row in rows)
    rates = {f'optim_wrapper.{n}.optimizer.lr': 6e-4 for n in ('generator', 'discriminator')}
    cfg = load_ring(**{'default_hooks.gdpp': None, **rates})
    plugin.train(cfg, tmp_path, max_iters=4, seed=2)
    expected = plugin.evaluate(cfg, tmp_path / 'final.pth')
    assert {key: float(rows[1][key]) for key in expected} == pytest.approx(expected, nan_ok=True)
    assert_equal_results(finished_dir / 'No-GDPP/seed-2', tmp_path)
    for name in ('results.md', 'results.tex', 'report.html'):
        assert 'mixture/kl' in (finished_dir / name).read_text()
    assert 'default_hooks.gdpp.type' in (finished_dir / 'report.html').read_text()


def test_equal_time_comparison_uses_baseline_key(tmp_path, capsys):
    config_path, key = tmp_path / 'config.py', 'optim_wrapper.discriminator.optimizer.lr'
    config_path.write_text(f'_base_ = {RING!r}\nbaseline = {{{key!r}: 1e-5}}\n')
    flags = ['--seeds', '1', '--max-seconds', '0.1', '--work-dir', str(tmp_path / 'out')]
    main(['compare', str(config_path), *flags, *SMALL_FLAGS, 'train_cfg.max_iters=50'])
    verdict = capsys.readouterr().out
    assert re.search(f'{key} is [.\\d]+ against 1e-05', verdict)
    for row in read_rows(tmp_path / 'out'):
        path = tmp_path / 'out' / row['variant'].replace(' ', '-') / 'seed-1/final.pth'
        checkpoint = read_checkpoint(path)
        assert checkpoint['time_budget']['completed_max_seconds'] == 0.1
        assert int(row['steps']) == checkpoint['meta']['iter']
        assert (
            f'{checkpoint["time_budget"]["seconds"]:.1f} s ({int(row["steps"]):,} steps)' in verdict
        )


def test_scores_of_release_0_5_are_kept_until_new_ones_are_added(work_dir):
    path, times = work_dir / 'GDPP/seed-1/job.json', get_modification_times(work_dir)
    record = json.loads(path.read_text())
    del record['conditions']
    record['data_digests'] = {stage: record['data_digests'][stage] for stage in ('train', 'test')}
    record['metrics']['mixture/modes'] = -1
    path.write_text(json.dumps(record))
    assert compare({'GDPP': load_ring()}, work_dir, [1], 4).rows[0].values == [[-1]]
    (values,) = compare({'GDPP': load_ring()}, work_dir, [1, 3], 4).rows[0].values
    assert len(values) == 2 and min(values) >= 0
    assert times.items() < get_modification_times(work_dir).items()


def test_repeated_call_skips_finished_runs(work_dir):
    times, rows = get_modification_times(work_dir, 'console.log'), read_rows(work_dir)
    compare({'GDPP': load_ring()}, work_dir, [1, 2, 3], max_iters=4)
    assert len(times) == 4
    assert times.items() < get_modification_times(work_dir, 'console.log').items()
    assert read_rows(work_dir)[:2] == rows[2:] and read_rows(work_dir)[2]['seed'] == '3'


@pytest.mark.parametrize(
    'options, max_iters, message',
    [
        ({'default_hooks.gdpp.form': 'paper'}, 4, "gdpp.form is 'paper', but the run used None"),
        ({}, 2, 'max_iters is 2, but the run used 4'),
    ],
)
def test_changed_training_settings_are_rejected(work_dir, options, max_iters, message):
    times = get_modification_times(work_dir, '*.json')
    with pytest.raises(InputError, match=message):
        compare({'GDPP': load_ring(**options)}, work_dir, [3, 1], max_iters)
    assert get_modification_times(work_dir, '*.json') == times


def test_replaced_checkpoint_is_rejected(work_dir):
    shutil.copy(work_dir / 'No-GDPP/seed-1/final.pth', work_dir / 'GDPP/seed-1')
    with pytest.raises(InputError, match=r'final\.pth was replaced'):
        compare({'GDPP': load_ring()}, work_dir, [1], 4)


def test_changed_test_settings_skip_training(work_dir):
    times = get_modification_times(work_dir)
    metrics = [{'type': 'MixtureModes', 'prefix': 'other'}]
    compare({'GDPP': load_ring(**{'test_evaluator.metrics': metrics})}, work_dir, [1], 4)
    assert get_modification_times(work_dir) == times
    assert {'other/kl', 'mixture/kl'} & set(read_rows(work_dir)[0]) == {'other/kl'}


def test_larger_max_iters_resumes_training(work_dir, tmp_path):
    compare({'GDPP': load_ring()}, work_dir, [1], 6)
    plugin.train(load_ring(), tmp_path / 'direct', max_iters=6, seed=1)
    assert_equal_results(work_dir / 'GDPP/seed-1', tmp_path / 'direct')
    result = json.loads((work_dir / 'GDPP/seed-1/test_results/final.json').read_text())
    assert result['step'] == 6 == int(read_rows(work_dir)[0]['steps'])


def test_data_is_identified_by_content_and_never_written_to(tmp_path):
    data = tmp_path / 'photos'
    data.mkdir()
    for index in range(250):
        Image.new('RGB', (16, 16), (index, 9, 9)).save(data / f'{index:03}.png')
    variants = {'vae': build_config('vae', data, {'test_evaluator': None})}
    with pytest.raises(InputError, match='would write into the input'):
        compare(variants, data / 'out', [1], 2)
    compare(variants, tmp_path / 'out', [1], 2)
    times = get_modification_times(tmp_path / 'out')
    data = data.rename(tmp_path / 'moved')
    options = {'test_evaluator': None, 'train_dataloader.num_workers': 1}
    variants = {'vae': build_config('vae', f'{data}/', options)}
    compare(variants, tmp_path / 'out', [1], 2)
    assert get_modification_times(tmp_path / 'out') == times
    Image.new('RGB', (16, 16)).save(sorted(data.rglob('*.png'))[2])  # Between two of 64 probes.
    with pytest.raises(InputError, match='the data has changed'):
        compare(variants, tmp_path / 'out', [1], 2)


def test_diverged_and_failed_runs_are_isolated(tmp_path):
    with pytest.raises(SystemExit, match='1 of 3 runs failed'):
        run_with_faults(tmp_path, 'kill', 'nan')
    rows = read_rows(tmp_path / 'out')
    assert [row['status'] for row in rows] == ['failed', 'diverged', 'finished']
    assert [bool(row['mixture/modes']) for row in rows] == [False, False, True]
    assert 'exited with code -9' in (tmp_path / 'out/report.html').read_text()

    run_with_faults(tmp_path, 'kill', 'nan')
    statuses = [row['status'] for row in read_rows(tmp_path / 'out')]
    assert statuses == ['finished', 'diverged', 'finished']


def test_interrupted_comparison_saves_and_resumes(tmp_path):
    with pytest.raises(SystemExit, match='130'):
        run_with_faults(tmp_path, 'interrupt')
    assert [path.name for path in (tmp_path / 'out').rglob('*.pth')] == ['iter_3.pth']

    run_with_faults(tmp_path, 'interrupt')
    assert_equal_results(tmp_path / 'out/interrupt/seed-1', tmp_path / 'out/plain/seed-1')


@pytest.mark.parametrize(
    'flags, message',
    [
        ('--variant b default_hooks.gdpp.layer=missing', "Variant 'b'.*missing"),
        ('--variant b test_evaluator.metrics.0.type=Missing', "Variant 'b'.*Missing"),
        ('--variant b default_hooks.checkpoint=None', "Variant 'b'.*default_hooks.checkpoint"),
        ('--variant b width', "Variant 'b'.*KEY=VALUE"),
        ('--variant a', '--variant needs a different name'),
        ('--variant \x1b[0m', 'printable text'),
        ('--seeds 1 1', '--seeds must be'),
        ('--jobs 0', '--jobs must be'),
        ('--max-seconds nan', '--max-seconds must be a finite number > 0'),
        ('--max-seconds 1 --max-iters 2', '--max-iters and --max-seconds'),
    ],
)
def test_invalid_input_is_rejected_before_any_run(flags, message, tmp_path):
    command = ['compare', RING, '--work-dir', str(tmp_path), *SMALL_FLAGS, '--variant', 'a']
    with pytest.raises(SystemExit, match=message):
        main([*command, *flags.split()])
    assert not os.listdir(tmp_path)


def test_unrelated_results_file_is_not_overwritten(tmp_path):
    (tmp_path / 'results.csv').write_text('notes')
    with pytest.raises(InputError, match=r'holds results\.csv'):
        compare(load_ring(), tmp_path)
    assert (tmp_path / 'results.csv').read_text() == 'notes'


@given(st.lists(st.text('aA./\\ -~é', max_size=4) | st.text(max_size=300), unique=True))
def test_directory_names_are_distinct_single_components(names):
    names = {*names, '../..', 'report.html', '𝒜' * 300}
    parts = list(map(str, get_variant_directories(names, Path()).values()))
    assert len({part.casefold() for part in parts}) == len(parts) and 'report.html' not in parts
    for part in parts:
        assert Path(part).name == part and re.match(r'[^.]', part) and len(part.encode()) < 256
