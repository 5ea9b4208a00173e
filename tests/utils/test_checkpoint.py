import os
import socket

import pytest
import torch
from limits import limit_file_size

from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint, write_checkpoint


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_pickled_call_is_rejected_and_not_run(tmp_path):
    torch.save({'state_dict': {}, 'meta': Payload(str(tmp_path / 'ran'))}, tmp_path / 'a.pth')
    with pytest.raises(InputError, match=r'a\.pth would run .*mkdir'):
        read_checkpoint(tmp_path / 'a.pth')
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('byte_count', [0, 5, 700])
def test_corrupt_file_is_named(byte_count, tmp_path):
    path = tmp_path / 'a.pth'
    write_checkpoint({'state_dict': {'w': torch.ones(999)}}, path)
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(InputError, match=r'a\.pth is corrupt'):
        read_checkpoint(path)


def test_later_format_version_requests_upgrade(tmp_path):
    torch.save({'format_version': 2, 'state_dict': {}}, tmp_path / 'a.pth')
    with pytest.raises(InputError, match='Upgrade mmgdpp'):
        read_checkpoint(tmp_path / 'a.pth')


def test_failed_write_keeps_previous_file(tmp_path):
    path = tmp_path / 'a.pth'
    write_checkpoint({'state_dict': {'w': torch.zeros(3)}}, path)
    with limit_file_size(2**20), pytest.raises(OSError, match=r'a\.pth'):
        write_checkpoint({'state_dict': {'w': torch.ones(2**20)}}, path)
    assert list(tmp_path.iterdir()) == [path]
    assert torch.equal(read_checkpoint(path)['state_dict']['w'], torch.zeros(3))


def test_stalled_download_times_out(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    monkeypatch.setattr('mmgdpp.utils.checkpoint.DOWNLOAD_TIMEOUT_SECONDS', 0.05)
    with (
        socket.create_server(('127.0.0.1', 0)) as server,
        pytest.raises(InputError, match='timed out'),
    ):
        read_checkpoint(f'http://127.0.0.1:{server.getsockname()[1]}/final.pth')
