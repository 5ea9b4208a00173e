import shutil

import pytest
import torch
from helpers import load_final_checkpoint, train_model

from mmgdpp.errors import InputError

FIRST_LAYER, LAST_LAYER = 'generator.noise2feat.conv.weight', 'generator.output_layer.conv.weight'


@pytest.mark.parametrize(('kind', 'noise_size'), [('ldgan-cond', 8 + 2), ('dcgan', 8)])
def test_load_from_across_class_counts(kind, noise_size, conditional_checkpoint, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / 'data', ignore=shutil.ignore_patterns('owls'))
    options = {
        'load_from': str(conditional_checkpoint),
        'optim_wrapper.generator.optimizer.lr': 0.0,
        'log_level': 'WARNING',
    }
    train_model(kind, data, tmp_path / 'run', options, max_iters=1)
    source = load_final_checkpoint(conditional_checkpoint.parent)['state_dict']
    tuned = load_final_checkpoint(tmp_path / 'run')['state_dict']
    assert len(tuned[FIRST_LAYER]) == noise_size
    assert torch.equal(tuned[FIRST_LAYER][:8], source[FIRST_LAYER][:8])
    assert torch.equal(tuned[LAST_LAYER], source[LAST_LAYER])
    log = next(tmp_path.glob('run/*/*.log')).read_text()
    assert f'newly initialized in: {FIRST_LAYER}' in log
    assert 'newly initialized: discriminator.output_layer' in log


def test_load_from_with_other_width_is_rejected(conditional_checkpoint, photos, tmp_path):
    options = {'load_from': str(conditional_checkpoint), 'width': 8}
    with pytest.raises(InputError, match='does not fit this config'):
        train_model('ldgan-cond', photos, tmp_path, options)
