import json

import numpy as np
from helpers import add_validation, build_config
from mmagic.evaluation.metrics import PrecisionAndRecall
from PIL import Image

from mmgdpp import plugin
from mmgdpp.datasets import ImageFolder
from mmgdpp.engine.hooks.score_hook import _build_record
from mmgdpp.utils.scores import Scores


def test_conditional_run_reports_classes_and_ignored_labels(photos, tmp_path):
    snapshot = {'_delete_': True, 'type': 'SnapshotHook'}
    cfg = build_config('ldgan-cond', photos, {'default_hooks.snapshot': snapshot})
    cfg.log_level = 'INFO'
    metric = {'type': 'FeatureMetrics', 'fake_nums': 60, 'measures': ['fid', 'coverage']}
    (tmp_path / 'val_results').mkdir()
    (tmp_path / 'val_results/iter_9.json').touch()  # As after an interrupted run.
    plugin.train(add_validation(cfg, metric, interval=1), tmp_path, max_iters=2)

    paths = sorted(tmp_path.glob('val_results/*'))
    assert [path.stem for path in paths] == ['iter_1', 'iter_2']
    result = json.loads(paths[-1].read_text())
    scores = Scores(result['metrics'], result['conditions'])
    assert scores['pixels-60/label_accuracy'] < 0.5 < scores['pixels-60/label_accuracy_real']
    assert scores['pixels-60/fid/owls'] > scores['pixels-60/fid_real/owls']
    assert scores.is_higher_better('pixels-60/coverage/owls')
    assert scores.is_higher_better('pixels-60/synthetic_train_accuracy')
    log = next(tmp_path.glob('*/*.log')).read_text()
    assert log.count('Conditions of pixels-60') == 1 and 'ignore their labels' in log
    assert 'label_accuracy (real)' in log and 'fid/owls' not in log

    records = json.loads((tmp_path / 'samples/iter_2.json').read_text())['conditions']
    assert {x['real_data'] for x in records} == {scores.conditions[0]['real_data']}
    grid = np.asarray(Image.open(tmp_path / 'samples/iter_2.png'))
    names = grid[:, : grid.shape[1] - 3 * (10 * 17 + 1)].reshape(3, -1)
    assert all(row.min() < 64 for row in names) and len(np.unique(names, axis=0)) == 3


def test_upstream_metric_gets_conditions_and_directions(photos):
    metric = PrecisionAndRecall.__new__(PrecisionAndRecall)  # Its constructor downloads VGG-16.
    vars(metric).update(prefix='PR', fake_nums=8, k=3)
    record = _build_record(metric, ImageFolder(photos, 8), Scores({'PR/recall': 0.5}))
    expected = {'size': 8, 'sample_count': 8, 'k': 3, 'higher_is_better': {'recall': True}}
    assert expected.items() <= record.items()
