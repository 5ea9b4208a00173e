"""The CUDA calls that capture a function's kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

_Result = TypeVar('_Result')


def is_available() -> bool:
    """Return whether graphs can be captured on this machine."""
    return torch.cuda.is_available()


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


def capture_graph(function: Callable[[], _Result]) -> tuple[_Result, Callable[[], None]]:
    """Capture ``function`` on the current stream, and run its kernels once.

    Each graph has its own memory pool, so one graph's outputs stay valid as another's inputs.

    Returns:
        The function's result, and a function that recomputes that result in place.
    """
    graph = torch.cuda.CUDAGraph()
    # Other threads, such as NCCL's watchdog, may call CUDA during the capture.
    with torch.cuda.graph(
        graph, stream=torch.cuda.current_stream(), capture_error_mode='thread_local'
    ):
        result = function()
    graph.replay()
    return result, graph.replay
