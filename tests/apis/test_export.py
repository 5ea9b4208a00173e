import copy
import json
import shutil
import sys

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from generators import IMAGE_KINDS, build_model, get_stored_checkpoint
from helpers import (
    ROOT,
    find_mismatched_keys,
    get_error_message,
    read_files,
    run_command,
    run_subprocess,
    train_model,
)
from limits import limit_file_size
from mmagic.registry import MODELS
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from mmgdpp import plugin
from mmgdpp.errors import InputError
from mmgdpp.models.sampling import CHUNK_SIZE, Sampler
from mmgdpp.utils.file_signatures import has_signature
from mmgdpp.utils.seeding import use_stream_seed

BATCH_SIZES = (1, 5)


def build_case(model, kind, truncation=1.0):
    """Return graph inputs for each batch size, and the first five samples in [0, 255]."""
    expected = plugin.generate_samples(model, 5, truncation=truncation)
    with use_stream_seed(0, 'samples'):
        noise = torch.randn(CHUNK_SIZE, model.noise_size)[:5]
    if kind == 'stylegan2':  # The graph has the stored per-pixel noise.
        with torch.no_grad():
            images = model.generator(noise, randomize_noise=False)
        expected.samples = (127.5 * images.flip(1) + 127.5).clamp(0, 255)
    assert expected.samples.float().std(0).max() > 2
    inputs = [noise[:, : {'vae': 7, 'ldgan-cond': 8, 'negatives': 100}.get(kind)].clone()]
    if expected.labels is not None:
        inputs.append(expected.labels)
    return [[x[:size] for x in inputs] for size in BATCH_SIZES], expected.samples


def assert_no_installation_path(path):
    contents = path.read_bytes()  # A .pt2 archive is not compressed.
    assert b'noise_size' in contents
    assert sys.prefix.encode() not in contents and bytes(ROOT) not in contents


def assert_images_match(outputs, expected):
    for images, size in zip(outputs, BATCH_SIZES, strict=True):
        assert 0 <= images.min() <= images.max() <= 1
        torch.testing.assert_close(images, expected[:size] / 255, rtol=0, atol=1 / 255)


@pytest.mark.parametrize('kind', IMAGE_KINDS)
def test_onnx_runtime_matches_samples(kind, tmp_path):
    model = build_model(kind)
    description = plugin.export_generator(model, tmp_path / 'g.onnx')
    batches, expected = build_case(model, kind)
    session = onnxruntime.InferenceSession(tmp_path / 'g.onnx')
    feeds = [dict(zip(['noise', 'label'], [x.numpy() for x in b], strict=False)) for b in batches]
    outputs = [torch.from_numpy(session.run(['images'], feed)[0]) for feed in feeds]
    assert_images_match(outputs, expected)
    assert json.loads(session.get_modelmeta().custom_metadata_map['mmgdpp']) == description
    assert [path.name for path in tmp_path.iterdir()] == ['g.onnx']
    assert has_signature(tmp_path / 'g.onnx')
    assert_no_installation_path(tmp_path / 'g.onnx')
    for label in (-1, -3, 3) if 'label' in feeds[0] else ():
        with pytest.raises(InvalidArgument, match='out of data bounds'):
            session.run(None, feeds[0] | {'label': np.array([label])})


def test_programs_match_samples_without_mmgdpp(tmp_path):
    expected = {}
    for kind in [*IMAGE_KINDS, 'negatives']:
        model, truncation = build_model(kind), 0.7 if kind in ('vae', 'ldgan-pggan') else 1
        plugin.export_generator(model, tmp_path / f'{kind}.pt2', truncation)
        assert_no_installation_path(tmp_path / f'{kind}.pt2')
        batches, expected[kind] = build_case(model, kind, truncation)
        torch.save(batches, tmp_path / f'{kind}.inputs')
    run_subprocess(sys.executable, ROOT / 'tests/scripts/run_programs.py', tmp_path)
    for kind, images in expected.items():
        assert_images_match(torch.load(tmp_path / f'{kind}.outputs'), images)
    generator = torch.export.load(tmp_path / 'negatives.pt2').module()
    for label in (-1, 1, 3):
        with pytest.raises(IndexError):
            generator(torch.zeros(1, 100), torch.tensor([label]))


def test_points_are_not_rescaled(tmp_path):
    model = build_model('points')
    plugin.export_generator(model, tmp_path / 'g.pt2')
    assert has_signature(tmp_path / 'g.pt2')
    actual = torch.export.load(tmp_path / 'g.pt2').module()(Sampler(model).draw_inputs(3)[0])
    torch.testing.assert_close(actual, plugin.generate_samples(model, 3).samples)


def test_safetensors_file_rebuilds_averaged_generator(tmp_path, capsys):
    path = tmp_path / 'g.safetensors'
    for kind in ('dcgan', 'ldgan-cond'):  # The second export replaces the first.
        run_command('export', get_stored_checkpoint(kind), '--out', path)
    assert 'noise [N, 8] and label [N] to [N, 3, 16, 16]' in capsys.readouterr().out
    with safetensors.safe_open(path, 'pt') as file:
        description = json.loads(file.metadata()['mmgdpp'])
    generator = MODELS.build(description['generator']).eval()
    generator.load_state_dict(safetensors.torch.load_file(path))
    assert (description['channel_order'], description['class_names'][2]) == ('BGR', 'owls')
    ((_, (noise, labels)), expected) = build_case(build_model(kind), kind)
    images = generator(torch.cat([noise, torch.eye(3)[labels] * 8**0.5 / 2], 1))
    torch.testing.assert_close(127.5 * images.flip(1) + 127.5, expected.float(), rtol=0, atol=0.51)


def test_export_never_modifies_inputs_or_other_weights(conditional_checkpoint, photos, tmp_path):
    checkpoint = shutil.copy(conditional_checkpoint, tmp_path / 'checkpoint.pt2')
    safetensors.torch.save_file({'weight': torch.ones(1)}, tmp_path / 'other.safetensors')
    files = read_files(tmp_path) | read_files(photos)
    for path in (checkpoint, tmp_path / 'other.safetensors', tmp_path / 'a.pth', photos / 'g.pt2'):
        assert '--out' in get_error_message('export', checkpoint, '--out', path)
    assert read_files(tmp_path) | read_files(photos) == files


def test_unsupported_export_raises(tmp_path, monkeypatch):
    model = build_model('points')
    with pytest.raises(InputError, match='no `truncation`'):
        plugin.export_generator(model, tmp_path / 'g.safetensors', 0.5)
    model.generator.forward = lambda noise: torch.stack([row[:2] for row in noise])
    with pytest.raises(InputError, match='MLPGenerator cannot be exported'):
        plugin.export_generator(model, tmp_path / 'g.pt2')
    monkeypatch.setitem(sys.modules, 'onnxscript', None)
    with pytest.raises(InputError, match='export extra'):
        plugin.export_generator(model, tmp_path / 'g.onnx')
    assert not list(tmp_path.iterdir())


def test_model_in_training_is_exported_unchanged(photos, tmp_path):
    model = train_model('pggan', photos, tmp_path, max_iters=4).model  # Fading in 8x8 of 16x16.
    state = copy.deepcopy(model.state_dict())
    plugin.export_generator(model, tmp_path / 'g.pt2')
    assert not find_mismatched_keys(model.state_dict(), state)
    batches, expected = build_case(model.cpu(), 'pggan')
    generator = torch.export.load(tmp_path / 'g.pt2').module()
    assert_images_match([generator(*inputs) for inputs in batches], expected)


def test_failed_program_write_raises(tmp_path):
    with limit_file_size(2**10), pytest.raises(OSError, match=r'g\.pt2'):
        plugin.export_generator(build_model('points'), tmp_path / 'g.pt2')
    assert not list(tmp_path.iterdir())
