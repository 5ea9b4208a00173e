"""Files that earlier releases wrote. Every later release must open them; never write them again.

Each directory of ``stored/v1`` is the work directory of one of ``helpers.MODEL_KINDS`` after step
60. Its ``samples.npy`` is the output of ``mmgdpp sample -n 4`` in release 0.1.

``stored/0.4.0`` holds a ``GDPPRegularizer`` state without pixel stages, and its next loss.
"""

import shutil

import numpy as np
import pytest
import torch
from helpers import MODEL_KINDS, ROOT, load_final_checkpoint

from mmgdpp import GDPPRegularizer, plugin
from mmgdpp.report import write_report
from mmgdpp.utils.checkpoint import read_checkpoint

STORED = ROOT / 'tests/stored/v1'


@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_version_1_checkpoint_reproduces_samples(kind, tmp_path):
    model = plugin.load_model(STORED / kind / 'iter_60.pth').cpu()
    stored = read_checkpoint(STORED / kind / 'iter_60.pth')['state_dict']
    torch.testing.assert_close(dict(model.state_dict()), dict(stored), rtol=0, atol=0)
    plugin.sample(model, 4, tmp_path / 'actual.npy')
    expected, actual = (
        np.load(p).astype(int) for p in (STORED / kind / 'samples.npy', tmp_path / 'actual.npy')
    )
    assert expected.std() > 1 and np.abs(actual - expected).max() <= 1


@pytest.mark.parametrize('kind', MODEL_KINDS)
def test_version_1_run_resumes_from_dumped_config(kind, photos, tmp_path):
    work_dir = shutil.copytree(STORED / kind, tmp_path / kind)
    cfg = plugin.load_config(next(work_dir.glob('*.py')), data=str(photos))
    runner = plugin.train(cfg, work_dir, resume=True, max_iters=62)
    assert load_final_checkpoint(work_dir)['meta']['samples_seen'] == 62 * 8
    assert 'train/loss_gdpp' in runner.message_hub.log_scalars or 'ldgan' in kind
    steps = [s['step'] for o in runner.optimizers for s in o.optimizer.state.values()]
    assert max(steps) > 2, 'the optimizer state was reset'


def test_version_1_run_is_reported(tmp_path):
    statement = write_report([STORED / 'dcgan'], tmp_path / 'r.html')[0]
    assert statement.startswith('dcgan has no coverage figure after 60 steps.')
    assert 'measured on pixels' in statement
    assert '<figcaption>loss_gdpp</figcaption>' in (tmp_path / 'r.html').read_text()


def test_state_without_pixel_stages_reproduces_loss():
    stored = torch.load(STORED.parent / '0.4.0/regularizer.pt')
    options = {'input_size': 8, 'min_crop': 1, 'batch_weight': 0}
    regularizer = GDPPRegularizer(1, features=torch.nn.AvgPool2d(2), **options)
    regularizer.load_state_dict(stored['state_dict'])
    assert regularizer(stored['next_images']).item() == pytest.approx(
        stored['next_loss'].item(), rel=1e-4
    )
