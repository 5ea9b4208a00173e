import sys

import pytest
import torch
from helpers import ROOT, run_subprocess
from mmagic.registry import DATASETS, METRICS, MODELS, TRANSFORMS
from mmengine import Config

from mmgdpp.compat.mmcv_ops import _TorchOps

UNPATCHED_PROGRAM = """
import sys
from mmengine import Config
from mmengine.runner import Runner
for attempt in (
    lambda: __import__('mmagic.models'),
    lambda: __import__('mmcv.ops'),
    lambda: Config._get_cfg_path('mmgdpp::gdpp/dcgan-gdpp_digits.py', ''),
    lambda: Config._get_cfg_path('mmagic::wgan-gp/metafile.yml', ''),
    lambda: Runner.register_default_hooks(None, {'gdpp': None}),
):
    try:
        attempt()
    except Exception as error:
        print('failed', type(error).__name__)
print(Config.fromfile(sys.argv[1]).default_hooks.gdpp.type)
import mmagic.registry
print(mmagic.registry.MODELS.get('WGANGP').__module__)
"""


def test_each_patch_is_required_and_installed_by_custom_imports():
    config = ROOT / 'configs/gdpp/mmagic/wgangp-gdpp_GN_1xb64-160kiters_celeba-cropped-128x128.py'
    output = run_subprocess(sys.executable, '-c', UNPATCHED_PROGRAM, config)
    assert output.count('failed') == 5 and output.split('failed')[-1].startswith(' AssertionError')
    assert output.split()[-2:] == ['GDPPHook', 'mmgdpp.models.gans.wgan_gp']


def test_plugin_import_does_not_load_diffusers():
    code = 'import sys, mmgdpp.plugin; print({"diffusers", "lpips"} & set(sys.modules))'
    assert run_subprocess(sys.executable, '-c', code).strip() == 'set()'


def test_other_mmagic_modules_load_on_demand():
    network = MODELS.build(
        {'type': 'mmagic.SRCNNNet', 'channels': (3, 4, 4, 3), 'upscale_factor': 2}
    )
    assert network(torch.rand(1, 3, 8, 8)).shape == (1, 3, 16, 16)
    assert METRICS.get('PSNR') and TRANSFORMS.get('Flip') and DATASETS.get('MSCOCO')
    from mmagic.evaluation import psnr
    from mmagic.models import CycleGAN, L1Loss

    assert callable(psnr) and MODELS.get('CycleGAN') is CycleGAN and MODELS.get('L1Loss') is L1Loss


def test_unavailable_component_raises_with_cause(monkeypatch):
    monkeypatch.setitem(sys.modules, 'albumentations', None)
    with pytest.raises(ImportError, match='albumentations'):
        TRANSFORMS.get('PairedAlbuTransForms')
    with pytest.raises(RuntimeError, match='nms needs the full build of MMCV'):
        _TorchOps('ops').nms()


def test_torch_op_passes_gradcheck_through_mmcv_wrapper():
    from mmcv.ops.fused_bias_leakyrelu import FusedBiasLeakyReLUFunction, bias_leakyrelu_ref

    x, bias = (torch.randn(s).double().requires_grad_() for s in ((2, 3, 4, 4), 3))

    def apply_op(x):
        return FusedBiasLeakyReLUFunction.apply(x, bias, 0.2, 1.5)

    torch.testing.assert_close(apply_op(x), bias_leakyrelu_ref(x, bias, 0.2, 1.5))
    assert torch.autograd.gradcheck(apply_op, x) and torch.autograd.gradgradcheck(apply_op, x)


def test_config_inherits_from_packaged_config(tmp_path):
    path = tmp_path / 'custom.py'
    path.write_text("_base_ = 'mmgdpp::gdpp/dcgan-gdpp_digits.py'\nwidth = 8\n")
    assert Config.fromfile(path).default_hooks.gdpp.type == 'GDPPHook'
    path.write_text("_base_ = 'mmgdpp::gdpp/dcgan.py'\n")
    with pytest.raises(FileNotFoundError, match=r'contains: .*dcgan-gdpp_digits\.py'):
        Config.fromfile(path)
