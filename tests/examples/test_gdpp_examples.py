import importlib
import os
import re
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT
from PIL import Image, ImageColor
from torch import nn

from mmgdpp import GDPPRegularizer

EXAMPLES = ROOT / 'examples'


@pytest.mark.parametrize('name', ['gdpp_ring.py', 'gdpp_lightning.py'])
def test_example_trains_with_gdpp(name, monkeypatch, tmp_path, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr('os.environ', dict(os.environ))  # Lightning sets its seed.
    monkeypatch.setattr(sys, 'argv', [name, '--steps', '5'])
    weights = []

    def record_weight(module, args, output):
        if isinstance(module, GDPPRegularizer):
            weights.append(module.log_vars['gdpp_weight'])

    with torch.nn.modules.module.register_module_forward_hook(record_weight):
        runpy.run_path(str(EXAMPLES / name), run_name='__main__')
    assert len(weights) == 5 and min(weights) > 0
    assert re.search(r'modes: \d of 8', capsys.readouterr().out)


def test_coverage_counts_modes(capsys):
    example = runpy.run_path(str(EXAMPLES / 'gdpp_ring.py'))
    example['print_coverage'](lambda noise: example['MEANS'][torch.arange(len(noise)) % 5])
    assert capsys.readouterr().out == 'modes: 5 of 8, high quality: 100%\n'


def test_gdpp_increases_mode_count(monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    example, mode_counts = importlib.import_module('gdpp_ring'), []
    for ratio in (0, 1):
        monkeypatch.setattr(example, 'GDPPRegularizer', partial(GDPPRegularizer, ratio=ratio))
        torch.manual_seed(1)
        example.print_coverage(example.train_generator(800))
        mode_counts.append(int(capsys.readouterr().out.split()[1]))
    assert mode_counts[0] < mode_counts[1] == 8


def test_image_example_fine_tunes_loaded_generator(monkeypatch, tmp_path):
    monkeypatch.setattr('mmgdpp.core.frozen_network.TimmBackbone', lambda *_: nn.AvgPool2d(16))
    monkeypatch.chdir(tmp_path)
    means = []
    for name, flags in (('red', []), ('blue', ['--load', 'red_run/generator.pt'])):
        Path(name, 'a').mkdir(parents=True)
        for index, noise in enumerate(np.random.default_rng(0).integers(170, size=(16, 2, 2, 3))):
            pixels = noise + np.array(ImageColor.getrgb(name)) / 3
            Image.fromarray(pixels.astype('u1')).save(f'{name}/a/{index}.png')
        monkeypatch.setattr(sys, 'argv', ['', name, f'{name}_run', '--steps', '30', *flags])
        runpy.run_path(str(EXAMPLES / 'gdpp_images.py'), run_name='__main__')
        means.append(np.load(f'{name}_run/samples.npy').mean((0, 1, 2)))
    assert [mean.argmax() for mean in means] == [0, 2], means
