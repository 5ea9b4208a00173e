"""Extract the features of a dataset, with a disk cache keyed by the images and the extractor."""

import hashlib

import numpy as np
from torch import Tensor

from mmgdpp.datasets.base import AnyDataset, fetch_batch
from mmgdpp.evaluation.chunks import list_rank_chunks, map_chunks
from mmgdpp.evaluation.extractors import Extractor
from mmgdpp.evaluation.prefetch import iter_sample_batches
from mmgdpp.utils.device import get_device
from mmgdpp.utils.disk_cache import load_or_compute
from mmgdpp.utils.seeding import CHUNK_SIZE

_MAX_CHUNK_BYTES = 2**26
_GPU_CHUNK_SIZE = 8 * CHUNK_SIZE  # The host waits for the device once for each chunk.


def extract_dataset_features(
    extractor: Extractor,
    dataset: AnyDataset,
    indices: np.ndarray,
    description: str = 'Real',
    is_cached: bool = True,
) -> Tensor:
    """Return the features of a dataset's samples, from the cache where it has them.

    Each chunk has its own file, so ranks need no coordination and an interrupted extraction
    continues where it stopped.

    Args:
        extractor: The extractor. One without weights is not cached, because its fingerprint
            would not reflect a change in its code.
        dataset: The dataset.
        indices: At least one index.
        description: The label of the progress bar.
        is_cached: False for samples that are unlikely to be seen again.

    Returns:
        CPU tensor of shape ``[len(indices), D]``.
    """
    sample_bytes = fetch_batch(dataset, indices[:1]).samples.nbytes
    chunk_size = _GPU_CHUNK_SIZE if get_device() == 'cuda' else CHUNK_SIZE
    chunk_size = max(1, min(chunk_size, _MAX_CHUNK_BYTES // sample_bytes))
    chunks = list_rank_chunks(len(indices), chunk_size)
    batches = iter_sample_batches(dataset, [indices[start:stop] for start, stop in chunks])

    def extract_chunk(start: int, stop: int) -> Tensor:
        samples = next(batches)
        if not (is_cached and extractor.state_dict()):
            return extractor.extract_features(samples)
        digest = hashlib.sha256(extractor.fingerprint + str(list(samples.shape)).encode())
        digest.update(samples.contiguous().numpy().data)
        return load_or_compute(
            'features', digest.hexdigest(), lambda: extractor.extract_features(samples)
        )

    return map_chunks(extract_chunk, len(indices), description, chunk_size)
