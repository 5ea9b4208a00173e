"""``tools/reproduce.py``, its tables and its plot."""

import importlib
import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT
from PIL import Image

from mmgdpp import plugin
from mmgdpp.report.runs import Run, RunGroup


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / 'tools')
    return importlib.import_module('tables')


@pytest.fixture
def reproduce(tables):
    return importlib.import_module('reproduce')


def test_rows_of_each_table_have_distinct_configs(tables):
    for name, table in tables.TABLES.items():
        configs = [
            plugin.load_config(f'mmgdpp::{row.config}', row.options).to_dict()
            for row in table.experiments.values()
        ]
        assert len(set(map(repr, configs))) == len(configs), name


def test_packaged_ldgan_gdpp_config_equals_ring_row(tables):
    row = tables.TABLES['ring'].experiments['LD-GAN + GDPP']
    cfg = plugin.load_config(f'mmgdpp::{row.config}', row.options)
    packaged = plugin.load_config('mmgdpp::ldgan/ldgan-gdpp_ring.py', {'work_dir': cfg.work_dir})
    assert packaged.to_dict() == cfg.to_dict()


def test_shared_row_has_settings_and_directory_of_original(tables, reproduce, tmp_path):
    shared_rows = [
        (table_name, row_name, row)
        for table_name, table in tables.TABLES.items()
        for row_name, row in table.experiments.items()
        if row.same_as
    ]
    assert shared_rows
    for table_name, row_name, row in shared_rows:
        original_table, original_row = row.same_as
        assert replace(row, same_as=None) == tables.TABLES[original_table].experiments[original_row]
        actual, expected = (
            reproduce.get_variant_directories(tables.TABLES[name], tmp_path / name)
            for name in (table_name, original_table)
        )
        assert actual[row_name] == expected[original_row]


def test_table_is_written_and_only_missing_runs_are_repeated(tables, reproduce, tmp_path):
    options = tables.override_length(5) | {'default_hooks.snapshot': None}
    row = tables.Experiment('gdpp/mlp-gdpp_ring.py', options)
    table = tables.Table({'A': row}, tables.MIXTURE_COLUMNS, (1, 2))
    text = reproduce.reproduce_table(table, tmp_path, tmp_path, jobs=1)

    results = json.loads((tmp_path / 'results.json').read_text())['A']
    kl = [results[seed]['mixture/kl'] for seed in '12']
    assert kl[0] != kl[1] and results['1']['seconds'] > 0
    assert f'{np.mean(kl):.3f} ± {np.std(kl, ddof=1):.3f} |' in text
    assert (tmp_path / 'table.md').read_text() == text
    assert Image.open(tmp_path / 'plot.png').convert('L').getextrema() == (0, 255)

    kept_path, deleted_path = (tmp_path / f'A/seed-{seed}/final.pth' for seed in (1, 2))
    modification_time = kept_path.stat().st_mtime_ns
    deleted_path.unlink()
    assert reproduce.reproduce_table(table, tmp_path, tmp_path, jobs=1) == text
    assert deleted_path.exists() and kept_path.stat().st_mtime_ns == modification_time


def test_sweep_plots_last_value_against_setting(tables, tmp_path):
    last_values = {'A, b, 64': [1, 2], 'A, b, 128': [3], 'C, 64': [4]}
    groups = [
        RunGroup(name, [Run('', tmp_path, series={'kl': {10: 9.0, 20: value}}) for value in values])
        for name, values in last_values.items()
    ]
    table = tables.Table({}, {}, swept_setting='Batch size')
    assert importlib.import_module('plots').build_lines(table, groups, 'kl') == {
        'A, b': [{64: 1}, {64: 2}, {128: 3}],
        'C': [{64: 4}],
    }
