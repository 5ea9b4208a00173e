"""Files that earlier releases wrote. Every later release must open them; never write them again.

Each directory of ``stored/v1`` is the work directory of one of ``helpers.MODEL_KINDS`` after step
60. Its ``samples.npy`` is the output of ``mmgdpp sample -n 4`` in release 0.1.

``stored/0.4.0`` holds a ``GDPPRegularizer`` state without pixel stages, and its next loss.

Each directory of ``stored/0.5.0`` is a work directory of that release after step 20, with its
samples. ``after_step_24.pt`` holds the generator and the augmentation of that release's resumed
run. The dataset's absolute path was stored as ``/data/photos``.

``stored/0.6.0/projected`` is such a directory too, from before the generator had clusters.
"""

import shutil

import frozen_features  # noqa: F401  (registers the stored configs' frozen network)
import numpy as np
import pytest
import torch
from helpers import MODEL_KINDS, ROOT, find_mismatched_keys, load_final_checkpoint

from mmgdpp import GDPPRegularizer, plugin
from mmgdpp.report import write_report
from mmgdpp.utils.checkpoint import read_checkpoint

STORED = ROOT / 'tests/stored/v1'
RELEASE_0_5 = STORED.parent / '0.5.0'
PROJECTED_0_6 = STORED.parent / '0.6.0/projected'
KINDS_0_5 = ['dcgan-pretrained', 'ldgan-cond', 'stylegan2']
CHECKPOINTS = [
    *(STORED / kind / 'iter_60.pth' for kind in MODEL_KINDS),
    *(RELEASE_0_5 / kind / 'iter_20.pth' for kind in KINDS_0_5),
    PROJECTED_0_6 / 'iter_20.pth',
]


@pytest.mark.parametrize('path', CHECKPOINTS, ids=lambda path: '/'.join(path.parts[-3:-1]))
def test_checkpoint_reproduces_samples(path, tmp_path):
    model = plugin.load_model(path).cpu()
    stored = read_checkpoint(path)['state_dict']
    torch.testing.assert_close(dict(model.state_dict()), dict(stored), rtol=0, atol=0)
    plugin.sample(model, 4, tmp_path / 'actual.npy')
    expected, actual = (
        np.load(p).astype(int) for p in (path.parent / 'samples.npy', tmp_path / 'actual.npy')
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


def resume_stored_run(directory, max_iters, photos, tmp_path):
    work_dir = shutil.copytree(directory, tmp_path / directory.name)
    cfg = plugin.load_config(next(work_dir.glob('*.py')), data=str(photos))
    plugin.train(cfg, work_dir, resume=True, max_iters=max_iters)
    return load_final_checkpoint(work_dir)


@pytest.mark.parametrize('kind', ['dcgan-pretrained', 'stylegan2'])
def test_release_0_5_run_restores_state(kind, photos, tmp_path):
    stored = read_checkpoint(RELEASE_0_5 / kind / 'iter_20.pth')
    restored = resume_stored_run(RELEASE_0_5 / kind, 20, photos, tmp_path)
    for key in ('state_dict', 'optimizer', 'gdpp', 'gdpp_pretrained', 'augment'):
        assert not find_mismatched_keys(stored[key], restored[key], key)


@pytest.mark.parametrize('kind', ['dcgan-pretrained', 'ldgan-cond'])
def test_release_0_5_run_matches_stored_continuation(kind, photos, tmp_path):
    """StyleGAN2 is absent because it now draws its style mixing differently."""
    start = read_checkpoint(RELEASE_0_5 / kind / 'iter_20.pth')['state_dict']
    expected = torch.load(RELEASE_0_5 / kind / 'after_step_24.pt')
    actual = resume_stored_run(RELEASE_0_5 / kind, 24, photos, tmp_path)
    errors, updates = (
        torch.cat(
            [
                (tensor - other[key]).flatten()
                for key, tensor in expected['state_dict'].items()
                if key.endswith('weight')
            ]
        )
        for other in (actual['state_dict'], start)
    )
    assert errors.norm() < 0.01 * updates.norm()
    torch.testing.assert_close(actual.get('augment'), expected.get('augment'))


def test_release_0_6_projected_run_restores_state(photos, tmp_path):
    stored = read_checkpoint(PROJECTED_0_6 / 'iter_20.pth')
    restored = resume_stored_run(PROJECTED_0_6, 20, photos, tmp_path)
    for key in ('state_dict', 'optimizer', 'gdpp_pretrained'):
        assert not find_mismatched_keys(stored[key], restored[key], key)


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
