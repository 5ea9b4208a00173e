import shutil
from itertools import islice

import pytest
import torch
from helpers import build_config, train_model

from mmgdpp.datasets import stream
from mmgdpp.datasets.base import get_labels
from mmgdpp.engine import GenerativeRunner
from mmgdpp.errors import InputError
from mmgdpp.utils.checkpoint import read_checkpoint

KEY = 'train_cfg.class_balanced'


@pytest.fixture(scope='module')
def imbalanced_photos(photos, tmp_path_factory):
    """16 cats, 16 dogs and one owl."""
    root = shutil.copytree(photos, tmp_path_factory.mktemp('imbalanced') / 'photos')
    for path in sorted((root / 'owls').iterdir())[1:]:
        path.unlink()
    return root


@pytest.fixture
def read_indices(monkeypatch):
    """The dataset indices that training has read. The owl's is 32."""
    indices, fetch_batch = [], stream.fetch_batch

    def record_indices(dataset, batch_indices):
        indices.extend(batch_indices.tolist())
        return fetch_batch(dataset, batch_indices)

    monkeypatch.setattr(stream, 'fetch_batch', record_indices)
    return indices


@pytest.mark.parametrize(
    ('kind', 'options', 'expected'),
    [
        ('ldgan-cond', {}, True),
        ('ldgan-cond', {KEY: False}, False),
        ('ldgan-cond', {'train_dataloader.sampler.shuffle': False}, False),
        ('ldgan', {}, None),
        ('ldgan', {KEY: True}, True),
    ],
)
def test_conditional_runs_are_balanced_by_default(
    kind, options, expected, imbalanced_photos, read_indices, tmp_path
):
    train_model(kind, imbalanced_photos, tmp_path, options, max_iters=3)
    stored = read_checkpoint(tmp_path / 'final.pth')['config']
    assert stored['train_cfg'].get('class_balanced') == expected
    assert read_indices.count(32) in ([8] if expected else [0, 1])


@pytest.mark.parametrize('stored_value', [True, False, None])
def test_resumed_run_keeps_its_sampling(stored_value, imbalanced_photos, read_indices, tmp_path):
    train_model('ldgan-cond', imbalanced_photos, tmp_path, {KEY: bool(stored_value)}, max_iters=1)
    if stored_value is None:  # As release 0.5 stored it.
        checkpoint = read_checkpoint(tmp_path / 'final.pth')
        del checkpoint['config']['train_cfg']['class_balanced']
        for path in tmp_path.glob('*.pth'):
            torch.save(checkpoint, path)
    runner = train_model('ldgan-cond', imbalanced_photos, tmp_path, max_iters=3, resume=True)
    actual, dataset = read_indices.copy(), runner.train_dataloader.dataset
    labels = get_labels(dataset) if stored_value else None
    next(stream.stream_batches(dataset, 24, runner.seed, 0, balanced_labels=labels))
    assert actual == read_indices[24:]


def test_mmagic_dataset_is_balanced(imbalanced_photos, tmp_path):
    cfg = build_config('ldgan-cond', imbalanced_photos, {'work_dir': str(tmp_path)})
    cfg.train_dataloader.dataset = {
        'type': 'BasicConditionalDataset',
        'data_root': str(imbalanced_photos),
        'data_prefix': '',
        'pipeline': [{'type': 'LoadImageFromFile', 'key': 'gt'}, {'type': 'PackInputs'}],
    }
    batches = islice(GenerativeRunner.from_cfg(cfg).train_loop._iter_batches(), 3)
    labels = [item.gt_label.label for batch in batches for item in batch['data_samples']]
    assert torch.cat(labels).bincount().tolist() == [8, 8, 8]


def test_balancing_without_classes_is_rejected(photos, tmp_path):
    with pytest.raises(InputError, match='fewer than two classes'):
        train_model('ldgan', photos / 'cats', tmp_path, {KEY: True})
