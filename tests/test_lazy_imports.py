import sys

from helpers import run_subprocess


def test_import_does_not_load_optional_dependencies():
    code = (
        'import sys, mmgdpp.cli; assert "torch" not in sys.modules\n'
        'from mmgdpp import FeatureTap, GDPPRegularizer, IncrementalLDA, LDAHead, gdpp_loss\n'
        'print({"mmagic", "mmengine", "mmcv", "sklearn", "PIL"} & set(sys.modules))'
    )
    assert run_subprocess(sys.executable, '-c', code).strip() == 'set()'
