import base64
import io
import os
import re
import shutil
import sys
import tomllib

import numpy as np
import pytest
import torch
from browser import inspect_page
from helpers import ROOT, get_error_message, run_subprocess
from PIL import Image
from replay import TINY_TIMM_MODEL, write_tiny_timm_weights
from sample_data import make_image

from mmgdpp.apis.eval import evaluate_samples

CLASSES = ['<i>red & {{ 7 * 7 }}', 'green', 'blue']
WITHOUT_MMAGIC = """
import sys
sys.modules.update(mmagic=None, mmcv=None, mmengine=None)
from mmgdpp import cli
cli.main(sys.argv[1:])
for arguments in (['train', 'config.py'], ['eval', 'final.pth', '.']):
    try:
        cli.main(arguments)
    except SystemExit as error:
        print(error.code)
"""


def save_images(path, labels, seed):
    """Save images whose class is their dominant color channel. Only seed 0 stores its labels."""
    images = [make_image(seed + i, (16, 16), 127 * np.eye(3)[x]) for i, x in enumerate(labels)]
    np.savez(path, images=images, **({} if seed else {'labels': labels, 'class_names': CLASSES}))
    return path


@pytest.fixture(scope='module')
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp('diagnosis')
    evaluate_samples(
        save_images(directory / 'new.npz', [1, 2] * 45, 1000),
        save_images(directory / 'real.npz', [0, 1, 2] * 30, 0),
        report=directory / 'r.html',
        baseline=save_images(directory / 'old.npz', [0, 1] * 60, 2000),
        features='pixels',
        measures=['kid'],
    )
    return directory


def test_missing_groups_show_real_images_above_nearest_samples(directory):
    page = (directory / 'r.html').read_text()
    section = page.partition('<h2>What is missing')[2].partition('<h2>')[0]
    strips = [base64.b64decode(x) for x in re.findall(r'base64,([^"]*)', section)]
    colors = [np.asarray(Image.open(io.BytesIO(x))).mean((0, 1)) for x in strips]
    is_red = [bool(color.argmax() == 0) for color in colors]
    assert strips and is_red == [True, False, True] * (len(strips) // 3)
    assert str(directory) not in page and 'pixels-90' in page


@pytest.mark.skipif(not (shutil.which('chromium') or os.environ.get('CI')), reason='needs Chromium')
def test_page_renders_in_browser(directory):
    for page in inspect_page(directory):
        assert (page['title'], page['italic_count']) == ('mmgdpp diagnosis', 0)
        assert page['verdicts'] == [
            f'The generator misses the class {CLASSES[0]}.',
            f'Against the baseline, it regained the class blue, and lost the class {CLASSES[0]}.',
        ]
        assert page['headings'][:3] == ['What was regained', 'What was lost', 'What is missing']
        assert len(page['image_widths']) > 12 and min(page['image_widths']) > 64
        assert page['overflows'][0] == 0


def test_copies_and_points_are_diagnosed(directory, tmp_path):
    real, report = directory / 'real.npz', tmp_path / 'r.html'
    evaluate_samples(real, real, report=report, features='pixels')
    assert 'The generator copies real images (100% of its samples).' in report.read_text()
    for name, shift in (('a.npy', 0), ('b.npy', 50)):
        np.save(tmp_path / name, torch.randn(200, 1) + shift * (torch.arange(200) % 2)[:, None])
    evaluate_samples(tmp_path / 'a.npy', tmp_path / 'b.npy', report=report)
    assert 'of real points (50% of the data).' in report.read_text()


def test_report_options_are_checked(directory, tmp_path):
    (index := tmp_path / 'index.html').write_text('<title>My site</title>')
    arguments = 'eval', directory / 'new.npz', directory / 'real.npz'
    assert '--overwrite' in get_error_message(*arguments, '--report', index)
    assert 'ends in .html' in get_error_message(*arguments, '--report', tmp_path / 'r.txt')
    assert 'Set --report' in get_error_message(*arguments, '--baseline', directory / 'old.npz')
    assert index.read_text() == '<title>My site</title>'


def test_diagnosis_needs_no_mmagic(photos, tmp_path):
    options = '--features', TINY_TIMM_MODEL, '--weights', write_tiny_timm_weights(tmp_path)
    arguments = 'eval', photos / 'cats', photos, *options, '--input-size', 32, '--report', 'r.html'
    output = run_subprocess(sys.executable, '-c', WITHOUT_MMAGIC, *arguments, cwd=tmp_path)
    assert 'copies real images' in (tmp_path / 'r.html').read_text()
    assert output.count('this command needs MMagic') == 2


def test_eval_requirements_match_package_dependencies():
    lines = (ROOT / 'requirements-eval.txt').read_text().splitlines()
    dependencies = tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['dependencies']
    extra = {line for line in lines if not line.startswith('#')} - set(dependencies)
    assert extra == {'opencv-python-headless'}  # MMCV brings OpenCV into a full installation.
