import os
import signal
import time
from functools import partial

import pytest
import torch

from mmgdpp.apis import processes
from mmgdpp.apis.processes import TaskError, call_in_fresh_process, run_in_fresh_processes


def test_task_failures_are_isolated():
    tasks = [partial(signal.raise_signal, signal.SIGKILL), partial(int, 'x'), os.getpid, os.getpid]
    results = dict(run_in_fresh_processes(tasks, jobs=2))
    assert isinstance(results[0], TaskError) and 'code -9' in str(results[0])
    assert isinstance(results[1], TaskError) and str(results[1]).startswith('ValueError: invalid')
    assert len({results[2], results[3], os.getpid()}) == 3


def test_task_gets_thread_count_and_current_environment(monkeypatch):
    assert call_in_fresh_process(torch.get_num_threads, threads=3) == 3
    monkeypatch.setenv('MMGDPP_TEST_VALUE', 'set late')
    assert call_in_fresh_process(partial(os.getenv, 'MMGDPP_TEST_VALUE')) == 'set late'


def test_concurrent_tasks_are_spread_over_visible_gpus(monkeypatch):
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '5,2')
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: 2)
    assert processes.list_visible_gpus() == ['5', '2']
    results = dict(run_in_fresh_processes([partial(os.getenv, 'CUDA_VISIBLE_DEVICES')] * 4, jobs=4))
    assert results == {0: '5', 1: '2', 2: '5', 3: '2'}


def test_close_terminates_running_tasks():
    results = run_in_fresh_processes([partial(time.sleep, 600), os.getpid], jobs=2)
    assert next(results)[0] == 1
    assert processes.multiprocessing.active_children()
    results.close()
    assert not processes.multiprocessing.active_children()


@pytest.mark.gpu
def test_task_initializes_cuda():
    assert call_in_fresh_process(torch.cuda.current_device) == 0
