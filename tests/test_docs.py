"""Run the examples in the Markdown files, and resolve their links, anchors and images."""

import csv
import re
import shlex
import shutil
import sys
from urllib.parse import unquote, urlsplit

import pytest
import torch
import yaml
from helpers import NO_VALIDATION, QUIET_OPTIONS, ROOT
from mmagic.registry import MODELS

from mmgdpp import __version__, plugin
from mmgdpp.cli import main
from mmgdpp.engine.config.resolution import set_data_root
from mmgdpp.utils.checkpoint import read_checkpoint

MARKDOWN_FILES = sorted(
    [*ROOT.glob('*.md'), *ROOT.glob('docs/**/*.md'), *ROOT.glob('configs/**/*.md')]
)
TUTORIAL = ROOT / 'docs/tutorial.md'
PHOTOGRAPH_GUIDE = ROOT / 'docs/photographs.md'
DIAGNOSIS_GUIDE = ROOT / 'docs/diagnose.md'
CONTRIBUTING = ROOT / 'CONTRIBUTING.md'
# The changelog's examples describe earlier releases. CONTRIBUTING.md's have their own test.
MANUAL_PAGES = [
    page for page in MARKDOWN_FILES if page not in (ROOT / 'CHANGELOG.md', CONTRIBUTING)
]
SCRIPT_PAGES = [page for page in MANUAL_PAGES if page not in (PHOTOGRAPH_GUIDE, DIAGNOSIS_GUIDE)]
SHORT_RUN_ARGUMENTS = [
    '--max-iters',
    '2',
    '--cfg-options',
    'train_dataloader.batch_size=4',
    'train_cfg.val_begin=9',
    'default_hooks.snapshot.num_samples=20',
]
EXTRA_ARGUMENTS = {
    'train': SHORT_RUN_ARGUMENTS,
    'compare': [*SHORT_RUN_ARGUMENTS, '--seeds', '1'],
    'eval': ['--features', 'pixels'],
    'sample': [],
    'export': [],
    'report': [],
}
# The processes of `compare` do not have the replaced backbone, and would download the networks.
OFFLINE_SETTINGS = """
test_evaluator = dict(metrics=[dict(type='FeatureMetrics', fake_nums=20)])
default_hooks['gdpp']['features'] = 'discriminator'
"""


def get_page_id(page):
    return page.relative_to(ROOT).with_suffix('').as_posix()


def read_code_blocks(page, language):
    return re.findall(rf'```{language}\n(.*?)```', page.read_text('utf-8'), re.S)


def collect_examples(language, pages, substring=''):
    return [
        pytest.param(code, id=f'{get_page_id(page)}-{index}')
        for page in pages
        for index, code in enumerate(read_code_blocks(page, language))
        if substring in code
    ]


def run_commands(script):
    """Run the ``mmgdpp`` commands of ``script``, with short runs and one seed."""
    pattern = rf'\bmmgdpp ((?:{"|".join(EXTRA_ARGUMENTS)}) [^#\n]*)'
    for arguments in map(shlex.split, re.findall(pattern, script.replace('\\\n', ''))):
        main(arguments + EXTRA_ARGUMENTS[arguments[0]])


def read_without_code_blocks(page):
    return re.sub(r'```.*?```', '', page.read_text('utf-8'), flags=re.S)


def list_anchors(page):
    """Return GitHub's anchor for each heading. Repeated headings get the suffixes -1, -2, ..."""
    headings = re.findall(r'^#+ +(.*?) *$', read_without_code_blocks(page), re.M)
    slugs = [re.sub(r'[^\w\- ]', '', heading.lower()).replace(' ', '-') for heading in headings]
    return [
        f'{slug}-{count}' if (count := slugs[:index].count(slug)) else slug
        for index, slug in enumerate(slugs)
    ]


def find_broken_links(page):
    """Return the relative link and image targets whose file or anchor does not exist."""
    text = re.sub(r'`[^`\n]*`', '', read_without_code_blocks(page))
    broken_links = []
    for target in re.findall(r'(?:\]\(|\b(?:src|href)=")([^)"\s]+)', text):
        url = urlsplit(target)
        if url.scheme:
            continue
        path = page.parent / unquote(url.path) if url.path else page
        has_anchor = url.fragment and path.suffix == '.md'
        if not path.exists() or (has_anchor and unquote(url.fragment) not in list_anchors(path)):
            broken_links.append(target)
    return broken_links


@pytest.fixture
def working_directory_with_images(photos, tmp_path, monkeypatch):
    shutil.copytree(photos, tmp_path / 'photos')
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures('working_directory_with_images')
@pytest.mark.parametrize('code', collect_examples('python', MANUAL_PAGES))
def test_python_example_runs(code, tmp_path):
    if '_base_ =' not in code:
        exec(code, {'__name__': 'example'})
        return
    (tmp_path / 'example.py').write_text(
        code.replace("'roses', 'tulips'", "'cats', 'owls'"), 'utf-8'
    )
    dataloader = {'batch_size': 4, 'num_workers': 0, 'persistent_workers': False}
    cfg = plugin.load_config(
        'example.py', {'train_dataloader': dataloader, 'default_hooks.snapshot': None}
    )
    if 'data_root' in cfg.train_dataloader.dataset:
        is_upstream_dataset = cfg.train_dataloader.dataset.type == 'BasicImageDataset'
        set_data_root(cfg, 'photos/cats' if is_upstream_dataset else 'photos')
    if 'save_best' not in code:
        cfg.update(NO_VALIDATION)
    plugin.train(cfg, 'run', max_iters=2)
    assert (tmp_path / 'run/final.pth').exists()


@pytest.mark.usefixtures('working_directory_with_images')
@pytest.mark.parametrize('script', collect_examples('bash', SCRIPT_PAGES, 'mmgdpp train'))
def test_shell_example_runs(script, tmp_path):
    run_commands(script)
    assert list(tmp_path.rglob('final.pth'))


@pytest.mark.usefixtures('working_directory_with_images')
def test_tutorial_and_diagnosis_guide_run_in_order(tmp_path):
    config_text = read_code_blocks(TUTORIAL, 'python')[0] + OFFLINE_SETTINGS
    (tmp_path / 'my_config.py').write_text(config_text, 'utf-8')
    run_commands('\n'.join(read_code_blocks(TUTORIAL, 'bash')))

    assert (tmp_path / 'comparison/report.html').exists()
    gdpp, baseline = (
        read_checkpoint(tmp_path / 'comparison' / variant / 'seed-1/final.pth')
        for variant in ('GDPP', 'No-GDPP')
    )
    assert 'gdpp' in gdpp and 'gdpp' not in baseline

    shutil.copytree(tmp_path / 'comparison/No-GDPP/seed-1', tmp_path / 'run')
    (tmp_path / 'my_config.py').write_text(read_code_blocks(TUTORIAL, 'python')[0], 'utf-8')
    run_commands('\n'.join(read_code_blocks(DIAGNOSIS_GUIDE, 'bash')))
    assert 'gdpp_pretrained' in read_checkpoint(tmp_path / 'repaired/final.pth')
    before, after = ((tmp_path / name).read_text('utf-8') for name in ('before.html', 'after.html'))
    assert 'Against the baseline' in after and 'Against the baseline' not in before


@pytest.mark.usefixtures('working_directory_with_images')
def test_photograph_guide_runs_in_order(photos, tmp_path):
    shutil.copytree(photos, tmp_path / 'new_photos')
    run_commands('\n'.join(read_code_blocks(PHOTOGRAPH_GUIDE, 'bash')))

    assert (tmp_path / 'report.html').exists() and (tmp_path / 'grid.png').exists()
    assert len(list((tmp_path / 'generated').iterdir())) == 100
    gdpp, fine_tuned = (
        read_checkpoint(tmp_path / name / 'final.pth') for name in ('run', 'fine-tuned')
    )
    # `load_from` resets the step count and the EMA's update count.
    assert fine_tuned['meta']['iter'] == gdpp['meta']['iter'] == 2
    ema_steps = [run['state_dict']['generator_ema.steps'] for run in (gdpp, fine_tuned)]
    assert torch.stack(ema_steps).tolist() == [2, 2]


def measure_asymmetry(photos, work_dir, options):
    """Train ``example.py``, and return the samples' mirror difference relative to their spread."""
    small_run = {'size': 8, 'width': 4, 'train_cfg.max_iters': 80, 'param_scheduler': None}
    dataloader = {'train_dataloader.batch_size': 8, 'train_dataloader.num_workers': 0}
    small_run['optim_wrapper.generator.optimizer.lr'] = 0.01  # 80 steps then suffice.
    options = small_run | dataloader | NO_VALIDATION | QUIET_OPTIONS | options
    model = plugin.train(plugin.load_config('example.py', options, str(photos)), work_dir).model
    noise = torch.randn(64, model.noise_size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        images = model.generator.train()(noise.to(model.device))
    return float((images - images.flip(-1)).abs().mean() / images.std((2, 3)).mean())


def test_generator_term_example_makes_samples_symmetric(photos, tmp_path, monkeypatch, request):
    term_code, config_text = read_code_blocks(CONTRIBUTING, 'python')
    (tmp_path / 'symmetry.py').write_text(term_code, 'utf-8')
    (tmp_path / 'example.py').write_text(config_text, 'utf-8')
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop('symmetry', None))
    request.addfinalizer(lambda: MODELS.module_dict.pop('SymmetryTerm', None))

    with_term = measure_asymmetry(photos, 'term', {})
    without_term = measure_asymmetry(photos, 'baseline', {'default_hooks.terms': None})
    assert with_term < 0.5 * without_term
    assert 'symmetry' in read_checkpoint(tmp_path / 'term/final.pth')


def test_changelog_and_citation_match_package_version():
    assert (
        re.findall(r'^## (.*)', (ROOT / 'CHANGELOG.md').read_text('utf-8'), re.M)[0] == __version__
    )
    assert yaml.safe_load((ROOT / 'CITATION.cff').read_text('utf-8'))['version'] == __version__


def test_comparison_of_named_variants_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_commands(read_code_blocks(ROOT / 'docs/compare.md', 'bash')[0])
    with (tmp_path / 'forms/results.csv').open() as file:
        variants = [row['variant'] for row in csv.DictReader(file) if row['steps'] == '2']
    assert variants == ['baseline', 'logdet', 'Eq. 4', 'LD-GAN']


@pytest.mark.parametrize('page', MARKDOWN_FILES, ids=get_page_id)
def test_relative_links_resolve(page):
    assert find_broken_links(page) == []


def test_link_check_reports_missing_files_anchors_and_images(tmp_path):
    (tmp_path / 'other.md').write_text("# The authors' `loss`\n## A\n## A\n```\n# comment\n```\n")
    page = tmp_path / 'page.md'
    page.write_text(
        '# Title\n[a](#title) [b](other.md#the-authors-loss) [c](other.md#a-1) `f[0](x)`\n'
        '[d](https://example.com/#x) [e](missing.md) [f](#a) [g](other.md#comment)\n'
        '![h](missing.png) <img src="missing.jpg" width="9">\n'
    )
    expected = ['missing.md', '#a', 'other.md#comment', 'missing.png', 'missing.jpg']
    assert find_broken_links(page) == expected


def test_pre_commit_hooks_match_ci_commands():
    config = yaml.safe_load((ROOT / '.pre-commit-config.yaml').read_text())
    ci_commands = (ROOT / '.ci/run').read_text()
    entries = [hook['entry'] for hook in config['repos'][0]['hooks']]
    assert entries and [entry for entry in entries if entry not in ci_commands] == []
