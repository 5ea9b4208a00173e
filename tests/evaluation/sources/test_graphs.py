import numpy as np
import pytest
import torch
from torch import nn

from mmgdpp import plugin
from mmgdpp.errors import InputError
from mmgdpp.evaluation.sources import GraphSource
from mmgdpp.models.sampling import Sampler, quantize_samples
from mmgdpp.utils.seeding import use_stream_seed


def draw_noise(*shape):
    with use_stream_seed(0, 'samples'):
        return torch.randn(256, *shape)


def test_exported_model_gives_labeled_samples(conditional_checkpoint, tmp_path):
    model = plugin.load_model(conditional_checkpoint)
    plugin.export_generator(model, tmp_path / 'generator.pt2')
    source, sampler = GraphSource(tmp_path / 'generator.pt2', 0), Sampler(model)
    source.set_length(300)
    indices = np.array([7, 299, 2])
    assert source.match_labels(['owls', 'dogs', 'cats'])[indices].tolist() == [1, 0, 0]
    labels = source.labels[:256]
    expected = quantize_samples(sampler.render(sampler.encoder(draw_noise(8), labels), labels))
    assert (source.read(indices)[::2].int() - expected[[7, 2]]).abs().max() <= 1


@pytest.mark.parametrize('suffix', ['.pt2', '.onnx'])
def test_any_graph_with_fixed_batch_size_runs(suffix, tmp_path):
    generator, path = nn.Sequential(nn.ConvTranspose2d(4, 3, 6), nn.Tanh()), tmp_path / f'g{suffix}'
    nn.init.normal_(generator[0].weight)
    inputs = (torch.zeros(7, 4, 1, 1),)
    if suffix == '.onnx':
        torch.onnx.export(generator, inputs, path, dynamo=False)
    else:
        torch.export.save(torch.export.export(generator, inputs), path)
    source = GraphSource(path, 0)
    source.value_range = source.infer_value_range()
    expected = (generator(draw_noise(4, 1, 1)) + 1) * 127.5
    assert (source.read(np.arange(256)) - expected).abs().max() < 0.501

    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=rf'Cannot run .*g\{suffix}'):
        GraphSource(path, 0)
