"""The samples of a generator that was exported as a ``.pt2`` or ``.onnx`` graph."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mmgdpp.errors import InputError
from mmgdpp.evaluation.sources.base import GeneratorSource
from mmgdpp.utils.device import get_device
from mmgdpp.utils.file_signatures import SIGNATURE
from mmgdpp.utils.seeding import CHUNK_SIZE, use_stream_seed

_MAX_BATCH_ELEMENTS = 2**22
_RANGE_SAMPLE_COUNT = 4 * CHUNK_SIZE


@dataclass(frozen=True)
class _Graph:
    """A loaded graph. The first of ``noise_shape`` is 0 if it accepts any batch size."""

    run: Callable[[list[Tensor]], np.ndarray]
    noise_shape: list[int]
    input_count: int
    metadata: str | None


class GraphSource(GeneratorSource):
    """A graph that maps standard normal noise to images or points.

    If ``mmgdpp export`` wrote it, its classes and its value range are known. Any other graph must
    have the noise as its only input, and its value range is inferred from 1,024 samples.

    Args:
        path: A ``.pt2`` or ``.onnx`` file.
        seed: The seed of the noise.

    Raises:
        InputError: If the graph cannot be loaded or run.
    """

    def __init__(self, path: Path, seed: int) -> None:
        self.root, self._seed = path, seed
        with self._report_errors():
            self._graph = (_load_onnx if path.suffix.lower() == '.onnx' else _load_program)(path)
            description = json.loads(self._graph.metadata or '{}')
        self.generated_classes = description.get('generated_classes', ())
        names = description.get('class_names', [])
        # A model without class names is exported with its indices in their place.
        self.classes = [] if names == list(map(str, range(len(names)))) else names
        if self._graph.input_count != 1 + bool(self.generated_classes):
            raise InputError(
                f'{path} has {self._graph.input_count} inputs, but only noise can be supplied. '
                'Save its samples with np.savez(path, images=..., labels=...), and pass that file.'
            )
        fixed_batch_size = self._graph.noise_shape[0]
        first = self._run_graph(self._draw_inputs(0), fixed_batch_size or 2, 1)
        batch_size = max(2, min(CHUNK_SIZE, _MAX_BATCH_ELEMENTS // first[0].size))
        self._batch_size = fixed_batch_size or batch_size
        super().__init__(path, (_RANGE_SAMPLE_COUNT, *first.shape[1:]), first.dtype)

    def draw_chunk(self, chunk_index: int) -> np.ndarray:
        count = min(CHUNK_SIZE, len(self) - chunk_index * CHUNK_SIZE)
        return self._run_graph(self._draw_inputs(chunk_index), self._batch_size, count)

    def draw_labels(self, count: int) -> Tensor | None:
        if not self.generated_classes:
            return None
        return torch.tensor(self.generated_classes)[
            torch.arange(count) % len(self.generated_classes)
        ]

    def _draw_inputs(self, chunk_index: int) -> list[Tensor]:
        with use_stream_seed(self._seed, 'samples', chunk_index):
            noise = torch.randn(CHUNK_SIZE, *self._graph.noise_shape[1:])
        labels = self.draw_labels((chunk_index + 1) * CHUNK_SIZE)
        return [noise] if labels is None else [noise, labels[-CHUNK_SIZE:]]

    def _run_graph(self, inputs: list[Tensor], batch_size: int, count: int) -> np.ndarray:
        """Return the first ``count`` outputs. The last batch is filled by repeating inputs."""
        batches = torch.arange(math.ceil(count / batch_size) * batch_size).view(-1, batch_size)
        with self._report_errors(), use_stream_seed(self._seed, 'graph'):
            outputs = [self._graph.run([x[rows % CHUNK_SIZE] for x in inputs]) for rows in batches]
        samples = np.concatenate(outputs)[:count]
        if self._graph.metadata and samples.ndim == 4 and np.isfinite(samples).all():
            return (255 * samples).round().astype(np.uint8)
        return samples

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # Each runtime has its own exception types.
            cause = ' '.join(str(error).split())[:200]
            raise InputError(
                f'Cannot run {self.root} as a generator ({type(error).__name__}: {cause}). Export '
                'it again, or save its samples as a .npy array and pass that file.'
            ) from error


def _load_program(path: Path) -> _Graph:
    from torch.export.passes import move_to_device_pass

    extra_files, device = {SIGNATURE: ''}, get_device()
    with path.open('rb') as file:
        program = move_to_device_pass(torch.export.load(file, extra_files=extra_files), device)
    input_names = program.graph_signature.user_inputs
    noise = next(node for node in program.graph.nodes if node.name == input_names[0]).meta['val']
    module = program.module()

    @torch.no_grad()
    def run_program(inputs: list[Tensor]) -> np.ndarray:
        outputs = module(inputs[0].to(device, noise.dtype), *(x.to(device) for x in inputs[1:]))
        samples = (outputs if isinstance(outputs, Tensor) else outputs[0]).cpu()
        return (samples.float() if samples.is_floating_point() else samples).numpy()

    shape = [side if isinstance(side, int) else 0 for side in noise.shape]
    return _Graph(run_program, shape, len(input_names), extra_files[SIGNATURE])


def _load_onnx(path: Path) -> _Graph:
    try:
        import onnxruntime
    except ImportError:
        raise InputError(f'Running {path} requires ONNX Runtime: pip install onnxruntime') from None

    providers = {'CUDAExecutionProvider', 'CPUExecutionProvider'}
    available = [name for name in onnxruntime.get_available_providers() if name in providers]
    session = onnxruntime.InferenceSession(path, providers=available)
    names = [value.name for value in session.get_inputs()]

    def run_session(inputs: list[Tensor]) -> np.ndarray:
        return session.run(None, {name: x.numpy() for name, x in zip(names, inputs, strict=True)})[
            0
        ]

    shape = [side if isinstance(side, int) else 0 for side in session.get_inputs()[0].shape]
    metadata = session.get_modelmeta().custom_metadata_map.get(SIGNATURE)
    return _Graph(run_session, shape, len(names), metadata)
