import numpy as np
import pytest
import timm
import torch
from mmagic.registry import METRICS
from PIL import Image
from replay import (
    ALL_DIGITS,
    TINY_TIMM_MODEL,
    build_replay_model,
    disable_downloads,
    evaluate_metric,
    write_tiny_timm_weights,
)
from torch import nn

from mmgdpp.core.timm_loader import load_timm_model
from mmgdpp.datasets import Digits
from mmgdpp.errors import InputError
from mmgdpp.evaluation.extractors import DINOV2_MODELS, ExtractorSpec


def test_timm_weights_load_lazily_and_from_file(tmp_path, monkeypatch):
    disable_downloads(monkeypatch)
    cfg = {'type': 'FeatureMetrics', 'features': TINY_TIMM_MODEL, 'measures': ['fid', 'is']}
    cfg['fake_nums'] = 8
    model = build_replay_model(ALL_DIGITS)
    METRICS.build(cfg)
    with pytest.raises(InputError, match=r'test_efficientnet\.r160_in1k.*no route.*`weights`'):
        evaluate_metric(cfg, model)
    values = evaluate_metric({**cfg, 'weights': write_tiny_timm_weights(tmp_path)}, model)
    assert values['fid'] > 0 and values['is'] >= 1


def test_preprocessing_matches_timm_transform(tmp_path):
    extractor = ExtractorSpec(TINY_TIMM_MODEL, weights=write_tiny_timm_weights(tmp_path)).build(
        Digits(8)
    )
    data_config = timm.data.resolve_model_data_config(extractor.network)
    pixels = np.random.default_rng(0).integers(64, 192, (20, 20, 3), dtype=np.uint8)
    expected = timm.data.create_transform(**data_config | {'crop_pct': 1})(Image.fromarray(pixels))
    inputs = []
    extractor.network.conv_stem.register_forward_pre_hook(lambda _, args: inputs.append(args[0]))
    extractor.extract_features(torch.from_numpy(pixels).permute(2, 0, 1)[None])
    assert data_config['interpolation'] == 'bicubic'
    assert (inputs[0][0] - expected).abs().max() < 1.5 / 255 / min(data_config['std'])


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [
        (['pixels'], 'pixels'),
        (['classifier'], 'classifier'),
        (['inception'], 'inception_299px'),
        (['dinov2'], 'dinov2_98px'),
        (['dinov2_large', 224], 'dinov2_large_224px'),
        (['timm/resnet18.a1_in1k'], 'resnet18.a1_in1k_224px'),
    ],
)
def test_pretrained_name_includes_input_size(arguments, expected):
    assert ExtractorSpec(*arguments).name == expected


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['dino2'], "Unknown `features` 'dino2'.*'dinov2'"),
        (['resnet18.no_such_tag'], 'Unknown `features`'),
        (['dinov2', 100], 'multiple of 14'),
        (['dinov2', 0], '>= 1'),
        (['inception', 224], 'fixed at 299'),
        (['pixels', 32], 'only to pretrained'),
        (['dinov2', None, 'missing.safetensors'], 'missing.safetensors is not a file'),
        (['inception', None, __file__], "not a weights file of 'inception'"),
    ],
)
def test_invalid_options_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        ExtractorSpec(*arguments).build(Digits(8))


def test_dinov2_at_224_uses_published_position_embedding():
    """Downloads DINOv2. Its code samples the 37x37 grid bicubically, at a scale of 16.1 / 37."""
    trained = load_timm_model(DINOV2_MODELS['dinov2']).pos_embed.detach()[0]
    actual = ExtractorSpec('dinov2', 224).build(Digits(8)).network.pos_embed.detach()[0]
    positions = (torch.arange(16) + 0.5) * 2 / 16.1 - 1
    grid = torch.stack(torch.meshgrid(positions, positions, indexing='xy'), 2)[None]
    maps = trained[1:].T.reshape(1, -1, 37, 37)
    expected = torch.nn.functional.grid_sample(maps, grid, 'bicubic', 'border', False)
    torch.testing.assert_close(actual, torch.cat([trained[:1], expected[0].flatten(1).T]))


def test_half_precision_is_used_only_where_it_is_accurate():
    def build_extractor(offset):
        module = nn.Sequential(nn.Flatten(), nn.Linear(3 * 64 * 64, 4), nn.Linear(4, 4, bias=False))
        module[1].bias.data += offset  # The second layer cancels it, unless it has been rounded.
        module[2].weight.data -= module[2].weight.data.mean(1, keepdim=True)
        extractor = ExtractorSpec(module).build(Digits(8))
        extractor.select_precision()
        return extractor

    assert not build_extractor(1000).uses_half_precision
    extractor, images = build_extractor(0), torch.randint(256, (2, 3, 64, 64))
    assert extractor.uses_half_precision
    torch.testing.assert_close(
        extractor.extract_features(images), extractor(images), atol=2e-3, rtol=0
    )
    overflowing = images * 10**6
    assert torch.equal(extractor.extract_features(overflowing), extractor(overflowing))
