"""Named random streams that can be entered at any position.

Each training step, data batch and chunk of samples seeds the global generators from its own
index. No generator state needs saving, and code that runs between two steps cannot affect them.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256

import numpy as np
import torch

CHUNK_SIZE = 256  # The number of samples at one position of the stream of samples.


@lru_cache
def _hash_stream(seed: int, stream: str) -> int:
    return int.from_bytes(sha256(f'{seed} {stream}'.encode()).digest()[:4])


def set_stream_seed(seed: int, stream: str, position: int = 0) -> None:
    """Seed Python, NumPy and torch for one position of a stream.

    Args:
        seed: The seed of the run.
        stream: The stream's name, which is hashed into the seed.
        position: The index within the stream.
    """
    # The generators keep 32 bits, so positions are added: their hashes would collide.
    value = (_hash_stream(seed, stream) + position) % 2**32
    random.seed(value)
    np.random.seed(value)
    torch.default_generator.manual_seed(value)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(value)
    elif torch.backends.mps.is_available():
        torch.mps.manual_seed(value)


@contextmanager
def use_stream_seed(seed: int, stream: str, position: int = 0) -> Iterator[None]:
    """Apply ``set_stream_seed`` within a block, and restore the generators' states afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices):
        set_stream_seed(seed, stream, position)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
