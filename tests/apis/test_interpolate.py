import numpy as np
import pytest
import torch
from generators import build_model, get_stored_checkpoint
from helpers import get_error_message, run_command
from PIL import Image, ImageSequence

from mmgdpp import plugin
from mmgdpp.models.latents import interpolate_noise


def read_frames(path):
    with Image.open(path) as image:
        frames = [np.asarray(frame.convert('RGB')) for frame in ImageSequence.Iterator(image)]
    return torch.from_numpy(np.stack(frames)).movedim(3, 1).float()


@pytest.mark.parametrize('kind', ['vae', 'ldgan-cond', 'sagan'])
@pytest.mark.parametrize('suffix', ['gif', 'webp'])
def test_animation_loops_through_samples(kind, suffix, tmp_path):
    model, path = build_model(kind), tmp_path / f'a.{suffix}'
    for seed in (0, 1):  # The second animation replaces the first.
        plugin.write_interpolation(model, 3, path, seed, truncation=0.9, frames=6)
    labels = plugin.generate_samples(model, 1, 1).labels
    label = None if labels is None else int(labels)
    expected = plugin.generate_samples(model, 3, 1, label, 0.9).samples
    frames = read_frames(path)
    assert len(frames) == 18
    error = (frames[::6] - expected).abs()
    assert error.max() <= 1 if suffix == 'webp' else error.mean() < 4  # GIF has 256 colors.
    steps, keyframe_steps = (
        (x - x.roll(1, 0)).flatten(1).norm(dim=1) for x in (frames, frames[::6])
    )
    assert steps.max() < 0.7 * keyframe_steps.max()


def test_stylegan_layer_noise_is_constant(tmp_path):
    plugin.write_interpolation(build_model('stylegan2'), 2, tmp_path / 'a.webp', truncation=0)
    assert read_frames(tmp_path / 'a.webp').var(0, correction=0).max() <= 0.25


def test_interpolation_follows_great_circle():
    angles = torch.linspace(0, 1, 5) * torch.pi / 2
    actual = interpolate_noise(*torch.eye(2), torch.linspace(0, 1, 5))
    torch.testing.assert_close(actual, torch.stack([angles.cos(), angles.sin()], 1))


def test_command_checks_arguments(tmp_path):
    command = ['sample', get_stored_checkpoint('vae'), '--out']
    Image.new('RGB', (4, 4)).save(tmp_path / 'user.gif')
    for name, flags, message in [
        ('a.gif', [], 'use --interpolate'),
        ('a.png', ['--frames', 2], '--frames needs --interpolate'),
        ('a.png', ['--interpolate'], '.gif or a .webp'),
        ('a.gif', ['--interpolate', '-n', 1], '-n must be >= 2'),
        ('a.gif', ['--interpolate', '--frames', 10**9], 'Lower -n or --frames'),
        ('a.png', ['--truncation', 'nan'], '--truncation must be from 0 to 1'),
        ('user.gif', ['--interpolate'], 'not marked'),
    ]:
        assert message in get_error_message(*command, tmp_path / name, *flags)
    run_command(*command, tmp_path / 'a.webp', '--interpolate', '--frames', 2)
    assert len(read_frames(tmp_path / 'a.webp')) == 16
