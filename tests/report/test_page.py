import os
import re
import shutil

import numpy as np
import pytest
import torch
from browser import inspect_page
from helpers import add_validation, build_config
from PIL import Image

from mmgdpp import plugin
from mmgdpp.datasets import Digits
from mmgdpp.report import write_report
from mmgdpp.report.runs import read_groups, read_run
from mmgdpp.utils.work_dir import write_run_info
from mmgdpp.visualization.snapshots import write_snapshot

HTML_NAME = '<img src=x onerror="document.title=1"><i>run & {{ 7 * 7 }}'


@pytest.fixture(scope='module')
def work_dirs(photos, tmp_path_factory, logging_options):
    root = tmp_path_factory.mktemp('runs')
    metric = {'type': 'FeatureMetrics', 'fake_nums': 16, 'measures': ['coverage', 'kid']}
    for name, kind, seed, options in [
        ('seed-1', 'dcgan', 1, {}),
        ('seed-2', 'dcgan', 2, {}),
        (HTML_NAME, 'dcgan', 1, {'default_hooks.gdpp': None}),
        ('lda', 'ldgan', 1, {}),
    ]:
        cfg = build_config(kind, photos, logging_options | options)
        plugin.train(add_validation(cfg, metric | {'features': 'pixels'}), root / name, seed=seed)
    return [root / name for name in ('seed-1', 'seed-2', HTML_NAME, 'lda')]


def test_page_aggregates_seeds(work_dirs, tmp_path):
    assert [group.name for group in read_groups(work_dirs)] == ['seed-1, seed-2', HTML_NAME, 'lda']
    statements = write_report(work_dirs, tmp_path / 'r.html')
    assert statements[1].startswith('lda against seed-1, seed-2: no clear difference')
    assert statements[2].startswith(
        'seed-1, seed-2 has no coverage figure after 12 steps (2 seeds)'
    )
    kids = [read_run(work_dir, '').series['pixels-16/kid'][12] for work_dir in work_dirs[:2]]
    page = (tmp_path / 'r.html').read_text()
    assert f'>{np.mean(kids):.4g} ± {np.std(kids, ddof=1):.4g}</td>' in page
    for key in 'loss_gdpp loss_disc_real lambda gen_steps fake_variance pixels-16/coverage'.split():
        assert f'<figcaption>{key}</figcaption>' in page
    assert set(re.findall(r'\bsrc="(.{11})', page)) == {'data:image/'}
    assert ' covers ' not in page and 'class="missed"' not in page
    assert page.count('near copies of training samples') == page.count('class="nearest"') == 3


def test_coverage_statement_has_mean_and_std_over_seeds(write_run, tmp_path):
    first, second = (write_run(n, 'Digits', {'coverage': c}) for n, c in (('a', 0.5), ('b', 0.7)))
    write_run_info(second, read_run(first, '').config, 1, 10)
    (statement,) = write_report([first, second], tmp_path / 'r.html')
    assert statement.startswith('a, b covers 60% ± 14% of the real data after 10 steps (2 seeds)')


def test_page_includes_test_results(work_dirs, photos, tmp_path):
    work_dir = shutil.copytree(work_dirs[0], tmp_path / 'run')
    cfg = add_validation(build_config('dcgan', photos), {'type': 'MS_SSIM', 'fake_nums': 8})
    value = plugin.evaluate(cfg, work_dir / 'final.pth')['ms-ssim/avg']
    write_report([work_dir], tmp_path / 'r.html')
    section = (tmp_path / 'r.html').read_text().partition('Test results of final.pth, step 12')[2]
    assert f'>{value:.4g}</td>' in section.partition('<h2>')[0]


@pytest.mark.skipif(not (shutil.which('chromium') or os.environ.get('CI')), reason='needs Chromium')
def test_page_in_chromium_at_phone_and_laptop_width(work_dirs, tmp_path):
    write_report(work_dirs, tmp_path / 'r.html')
    for page in inspect_page(tmp_path):
        assert (page['title'], page['italic_count']) == ('mmgdpp report', 0)
        assert page['headings'][:2] == ['Verdict', 'Settings that differ']
        assert page['verdicts'][0].startswith(f'{HTML_NAME} against seed-1, seed-2: ')
        assert page['statements'][1].startswith(f'{HTML_NAME} has no coverage figure ')
        assert len(page['image_widths']) > 20 and min(page['image_widths']) > 100
        assert set(page['overflows']) == {0}


def test_killed_run_and_run_without_steps(work_dirs, tmp_path):
    killed_dir = shutil.copytree(work_dirs[0], tmp_path / 'killed')
    for path in killed_dir.glob('samples/iter_12*'):
        path.unlink()
    log_path = next(killed_dir.glob('*/vis_data/scalars.json'))
    log_path.write_text(log_path.read_text().partition('"iter": 10')[0])
    write_run_info(tmp_path / 'started', {}, 0, 100)
    verdict, killed, started = write_report([killed_dir, tmp_path / 'started'], tmp_path / 'r.html')
    assert 'no clear difference' in verdict
    assert 'after 8 steps' in killed and 'no snapshot' in started
    assert 'killed is unfinished: step 8 of 12' in (tmp_path / 'r.html').read_text()


@pytest.mark.parametrize('removed_count', [0, 2, 5, 9])
def test_coverage_and_missed_images_follow_removed_digits(removed_count, write_run, tmp_path):
    digits, work_dir = Digits(48), write_run('run', 'Digits')
    real_indices, other_indices = torch.randperm(len(digits)).chunk(2)
    fake_indices = other_indices[digits.labels[other_indices] >= removed_count].repeat(12)
    write_snapshot(work_dir, 1, digits.images[real_indices], digits.images[fake_indices])
    statement = write_report([work_dir], tmp_path / 'r.html')[0]
    coverage = int(re.search(r'covers (\d+)%', statement)[1])
    assert coverage == pytest.approx(9.7 * (10 - removed_count), abs=4)

    missed_path = work_dir / 'samples/iter_1_missed.png'
    is_shown = 'class="missed"' in (tmp_path / 'r.html').read_text()
    assert missed_path.exists() == is_shown == bool(removed_count)
    if removed_count:
        grid = torch.tensor(np.asarray(Image.open(missed_path).convert('L')))[1:, 1:]
        tiles = grid.unfold(0, 48, 49).unfold(1, 48, 49).reshape(-1, 48 * 48).float()
        labels = digits.labels[torch.cdist(tiles, digits.images.flatten(1).float()).argmin(1)]
        assert (labels < removed_count).float().mean() > 0.95
        assert len(labels[labels < removed_count].unique()) >= min(removed_count, 5)
