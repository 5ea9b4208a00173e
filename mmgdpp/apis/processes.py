"""Run each task in a new process, so that no task inherits another's state or crash."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeVar

import torch

from mmgdpp.errors import DivergedError, InputError

T = TypeVar('T')

# The fork server imports these once. A run would otherwise import each on first use.
_PRELOADED_MODULES = [
    'mmgdpp.plugin',
    'mmgdpp.apis.compare_jobs',
    'mmagic.visualization',
    'sklearn.cluster',
    'torch.utils.tensorboard',
]


class TaskError(RuntimeError):
    """A task raised an unexpected exception, or its process ended without a result."""


def run_in_fresh_processes(
    tasks: Sequence[Callable[[], T]], jobs: int = 1, threads: int = 1
) -> Generator[tuple[int, T | Exception], None, None]:
    """Run picklable functions, each in its own process.

    Each process sees one GPU, the one with the fewest running tasks. Closing the iterator, or an
    exception such as ``KeyboardInterrupt``, sends SIGTERM to the running tasks and waits for them.

    Args:
        tasks: The functions, which start in this order.
        jobs: The maximum number of concurrent processes.
        threads: The number of CPU threads of each process.

    Yields:
        A finished task's index, and its result or its ``InputError``, ``DivergedError`` or
        ``TaskError``.
    """
    # MMEngine queries the GPU on import. Through CUDA, that query would break CUDA in every fork.
    os.environ['PYTORCH_NVML_BASED_CUDA_CHECK'] = '1'
    context = multiprocessing.get_context('forkserver')
    context.set_forkserver_preload(_PRELOADED_MODULES)
    queue, gpus = deque(enumerate(tasks)), list_visible_gpus()
    running: dict[Connection, tuple[int, BaseProcess, str | None]] = {}
    try:
        while queue or running:
            while queue and len(running) < jobs:
                index, task = queue.popleft()
                busy_gpus = [gpu for _, _, gpu in running.values()]
                gpu = min(gpus, key=busy_gpus.count, default=None)
                environment = dict(os.environ) | ({'CUDA_VISIBLE_DEVICES': gpu} if gpu else {})
                receiver, sender = context.Pipe(duplex=False)
                child = context.Process(target=_run_task, args=(task, sender, threads, environment))
                with sender:
                    child.start()
                running[receiver] = index, child, gpu
            # A killed task's data workers keep its pipe open, so poll the exit codes too.
            wait(list(running), timeout=1)
            for receiver, (index, process, _) in list(running.items()):
                if receiver.poll() or process.exitcode is not None:
                    result = _receive_result(receiver, process)
                    del running[receiver]
                    yield index, result
    finally:
        _stop_processes([process for _, process, _ in running.values()])


def call_in_fresh_process(task: Callable[[], T], threads: int = 1) -> T:
    """Return the result of one task of ``run_in_fresh_processes``, or raise its exception."""
    ((_, result),) = run_in_fresh_processes([task], 1, threads)
    if isinstance(result, Exception):
        raise result
    return result


def list_visible_gpus() -> list[str]:
    """Return the ``CUDA_VISIBLE_DEVICES`` entry of each GPU that this process can use."""
    count, visible = torch.cuda.device_count(), os.environ.get('CUDA_VISIBLE_DEVICES')
    return visible.split(',')[:count] if visible else list(map(str, range(count)))


def _receive_result(receiver: Connection, process: BaseProcess) -> T | Exception:
    with receiver:
        try:
            results = [receiver.recv()] if receiver.poll() else []
        except EOFError:
            results = []
    process.join()
    return results[0] if results else TaskError(f'The process exited with code {process.exitcode}.')


def _stop_processes(processes: Sequence[BaseProcess]) -> None:
    """Let each process save its state and exit. A second interrupt kills them."""
    try:
        for process in processes:
            process.terminate()
        for process in processes:
            process.join()
    finally:
        for process in processes:
            process.kill()


def _run_task(
    task: Callable[[], object], sender: Connection, threads: int, environment: dict[str, str]
) -> None:
    gc.freeze()  # Scanning the inherited objects would copy their memory pages.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent turns it into SIGTERM.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    threading.Thread(target=_terminate_with_parent, daemon=True).start()
    os.environ.clear()  # The fork server has the environment of the time when it started.
    os.environ.update(environment)
    torch.set_num_threads(threads)
    multiprocessing.set_start_method('fork', force=True)  # For the task's data workers.
    try:
        result = task()
    except (InputError, DivergedError) as error:
        result = error
    except Exception as error:
        traceback.print_exc()
        result = TaskError(f'{type(error).__name__}: {error}')
    sender.send(result)


def _terminate_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
