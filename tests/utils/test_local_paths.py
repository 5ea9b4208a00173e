import shutil

import frozen_features
import pytest
from helpers import get_error_message
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp import plugin
from mmgdpp.utils.local_paths import redact_paths, restore_paths

PATHS = ['/home/user/data', '~user/data/', '../user/data', r'C:\user\data', 'file:///user/data']
CONFIGS = st.recursive(
    st.sampled_from([*PATHS, 'data', 'fid/mean', 1, None]),
    lambda values: st.lists(values) | st.tuples(values) | st.dictionaries(st.text('ab'), values),
    max_leaves=8,
)


@given(CONFIGS)
def test_redaction_is_idempotent_and_reversible(config):
    redacted = redact_paths(config)
    assert 'user' not in repr(redacted)
    assert redact_paths(redacted) == redacted
    assert restore_paths(redacted, config) == config


@pytest.mark.parametrize('value', ['data/photos', 'https://example.com/a.pth', 'hf-hub:a/b'])
def test_portable_values_and_class_names_are_kept(value):
    config = {'weights': value, 'class_names': ['/m/0bt9lr']}
    assert redact_paths(config) == config


def test_path_with_another_name_is_not_restored():
    assert restore_paths(redact_paths(['/a/first']), ['/a/second']) == ['<local>/first']


def test_checkpoint_protects_dataset_without_its_path(conditional_checkpoint, photos, tmp_path):
    options = {'load_from': str(conditional_checkpoint), 'train_cfg.max_iters': 1}
    cfg = frozen_features.build_config('ldgan-cond', photos, options | {'log_level': 'WARNING'})
    plugin.train(cfg, tmp_path / 'run')
    plugin.train(cfg, tmp_path / 'run', resume=True, max_iters=2)
    assert not any('data_root' in log.read_text() for log in tmp_path.glob('run/*/*.log'))
    published = shutil.copy(tmp_path / 'run/final.pth', tmp_path / 'published.pth')
    assert bytes(photos.parent) not in published.read_bytes()
    (tmp_path / 'link').symlink_to(photos / 'cats')
    for out in (photos / 'new/a.png', tmp_path / 'link/a.png'):
        assert 'would write into' in get_error_message('sample', published, '--out', out)
