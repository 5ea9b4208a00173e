import errno
from unittest.mock import Mock

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmgdpp.utils.disk_cache import load_or_compute

VALUE = torch.arange(1.0, 1025)


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv('MMGDPP_CACHE', str(tmp_path))


def count_computations(key='key'):
    compute_value = Mock(return_value=VALUE)
    assert torch.equal(load_or_compute('entries', key, compute_value), VALUE)
    return compute_value.call_count


def test_value_is_computed_once_per_key():
    assert [count_computations(key) for key in 'abab'] == [1, 1, 0, 0]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(st.floats(0, 0.99), st.sampled_from([b'', bytes(512), b'\xff']))
def test_corrupt_entry_is_recomputed_and_replaced(tmp_path, position, replacement):
    count_computations()
    (path,) = (tmp_path / 'entries').iterdir()
    original = path.read_bytes()
    start = int(position * len(original))
    remainder = original[start + len(replacement) :] if replacement else b''
    path.write_bytes(corrupt := original[:start] + replacement + remainder)
    assert [count_computations(), count_computations()] == [corrupt != original, 0]


def test_entry_of_another_key_is_recomputed(tmp_path):
    count_computations()
    (path,) = (tmp_path / 'entries').iterdir()
    load_or_compute('other', 'other', lambda: -VALUE)
    next((tmp_path / 'other').iterdir()).replace(path)
    assert count_computations() == 1


@pytest.mark.parametrize('failure', ['not a directory', 'disk full'])
def test_write_failure_is_logged_once(failure, tmp_path, monkeypatch):
    monkeypatch.setattr('mmgdpp.utils.disk_cache.log_message', log_message := Mock())
    if failure == 'disk full':
        monkeypatch.setattr('os.fsync', Mock(side_effect=OSError(errno.ENOSPC, 'No space left')))
    else:
        (tmp_path / 'entries').touch()
    assert [count_computations(), count_computations()] == [1, 1]
    assert log_message.call_count == 1 and 'Set MMGDPP_CACHE' in log_message.call_args[0][0]
    assert not list(tmp_path.glob('entries/*'))
