"""Distributed training and testing with two gloo processes."""

import json
import signal
import socket
import subprocess
import sys
import time

import pytest
import torch
from helpers import (
    MODEL_KINDS,
    ROOT,
    add_validation,
    build_config,
    build_environment,
    find_mismatched_keys,
    load_final_checkpoint,
    run_subprocess,
)
from scripts import ranks

from mmgdpp import plugin

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason='compares with a CPU process')


def find_free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return str(probe.getsockname()[1])


@pytest.fixture(scope='module')
def output_directory(photos, tmp_path_factory):
    directory = tmp_path_factory.mktemp('ranks')
    launch = [
        '-m',
        'torch.distributed.run',
        '--nproc-per-node',
        2,
        '--master-port',
        find_free_port(),
    ]
    run_subprocess(sys.executable, *launch, ranks.__file__, photos, directory)
    return directory


@pytest.fixture(scope='module')
def results(output_directory):
    return [torch.load(output_directory / f'rank{rank}.pt') for rank in range(2)]


@pytest.mark.parametrize('case', ranks.CASES)
def test_two_rank_gradients_match_single_process_with_double_batch(case, results, photos, tmp_path):
    expected = ranks.record_gradients(case, photos, tmp_path, 1)
    assert len(expected) >= 4
    for actual, reference in zip(results[0]['gradients', case], expected, strict=True):
        assert (actual - reference).norm() < 1e-3 * reference.norm()
    assert not find_mismatched_keys(results[0]['gradients', case], results[1]['gradients', case])


def test_ranks_follow_first_ranks_clock_with_max_seconds(results):
    assert results[0]['timed'][0] == 6
    assert not find_mismatched_keys(results[0]['timed'], results[1]['timed'])


def test_gradients_are_averaged_when_ranks_use_different_parameters(results):
    assert [result['rank_specific'] for result in results] == [[0.25, -0.25, 1]] * 2


def test_every_loss_form_uses_global_batch(results):
    for key, (loss, gradient) in ranks.compute_loss_gradients().items():
        torch.testing.assert_close(results[1]['losses'][key][0], loss)
        torch.testing.assert_close(torch.cat([r['losses'][key][1] for r in results]), gradient)


@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_ranks_draw_different_noise_and_hold_equal_state(kind, results):
    assert find_mismatched_keys(results[0]['noise', kind], results[1]['noise', kind])
    assert not find_mismatched_keys(results[0]['state', kind], results[1]['state', kind])


def test_sharded_images_are_clustered_together(results):
    for result in results:
        torch.testing.assert_close(result['clusters'], ranks.fit_clusters(), atol=1e-4, rtol=0)


def test_projected_state_and_class_kernel_match_across_ranks(results):
    assert results[0]['projected'][1]['class_average'].any()
    assert not find_mismatched_keys(results[0]['projected'], results[1]['projected'])


@pytest.mark.parametrize('kind', [*MODEL_KINDS, 'projected'])
def test_two_ranks_resume_bit_identically(kind, output_directory):
    assert (
        load_final_checkpoint(output_directory / f'uninterrupted-{kind}')['meta']['samples_seen']
        == 12 * 16
    )
    assert not find_mismatched_keys(
        load_final_checkpoint(output_directory / f'uninterrupted-{kind}'),
        load_final_checkpoint(output_directory / f'resumed-{kind}'),
    )


def test_metrics_agree_with_one_process(results, output_directory, photos):
    single_process_metrics = plugin.evaluate(
        ranks.build_metrics_config(photos), output_directory / 'uninterrupted-dcgan' / 'final.pth'
    )
    assert len(single_process_metrics) == 7
    assert [r['metrics'] for r in results] == [pytest.approx(single_process_metrics, rel=1e-9)] * 2


@pytest.fixture
def config_file(photos, tmp_path):
    options = {
        'default_hooks.checkpoint.interval': 2,
        'default_hooks.gdpp': {'type': 'GDPPHook', 'features': 'discriminator'},
    }
    metric = {'type': 'FeatureMetrics', 'fake_nums': 16, 'measures': ['coverage']}
    add_validation(build_config('ldgan', photos, options), metric, interval=6).dump(
        tmp_path / 'c.py'
    )
    return tmp_path / 'c.py'


def start_process(command, **env):
    return subprocess.Popen(
        list(map(str, command)), env=build_environment(**env), stderr=subprocess.PIPE, text=True
    )


def wait_for_processes(processes):
    try:
        errors = [process.communicate(timeout=180)[1] for process in processes]
        return [process.returncode for process in processes], '\n'.join(errors)
    finally:
        for process in processes:
            process.kill()


def test_launch_scripts_train_on_two_nodes_and_test(config_file, tmp_path):
    command = [ROOT / 'tools/dist_train.sh', config_file, 1, '--work-dir', tmp_path / 'run']
    shared = {'NNODES': '2', 'PORT': find_free_port()}
    codes, errors = wait_for_processes(
        [start_process(command, NODE_RANK=str(node), **shared) for node in range(2)]
    )
    assert codes == [0, 0], errors
    assert load_final_checkpoint(tmp_path / 'run')['meta']['samples_seen'] == 12 * 16
    checkpoint, scores = tmp_path / 'run/final.pth', tmp_path / 'scores.json'
    run_subprocess(
        ROOT / 'tools/dist_test.sh',
        config_file,
        checkpoint,
        2,
        '--out',
        scores,
        PORT=find_free_port(),
    )
    assert 0 <= json.loads(scores.read_text())['pixels-16/coverage'] <= 1


SRUN = """#!/usr/bin/env bash
while [[ $1 == --* ]]; do shift; done
exec "$@"
"""


@pytest.mark.parametrize('number', [signal.SIGKILL, signal.SIGTERM])
def test_signal_to_one_slurm_rank_stops_both(number, config_file, tmp_path):
    """No launcher supervises these ranks: the fake srun only starts each one."""
    for name, text in (('srun', SRUN), ('scontrol', '#!/bin/sh\necho 127.0.0.1\n')):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    directory = tmp_path / 'run'
    command = [
        ROOT / 'tools/slurm_train.sh',
        'queue',
        'job',
        config_file,
        directory,
        '--max-iters',
        10**6,
    ]
    job = {
        'PATH': f'{tmp_path}:{build_environment()["PATH"]}',
        'SLURM_NTASKS': '2',
        'SLURM_NODELIST': 'localhost',
        'MASTER_PORT': find_free_port(),
    }
    tasks = [start_process(command, SLURM_PROCID=rank, SLURM_LOCALID=rank, **job) for rank in '01']
    deadline = time.monotonic() + 120
    while (
        not list(directory.glob('*.pth'))
        and tasks[0].poll() is None
        and time.monotonic() < deadline
    ):
        time.sleep(0.1)
    tasks[1].send_signal(number)
    codes, errors = wait_for_processes(tasks)
    assert list(directory.glob('*.pth')), errors
    assert codes == ([143, 143] if number == signal.SIGTERM else [1, -9]), errors
