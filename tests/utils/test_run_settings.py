import pytest

from mmgdpp.utils.run_settings import find_differing_settings


def test_differing_settings_omit_ignored_keys():
    first = {'work_dir': 'a', 'randomness': {'seed': 1}, 'hook': None, 'betas': (0, 1), 'lr': 1}
    second = {'work_dir': 'b', 'randomness': {'seed': 2, 'deterministic': True}, 'betas': [0, 1]}
    assert find_differing_settings(
        [first, second | {'hook': {'type': 'H', '_scope_': 'mmagic'}, 'lr': 2}]
    ) == {
        'hook.type': [None, 'H'],
        'lr': [1, 2],
        'randomness.deterministic': [None, True],
    }


@pytest.mark.parametrize('path', ['photos/', './photos', '{}/photos', '~/photos', 'link', 'other'])
def test_paths_are_equal_if_they_resolve_to_one_location(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('HOME', str(tmp_path))
    (tmp_path / 'link').symlink_to('photos')
    configs = [
        {'train_dataloader': {'dataset': {'data_root': root}, 'num_workers': num_workers}}
        for num_workers, root in enumerate(['photos', path.format(tmp_path)])
    ]
    expected = {'train_dataloader.dataset.data_root': ['photos', path]} if path == 'other' else {}
    assert find_differing_settings(configs) == expected
