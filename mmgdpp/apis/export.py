"""Export a model's averaged generator for use without this package."""

import io
import json
import warnings
from importlib.util import find_spec
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.fx import GraphModule

from mmgdpp.apis.inference import check_model_output_path
from mmgdpp.compat.stylegan_ops import use_unfused_modulation
from mmgdpp.errors import InputError
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.file_signatures import SIGNATURE
from mmgdpp.utils.fileio import write_atomically
from mmgdpp.utils.local_paths import redact_paths
from mmgdpp.utils.outputs import check_output_file


class _StandaloneGenerator(nn.Module):
    """Map standard normal noise and real class indices to RGB images in [0, 1], or to points."""

    def __init__(self, sampler: Sampler) -> None:
        super().__init__()
        self.sampler, self.generator = sampler, sampler.generator

    def forward(self, noise: Tensor, label: Tensor | None = None) -> Tensor:
        if label is not None:  # ONNX counts a negative index from the end, but rejects this one.
            label = label.masked_fill(label < 0, len(self.sampler.class_names))
        layer_noise = self.sampler.get_stored_layer_noise()
        samples = self.sampler.render(self.sampler.encoder(noise, label), label, layer_noise)
        return (samples / 255 if samples.ndim == 4 else samples).contiguous()


def export_generator(
    model: nn.Module, out: str | Path, truncation: float = 1.0, overwrite: bool = False
) -> dict:
    """Write the averaged generator as ONNX, a ``torch.export`` program or safetensors.

    The first two map standard normal ``noise`` ``[N, Z]``, and for a conditional model an int64
    ``label`` ``[N]``, to RGB ``images`` ``[N, C, H, W]`` in [0, 1], or to ``points`` ``[N, D]``.

    Args:
        model: A model, as from ``load_model``.
        out: An ``.onnx``, ``.pt2`` or ``.safetensors`` file.
        truncation: From 0 to 1, as for ``sample``. It becomes part of the graph.
        overwrite: Let ``out`` replace a file that mmgdpp did not write.

    Returns:
        The description that the file stores as JSON under the key ``mmgdpp``.

    Raises:
        InputError: If an argument is invalid, ONNX's packages are missing, the generator cannot
            be traced, or ``out`` would destroy another file or add to the training data.
    """
    path = check_model_output_path(model, out)
    suffix = path.suffix.lower()
    if suffix not in ('.onnx', '.pt2', '.safetensors'):
        raise InputError(f'`out` must be an .onnx, .pt2 or .safetensors file, got {out}.')
    if suffix == '.onnx' and not find_spec('onnxscript'):
        raise InputError("ONNX export requires the export extra: pip install 'mmgdpp[export]'")
    if suffix == '.safetensors' and truncation != 1:
        raise InputError('A .safetensors file holds only weights, so it takes no `truncation`.')
    check_output_file(path, overwrite=overwrite)
    device = next(model.parameters()).device
    try:  # A graph records the device on which it was traced.
        sampler = Sampler(model.cpu(), truncation=truncation)
        sampler.draw_samples(1)  # Raises for a diverged generator.
        description = {
            'noise_size': sampler.encoder.noise_size,
            'sample_shape': list(sampler.shape),
            'class_names': sampler.class_names,
            'generated_classes': sampler.classes,
            'truncation': truncation,
        }
        if suffix == '.safetensors':
            description |= _describe_network(sampler)
        write = {'.onnx': _write_onnx, '.pt2': _write_program, '.safetensors': _write_weights}
        write[suffix](sampler, path, {SIGNATURE: json.dumps(description, default=repr)})
    finally:
        model.to(device)
    return description


def _trace_generator(sampler: Sampler) -> ExportedProgram:
    inputs = [torch.zeros(2, sampler.encoder.noise_size)]  # A batch size of 1 would be constant.
    if sampler.classes:
        inputs.append(torch.full((2,), sampler.classes[0]))
    try:
        with (
            torch.no_grad(),
            sampler.use_eval_mode(),
            use_unfused_modulation(sampler.generator),
            warnings.catch_warnings(),
        ):
            # Equalized and spectrally normalized layers assign their weight in each forward pass.
            warnings.filterwarnings('ignore', 'The tensor attribute')
            program = torch.export.export(
                _StandaloneGenerator(sampler).eval(),
                tuple(inputs),
                dynamic_shapes=[{0: Dim.DYNAMIC}] * len(inputs),
            )
    except Exception as error:  # Tracing runs the generator's code, which can raise anything.
        raise _build_export_error(sampler, error) from error
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, GraphModule) else ():
            node.meta.pop('stack_trace', None)  # It names the installation's files.
    return program


def _build_export_error(sampler: Sampler, error: Exception) -> InputError:
    return InputError(
        f'{type(sampler.generator).__name__} cannot be exported as a graph for any batch size '
        f'({type(error).__name__}). Set `out` to a .safetensors file to export its weights.'
    )


def _write_program(sampler: Sampler, path: Path, metadata: dict[str, str]) -> None:
    buffer = io.BytesIO()  # torch's writer aborts the process if a write to a file fails.
    torch.export.save(_trace_generator(sampler), buffer, extra_files=metadata)
    with write_atomically(path) as file:
        file.write(buffer.getbuffer())


def _write_onnx(sampler: Sampler, path: Path, metadata: dict[str, str]) -> None:
    output_name = 'images' if len(sampler.shape) == 3 else 'points'
    try:
        program = torch.onnx.export(
            _trace_generator(sampler), output_names=[output_name], verbose=False
        )
    except torch.onnx.OnnxExporterError as error:
        raise _build_export_error(sampler, error) from error
    assert program is not None
    graph = program.model.graph
    for node in graph.all_nodes():
        node.metadata_props.clear()  # Decomposing the operators records new stack traces.
    for value in (*graph.inputs, *graph.outputs):
        assert value.shape is not None
        value.shape = value.shape.copy()
        value.shape[0] = 'batch'
    program.model.metadata_props.update(metadata)
    with write_atomically(path) as file:
        file.write(program.model_proto.SerializeToString())


def _describe_network(sampler: Sampler) -> dict:
    """Return what is needed to rebuild the generator and to interpret its output."""
    model = sampler.model
    return {
        'generator': redact_paths(model._gen_cfg),
        'forward_kwargs': sampler.growth_kwargs,
        'channel_order': model.data_preprocessor.output_channel_order or 'BGR',
    }


def _write_weights(sampler: Sampler, path: Path, metadata: dict[str, str]) -> None:
    weights = {
        key: value.clone(memory_format=torch.contiguous_format)
        for key, value in sampler.generator.state_dict().items()
    }
    with write_atomically(path) as file:
        file.write(safetensors.torch.save(weights, metadata))
