"""Run exported programs where mmgdpp and OpenMMLab cannot be imported, and save the outputs."""

import sys
from pathlib import Path

import torch

sys.modules.update(dict.fromkeys(['mmgdpp', 'mmagic', 'mmcv', 'mmengine']))
for path in Path(sys.argv[1]).glob('*.pt2'):
    generator = torch.export.load(path).module()
    outputs = [generator(*inputs) for inputs in torch.load(path.with_suffix('.inputs'))]
    torch.save(outputs, path.with_suffix('.outputs'))
