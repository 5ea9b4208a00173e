import json
import shutil

import numpy as np
import pytest
import torch
import torch_fidelity
from helpers import get_error_message, read_files, run_command, train_model
from PIL import Image
from torchvision.transforms.functional import gaussian_blur

from mmgdpp import plugin
from mmgdpp.apis.eval import evaluate_samples
from mmgdpp.datasets import Digits, ImageFolder, compute_content_digest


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
        evaluate_samples(generated, real, features='pixels', per_class=False)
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
    names = [key for key in result if key.startswith('conditions/pixels-20/')]
    record = strip_prefix({name: result.pop(name) for name in names})
    assert {key.partition('/')[0] for key in result} == {'pixels-20'}
    expected = {'size': 24, 'channels': 3, 'value_range': '[0, 255]', 'extractor': 'pixels'}
    expected['real_data'] = compute_content_digest(ImageFolder(photos))[:16]
    assert expected.items() <= record.items()
    assert record['lower_is_better'] == 'fid kid near_copies'
    assert 'coverage' in record['higher_is_better'].split()
    values = strip_prefix(result)
    assert values['fid'] == pytest.approx(0, abs=1e-4)
    for name in ('precision', 'recall', 'coverage', 'near_copies'):
        assert values[name] == 1
    assert (values['real_nums'], values['held_out_nums']) == (20, 20)
    output = capsys.readouterr().out
    assert f'{record["real_data"]} of 48 samples, size 24, RGB, values in [0, 255]' in output
    rows = [line.split() for line in output.splitlines()]
    assert ['cats', '1.00', '1.00', '(1.00)'] in [row[:4] for row in rows]
    assert ['coverage', '1', f'{values["coverage_real"]:.4g}'] in rows


def test_size_and_listing_ignore_single_files(photos, tmp_path):
    generated = shutil.copytree(photos / 'cats', tmp_path / 'generated')
    Image.new('RGB', (8, 8)).save(generated / '-first.png')
    (generated / 'logo.svg').write_text('<svg/>')
    options = {'features': 'pixels', 'measures': ['fid']}
    assert evaluate_samples(generated, photos, **options).conditions[0]['size'] == 24
    (generated / 'poster.psd').touch()
    assert '--ignore-suffixes' in get_error_message('eval', generated, photos)
    assert 'pixels-17/fid' in evaluate_samples(
        generated, photos, **options, ignore_suffixes=['psd']
    )


def test_rectangular_samples_are_compared_whole(photos, tmp_path):
    images = ImageFolder(photos, (8, 12)).read(np.arange(48))
    scores = evaluate_samples(save_array(tmp_path / 'wide.npy', images), photos, features='pixels')
    assert scores.conditions[0]['size'] == [8, 12] and scores['pixels-48/fid'] < 1e-4


def test_inputs_share_one_value_range(tmp_path):
    images = torch.randint(256, (20, 3, 8, 8), dtype=torch.uint8)
    bright = images // 2 + 128
    arrays = {'a': bright, 'b': images, 'c': bright / 127.5 - 1, 'd': images / 127.5 - 1}
    arrays['e'] = images / 255
    paths = {name: save_array(tmp_path / f'{name}.npy', array) for name, array in arrays.items()}

    def compute_scores(names, **options):
        return evaluate_samples(*map(paths.get, names), features='pixels', **options)

    expected = compute_scores('ab')
    assert compute_scores('cb', value_range=(-1, 1)) == compute_scores('ad') == expected
    assert compute_scores('ce', value_range=(-1, 1), real_value_range=(0, 1)) == expected
    scores = compute_scores('cd', value_range=(-1, 1))
    assert scores == expected and scores.conditions[0]['value_range'] == [-1, 1]
    message = get_error_message('eval', paths['c'], paths['d'])
    assert 'c.npy seem to be in [0, 1]' in message and 'Set --value-range' in message
    assert 'Set --value-range' in get_error_message('eval', paths['c'], paths['a'])
    assert compute_scores('eb') == compute_scores('bb')


def test_deep_image_directories_share_one_value_range(tmp_path):
    for name, maximum in (('dark', 4000), ('real', 65535)):
        (tmp_path / name).mkdir()
        for index, pixels in enumerate(np.random.randint(maximum, size=(4, 8, 8), dtype=np.uint16)):
            Image.fromarray(pixels).save(tmp_path / name / f'{index}.png')
    paths = tmp_path / 'dark', tmp_path / 'real'
    assert 'seem to be in [0, 4095]' in get_error_message('eval', *paths)
    scores = evaluate_samples(*paths, features='pixels', value_range=(0, 65535))
    assert scores['pixels-4/fid'] > 192 * 0.4**2


def test_class_directories_and_npz_have_labels(photos, tmp_path):
    generated = shutil.copytree(photos / 'owls', tmp_path / 'generated/cats').parent
    shutil.copytree(photos / 'dogs', generated / 'dogs')
    images = ImageFolder(generated, 24).read(np.arange(32))
    np.savez(tmp_path / 'generated.npz', images=images, labels=np.arange(32) // 16)
    scores = evaluate_samples(generated, photos, features='pixels')
    assert evaluate_samples(tmp_path / 'generated.npz', photos, features='pixels') == scores
    expected = {'class_ratio/cats': 0, 'class_ratio/dogs': 1.5, 'class_ratio/owls': 1.5}
    expected |= {'label_accuracy': 0.5, 'label_accuracy/cats': 0, 'label_accuracy_real': 1}
    expected |= {'coverage/cats': 0, 'coverage/dogs': 1, 'probe_accuracy': 1}
    expected |= {'near_copies/dogs': 1, 'near_copies_real/dogs': 0}
    assert {key: scores[f'pixels-32/{key}'] for key in expected} == pytest.approx(
        expected, abs=1e-3
    )


def test_weak_probe_gives_no_figure(tmp_path):
    path = tmp_path / 'noise.npz'
    np.savez(path, points=np.random.default_rng(0).normal(size=(60, 4)), labels=np.arange(60) % 3)
    measures = {key.split('/')[1] for key in evaluate_samples(path, path)}
    assert 'probe_accuracy' in measures
    assert not measures & {'class_ratio', 'label_accuracy', 'synthetic_train_accuracy'}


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
        ([data, points], 'points.npy has points of shape [2]'),
        ([points, points, '--size', 8], '--size and --channels do not apply'),
        ([data, data, '--value-range', 0, 1], '--value-range does not apply'),
        ([data, data, '--value-range', 1, 0], 'ascending order'),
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
