import pytest

from mmgdpp import plugin
from mmgdpp.apis.variants import build_gdpp_variants, load_variant
from mmgdpp.errors import InputError
from mmgdpp.utils.nested import get_nested

RING = 'mmgdpp::gdpp/mlp-gdpp_ring.py'
RATE_KEY = 'optim_wrapper.generator.optimizer.lr'
NO_GDPP = {'default_hooks.gdpp': None}


@pytest.fixture
def config_path(tmp_path):
    path = tmp_path / 'config.py'
    path.write_text(f'_base_ = {RING!r}\nbaseline = {{{RATE_KEY!r}: 0.5}}\n')
    return path


@pytest.mark.parametrize(
    'options',
    [
        {},
        {'default_hooks.gdpp': None},
        {'default_hooks.gdpp': None, 'custom_hooks': [{'type': 'GDPPHook'}]},
    ],
)
def test_default_variants_have_zero_and_one_gdpp_hook(options):
    variants = build_gdpp_variants(plugin.load_config(RING, options))
    counts = {name: repr(cfg.to_dict()).count('GDPPHook') for name, cfg in variants.items()}
    assert list(counts.items()) == [('No GDPP', 0), ('GDPP', 1)]


@pytest.mark.parametrize(
    'options, expected', [({}, 0.5), ({f'baseline.{RATE_KEY}': 3.0}, 3), ({'baseline': None}, 1)]
)
def test_baseline_key_applies_only_without_gdpp(options, expected, config_path):
    variants = build_gdpp_variants(plugin.load_config(config_path, {RATE_KEY: 1.0} | options))
    assert [get_nested(cfg, RATE_KEY) for cfg in variants.values()] == [expected, 1]


@pytest.mark.parametrize(
    'common_options, overrides, expected',
    [({}, {}, 1), ({}, NO_GDPP, 0.5), ({}, NO_GDPP | {RATE_KEY: 2.0}, 2), (NO_GDPP, {}, 1)],
)
def test_variant_that_removes_gdpp_uses_baseline_key(
    common_options, overrides, expected, config_path
):
    cfg = load_variant(config_path, {RATE_KEY: 1.0} | common_options, overrides)
    assert get_nested(cfg, RATE_KEY) == expected


def test_misspelled_baseline_key_is_rejected():
    with pytest.raises(InputError, match=r'baseline key.*optim_wraper'):
        build_gdpp_variants(plugin.load_config(RING, {'baseline': {'optim_wraper.lr': 1}}))
