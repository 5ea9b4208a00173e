import sys

from helpers import run_subprocess


def test_import_does_not_load_optional_dependencies(photos):
    code = (
        'import sys, mmgdpp.cli; assert "torch" not in sys.modules\n'
        'from mmgdpp import FeatureTap, GDPPRegularizer, IncrementalLDA, LDAHead, gdpp_loss\n'
        'print({"mmagic", "mmengine", "mmcv", "sklearn", "PIL"} & set(sys.modules))\n'
        'sys.modules.update(mmagic=None, mmengine=None, mmcv=None)\n'
        'import mmgdpp.evaluation.functional, mmgdpp.utils.disk_cache\n'
        'from mmgdpp.datasets import ImageFolder, compute_fingerprint\n'
        'dataset = ImageFolder(sys.argv[1], 8)\n'
        'dataset.full_init()\n'
        'print(compute_fingerprint(dataset)["sample_count"])'
    )
    assert run_subprocess(sys.executable, '-c', code, str(photos)).split() == ['set()', '48']
