"""The installed package: its configs, and the files that MIM looks for."""

import shutil
import subprocess
import sys

import yaml
from helpers import ROOT, build_environment, get_error_message, run_command, run_subprocess

LIST_CONFIGS = """
import sys
sys.path.insert(0, sys.argv[1])
import mmgdpp.cli
mmgdpp.cli.main(['configs'])
assert mmgdpp.__file__.startswith(sys.argv[1]) and 'torch' not in sys.modules
"""


def test_built_package_has_configs_and_mim_files(tmp_path):
    for name in ('mmgdpp', 'configs', 'tools'):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns('__pycache__'))
    for name in ('setup.py', 'pyproject.toml', 'README.md', 'model-index.yml'):
        shutil.copy(ROOT / name, tmp_path)
    run_subprocess(sys.executable, 'setup.py', 'build_py', '--build-lib', 'lib', cwd=tmp_path)
    package = tmp_path / 'lib/mmgdpp'

    assert {path.name for path in (package / '.mim/tools').iterdir()} == {'train.py', 'test.py'}
    for metafile_path in yaml.safe_load((package / 'model-index.yml').read_text())['Import']:
        metafile = yaml.safe_load((package / metafile_path).read_text())
        (collection,) = metafile['Collections']
        assert (package / collection['README']).is_file()
        assert {model['In Collection'] for model in metafile['Models']} == {collection['Name']}
        configs = {model['Name']: package / model['Config'] for model in metafile['Models']}
        assert configs == {p.stem: p for p in (package / metafile_path).parent.glob('*.py')}

    lines = run_subprocess(sys.executable, '-c', LIST_CONFIGS, package.parent).splitlines()
    summaries = dict(line.split(maxsplit=1) for line in lines)
    paths = [p for p in (ROOT / 'configs').rglob('*.py') if '_base_' not in p.parts]
    assert summaries.keys() == {f'mmgdpp::{p.relative_to(ROOT / "configs")}' for p in paths}
    assert summaries['mmgdpp::ldgan/ldgan_ring.py'] == 'LD-GAN on the 2-D ring.'


def test_config_list_is_filtered(capsys):
    run_command('configs', 'ld-gan on the 2-D')
    assert capsys.readouterr().out.startswith('mmgdpp::ldgan/ldgan_ring.py  LD-GAN')
    assert 'No config matches' in get_error_message('configs', 'no such text')


def test_unloadable_opencv_names_system_packages(tmp_path):
    (tmp_path / 'cv2.so').touch()  # The dynamic linker rejects it, as it does without libGL.
    result = subprocess.run(
        [sys.executable, '-m', 'mmgdpp', 'sample', 'final.pth', '--out', 'a.png'],
        cwd=tmp_path,
        env=build_environment(),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and 'Traceback' not in result.stderr
    assert result.stderr.endswith('apt-get install libgl1 libglib2.0-0 libxcb1\n')
