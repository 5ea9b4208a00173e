import json
import shutil

import numpy as np
import pytest
import torch
import torch_fidelity
from helpers import get_error_message, read_files, run_command, train_model
from torchvision.transforms.functional import gaussian_blur

from mmgdpp import plugin
from mmgdpp.apis.eval import evaluate_samples
from mmgdpp.datasets import Digits, ImageFolder


def save_array(path, samples):
    np.save(path, samples.numpy())
    return path


def strip_prefix(result):
    return {key.rpartition('/')[2]: value for key, value in result.items()}


@pytest.fixture(scope='module')
def checkpoint(photos, tmp_path_factory):
    work_dir = tmp_path_factory.mktemp('run')
    train_model('dcgan', photos, work_dir, max_iters=2)
    return work_dir / 'final.pth'


def test_input_formats_are_equivalent(checkpoint, photos, tmp_path):
    model = plugin.load_model(checkpoint)
    for name in ('samples', 'samples.npy'):
        plugin.sample(model, 48, tmp_path / name)
    generated_archive = shutil.make_archive(tmp_path / 'archive', 'zip', tmp_path / 'samples')
    real_archive = shutil.make_archive(tmp_path / 'real', 'zip', photos)
    real_array = save_array(tmp_path / 'real.npy', ImageFolder(photos, 24).read(np.arange(48)))
    expected, *results = (
        evaluate_samples(generated, real, features='pixels')
        for generated, real in [
            (checkpoint, photos),
            (tmp_path / 'samples', real_archive),
            (tmp_path / 'samples.npy', photos),
            (generated_archive, real_array),
        ]
    )
    assert results == [expected] * 3
    assert expected['pixels-48/fid'] > expected['pixels-48/fid_real'] > 0
    assert expected['pixels-48/near_copies'] == 0


def test_command_prints_table_and_writes_json(photos, tmp_path, capsys):
    out = tmp_path / 'result.json'
    for count in (48, 20):  # The second call replaces the first result.
        run_command('eval', photos, photos, '--features', 'pixels', '-n', count, '--out', out)
    result = json.loads(out.read_text())
    assert {key.partition('/')[0] for key in result} == {'pixels-20'}
    values = strip_prefix(result)
    assert values['fid'] == pytest.approx(0, abs=1e-4)
    for name in ('precision', 'recall', 'coverage', 'near_copies'):
        assert values[name] == 1
    assert (values['real_nums'], values['held_out_nums']) == (20, 20)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ['coverage', '1', f'{values["coverage_real"]:.4g}'] in rows


def test_points_default_to_coordinates(tmp_path):
    points = torch.randn(500, 2)
    paths = save_array(tmp_path / 'a.npy', points + 3), save_array(tmp_path / 'b.npy', points)
    assert evaluate_samples(*paths)['pixels-500/fid'] == pytest.approx(18, rel=1e-4)


def test_invalid_input_exits_without_modifying_files(checkpoint, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / 'data')
    points = save_array(tmp_path / 'points.npy', torch.randn(9, 2))
    single = save_array(tmp_path / 'single.npy', torch.zeros(1, 8, 8, dtype=torch.uint8))
    (tmp_path / 'notes.json').write_text('{"title": "my notes"}')
    (tmp_path / 'truncated.npy').write_bytes(points.read_bytes()[:-8])
    files = read_files(tmp_path)
    for arguments, message in [
        ([data, photos, '--out', data / 'result.json'], 'would write into the input'),
        ([points, points, '--out', points], 'would overwrite the input'),
        ([data, data, '--out', tmp_path / 'notes.json'], 'not marked as an output'),
        ([tmp_path / 'missing', data], 'missing does not exist'),
        ([tmp_path / 'missing.npy', data], 'missing.npy'),
        ([tmp_path / 'truncated.npy', data], 'truncated.npy is not a numeric'),
        ([data, checkpoint], 'unsupported format'),
        ([data, single], 'single.npy has 1 sample'),
        ([points, data], 'samples have shape [2]'),
        ([points, points, '--features', 'dinov2'], 'need images'),
        ([checkpoint, data, '--size', 8], 'Omit --size'),
        ([data, data, '-n', 1], '-n must be >= 2'),
        ([data, data, '--features', 'dino'], "Unknown --features 'dino'"),
        ([data, data, '--measures', 'fdi'], 'Unknown --measures'),
        ([data, data, '--features', 'pixels', '--measures', 'is'], 'needs class scores'),
    ]:
        assert message in get_error_message('eval', *arguments)
    assert read_files(tmp_path) == files


def test_inception_matches_torch_fidelity_on_random_weights(photos, tmp_path, monkeypatch):
    network_type = torch_fidelity.FeatureExtractorInceptionV3
    with monkeypatch.context() as patch:
        patch.setattr(f'{network_type.__module__}.load_state_dict_from_url', lambda *_, **__: {})
        patch.setattr(network_type, 'load_state_dict', lambda *_: None)
        network = network_type('inception', ['2048'])
    for parameter in network.parameters():
        if parameter.ndim > 1:  # The default initialization makes all features vanish.
            torch.nn.init.kaiming_normal_(parameter)
    network.fc.weight *= 5
    torch.save(network.state_dict(), weights := tmp_path / 'inception.pth')
    gray, real = Digits(16).images[:4], ImageFolder(photos, 16).read(np.arange(0, 48, 12))
    paths = save_array(tmp_path / 'gray.npy', gray), save_array(tmp_path / 'real.npy', real)

    result = evaluate_samples(*paths, features='inception', weights=weights, channels=3)
    expected = torch_fidelity.calculate_metrics(
        input1=torch.utils.data.Subset(gray.expand(-1, 3, -1, -1), range(4)),
        input2=torch.utils.data.Subset(real, range(4)),
        feature_extractor_weights_path=str(weights),
        **dict.fromkeys(['fid', 'kid', 'isc', 'save_cpu_ram'], True),
        **dict.fromkeys(['cuda', 'cache', 'verbose'], False),
        kid_subset_size=4,
        isc_splits=2,
    )
    assert result['inception_299px-4/fid'] == pytest.approx(
        expected['frechet_inception_distance'], rel=1e-3
    )
    assert result['inception_299px-4/kid'] == pytest.approx(
        expected['kernel_inception_distance_mean'], rel=1e-3
    )
    assert expected['inception_score_mean'] > 1.001
    assert result['inception_299px-4/is'] == pytest.approx(expected['inception_score_mean'], 1e-4)


def test_default_features_rank_constructed_cases(tmp_path):
    """Downloads DINOv2."""
    digits, count = Digits(32), 64
    real, held_out = digits.images[:count], digits.images[count : 2 * count]
    one_class = digits.images[digits.labels == 0][-count:]
    cases = {
        'held out': held_out,
        'blurred': gaussian_blur(held_out, 5, 0.8),
        'one class': one_class,
        'one image': one_class[:1].repeat(count, 1, 1, 1),
        'copies': real,
    }
    real_path = save_array(tmp_path / 'real.npy', real)
    *ranked, copies = (
        evaluate_samples(save_array(tmp_path / f'{name}.npy', images), real_path)
        for name, images in cases.items()
    )
    distances, coverages = ([x[f'dinov2_98px-64/{k}'] for x in ranked] for k in ('fid', 'coverage'))
    assert distances == sorted(set(distances)), distances
    assert coverages == sorted(set(coverages), reverse=True), coverages
    assert coverages[0] > 0.85 and coverages[-1] < 0.25
    assert ranked[0]['dinov2_98px-64/near_copies'] < 0.05
    assert copies['dinov2_98px-64/near_copies'] == 1
