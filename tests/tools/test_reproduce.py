"""``tools/reproduce.py``, its tables and its plot."""

import importlib
import json

import numpy as np
import pytest
import torch
from helpers import ROOT
from PIL import Image

from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.utils.checkpoint import read_checkpoint


@pytest.fixture
def tables(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / 'tools')
    return importlib.import_module('tables')


@pytest.fixture
def reproduce(tables):
    return importlib.import_module('reproduce')


def test_rows_of_each_table_have_distinct_configs(tables, reproduce, tmp_path):
    for name, table in tables.TABLES.items():
        configs = [reproduce.load_experiment(row, tmp_path) for row in table.experiments.values()]
        assert len({repr(cfg.to_dict()) for cfg in configs}) == len(configs), name


def test_baseline_row_uses_baseline_learning_rate(tables, reproduce, tmp_path):
    rows = tables.TABLES['cifar10'].experiments.values()
    configs = [resolve_config(reproduce.load_experiment(row, tmp_path)) for row in rows]
    assert [bool(cfg.default_hooks.gdpp) for cfg in configs] == [False, True]
    baseline_rate, rate = (cfg.optim_wrapper.generator.optimizer.lr for cfg in configs)
    assert baseline_rate < rate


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


def test_rows_load_start_checkpoint(tables, reproduce, tmp_path):
    options = tables.override_length(2) | {'default_hooks.snapshot': None}
    start = tables.Experiment('gdpp/mlp-gdpp_ring.py', options)
    frozen = tables.Experiment(start.config, options | {'optim_wrapper.generator.optimizer.lr': 0})
    table = tables.Table({'A': frozen}, tables.MIXTURE_COLUMNS, (1,), start=start)
    reproduce.reproduce_table(table, tmp_path / 'table', tmp_path, jobs=1)
    expected, actual = (
        {k: v for k, v in read_checkpoint(path)['state_dict'].items() if k.startswith('generator.')}
        for path in (
            tmp_path / 'table-start/start/seed-0/final.pth',
            tmp_path / 'table/A/seed-1/final.pth',
        )
    )
    assert expected
    torch.testing.assert_close(actual, expected)
