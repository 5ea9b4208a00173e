import subprocess
import sys

import pytest
from helpers import (
    build_environment,
    train_model,
)

from mmgdpp.errors import InputError
from mmgdpp.utils.work_dir import write_resolved_config


def test_lock_rejects_second_run_until_holder_exits(photos, tmp_path):
    code = 'import sys, pathlib, mmgdpp.utils.work_dir as w\n'
    code += 'with w.lock_work_dir(pathlib.Path(sys.argv[1])): print(flush=True); input()'
    pipes = {'stdin': subprocess.PIPE, 'stdout': subprocess.PIPE, 'env': build_environment()}
    with subprocess.Popen([sys.executable, '-c', code, tmp_path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match='Another run is training'):
            train_model('dcgan', photos, tmp_path)
        other.kill()
    train_model('dcgan', photos, tmp_path, max_iters=1)


def test_resolved_config_replaces_earlier_dump_but_not_user_file(tmp_path):
    (tmp_path / 'user.py').write_text('width = 4')
    (tmp_path / 'user_resolved.py').write_text('width = 8')
    for text in ('size = 8', 'size = 16'):
        write_resolved_config(tmp_path, text, 'configs/user.py')
    assert (tmp_path / 'user.py').read_text() == 'width = 4'
    assert (tmp_path / 'user_resolved.py').read_text() == 'width = 8'
    assert (tmp_path / 'user_resolved_resolved.py').read_text().endswith('\nsize = 16')
    assert len(list(tmp_path.iterdir())) == 3


def test_run_keeps_an_unrelated_run_json(photos, tmp_path):
    (tmp_path / 'run.json').write_text('{"command": "make"}')
    with pytest.raises(InputError, match=r'run\.json is not a file of mmgdpp'):
        train_model('dcgan', photos, tmp_path)
    assert (tmp_path / 'run.json').read_text() == '{"command": "make"}'
