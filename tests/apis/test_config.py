import importlib
import sys

import pytest

from mmgdpp import plugin
from mmgdpp.errors import InputError


@pytest.mark.parametrize('directory', ['project', '.'])
def test_custom_imports_finds_module_or_names_missing_one(directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', [entry for entry in sys.path if entry])
    name, config_file = f'custom_networks_{len(directory)}', tmp_path / 'project/custom.py'
    config_file.parent.mkdir()
    config_file.write_text(f'custom_imports = dict(imports=[{name!r}])')
    with pytest.raises(InputError, match=f"No module named '{name}'. Put each"):
        plugin.load_config(config_file)
    (tmp_path / directory / f'{name}.py').write_text('WIDTH = 3')
    importlib.invalidate_caches()
    plugin.load_config(config_file)
    assert sys.modules.pop(name).WIDTH == 3


@pytest.mark.parametrize('key', ['custom_imports', 'custom_imports.imports'])
def test_custom_imports_can_be_overridden(key, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', [entry for entry in sys.path if entry])
    options = {key: ['custom_hook_module'] if '.' in key else {'imports': ['custom_hook_module']}}
    with pytest.raises(InputError, match="No module named 'custom_hook_module'"):
        plugin.load_config('mmgdpp::gdpp/mlp-gdpp_ring.py', options)
    (tmp_path / 'custom_hook_module.py').write_text('WIDTH = 3')
    importlib.invalidate_caches()
    plugin.load_config('mmgdpp::gdpp/mlp-gdpp_ring.py', options)
    assert sys.modules.pop('custom_hook_module').WIDTH == 3


def test_byte_order_mark_is_accepted_in_config_and_base(tmp_path):
    base = "_base_ = 'mmgdpp::gdpp/dcgan-gdpp_folder.py'\nwidth = 4"
    (tmp_path / 'base.py').write_text(base, encoding='utf-8-sig')
    (tmp_path / 'child.py').write_text("_base_ = 'base.py'\nsize = 16", encoding='utf-8-sig')
    cfg = plugin.load_config(tmp_path / 'child.py')
    assert (cfg.width, cfg.size) == (4, 16)


def test_override_can_enable_hook_that_config_disables():
    cfg = plugin.load_config(
        'mmgdpp::gdpp/paper/gan_ring.py', {'default_hooks.gdpp.type': 'GDPPHook'}
    )
    assert cfg.default_hooks.gdpp == {'type': 'GDPPHook'}
