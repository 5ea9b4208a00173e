"""The CUDA calls that capture a function's kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import torch

_Result = TypeVar('_Result')


def is_available() -> bool:
    """Return whether graphs can be captured on this machine."""
    return torch.cuda.is_available()


def has_spare_memory() -> bool:
    """Return whether as much device memory is free as the graphs and the model occupy."""
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info()[0] >= torch.cuda.memory_reserved()


@contextmanager
def use_side_stream() -> Iterator[None]:
    """Make a new stream current. The default stream cannot be captured.

    Eager steps run on it too, because autograd nodes keep the stream that created them.
    """
    stream, default_stream = torch.cuda.Stream(), torch.cuda.current_stream()
    stream.wait_stream(default_stream)
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        default_stream.wait_stream(stream)


class GraphPool:
    """Graphs that share their memory: replaying one overwrites the outputs of the others."""

    def __init__(self) -> None:
        self._handle = torch.cuda.graph_pool_handle()
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def capture(self, function: Callable[[], _Result]) -> tuple[_Result, Callable[[], None]]:
        """Capture ``function`` on the current stream, and run its kernels once.

        Returns:
            The function's result, and a function that recomputes that result in place.
        """
        device, stream = torch.cuda.current_device(), torch.cuda.current_stream()
        generator = torch.cuda.default_generators[device]
        generator_state = generator.clone_state()
        self._graphs.append(graph := torch.cuda.CUDAGraph())
        try:
            # Other threads, such as NCCL's watchdog, may call CUDA during the capture.
            with torch.cuda.graph(graph, self._handle, stream, capture_error_mode='thread_local'):
                result = function()
        except RuntimeError:
            # On torch 2.11, an invalidated capture leaves both of these in capture mode.
            generator.graphsafe_set_state(generator_state)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(device, self._handle)
            raise
        graph.replay()
        return result, graph.replay

    def release(self) -> None:
        """Destroy the graphs. ``destroy_process_group`` blocks while one holds NCCL collectives."""
        torch.cuda.synchronize()
        while self._graphs:
            self._graphs.pop().reset()
