import os
import re
import runpy
import sys

import pytest
import torch
from helpers import ROOT

EXAMPLES = ROOT / 'examples'


@pytest.mark.parametrize('name', ['gdpp_ring.py', 'gdpp_lightning.py'])
def test_example_trains_with_gdpp(name, monkeypatch, tmp_path, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr('os.environ', dict(os.environ))  # Lightning sets its seed.
    monkeypatch.setattr(sys, 'argv', [name, '--steps', '5'])
    weights = []

    def record_weight(module, args, output):
        if hasattr(module, 'auto_weight'):
            weights.append(module.log_vars['gdpp_weight'])

    with torch.nn.modules.module.register_module_forward_hook(record_weight):
        runpy.run_path(str(EXAMPLES / name), run_name='__main__')
    assert len(weights) == 5 and min(weights) > 0
    assert re.search(r'modes: \d of 8', capsys.readouterr().out)


def test_coverage_counts_modes(capsys):
    example = runpy.run_path(str(EXAMPLES / 'gdpp_ring.py'))
    example['print_coverage'](lambda noise: example['MEANS'][torch.arange(len(noise)) % 5])
    assert capsys.readouterr().out == 'modes: 5 of 8, high quality: 100%\n'
