"""The conditional directory configs follow their labels on real handwritten digits."""

import numpy as np
import pytest
from helpers import NO_VALIDATION, QUIET_OPTIONS
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from mmgdpp import plugin
from mmgdpp.models.sampling import Sampler

CLASS_SIZES = (150, 60, 20)
# Random features of the whole image, in place of a download.
FEATURES = {'type': 'Conv2d', 'in_channels': 3, 'out_channels': 16, 'kernel_size': 16}
GDPP_OPTIONS = {
    'default_hooks.gdpp.features': ['discriminator', FEATURES],
    'default_hooks.gdpp.pretrained.input_size': 16,
}
CONFIG_OPTIONS = {
    'gdpp/dcgan-gdpp_folder.py': GDPP_OPTIONS,
    'gdpp/projected-gdpp_folder.py': {
        'model.discriminator.features': FEATURES,
        'model.discriminator.input_size': 16,
    },
    'gdpp/stylegan2-gdpp_folder.py': {
        **GDPP_OPTIONS,
        # Equalized learning rates are too slow for so short a run.
        'optim_wrapper.generator.optimizer.lr': 0.05,
        'model.generator.num_mlps': 1,
        'model.loss_config.g_reg_weight': 0,
        'default_hooks.augment': None,
        'width': 4,
    },
    'ldgan/ldgan-cond_folder.py': GDPP_OPTIONS,
}


@pytest.fixture(scope='module')
def digits(tmp_path_factory):
    """Return a long-tailed directory of the digits 0 to 2, and a classifier of its pixels."""
    directory, data = tmp_path_factory.mktemp('digits'), load_digits(n_class=len(CLASS_SIZES))
    images = (data.images * 255 / 16).astype(np.uint8)
    for label, count in enumerate(CLASS_SIZES):
        (directory / str(label)).mkdir()
        for index, image in enumerate(images[data.target == label][:count]):
            Image.fromarray(image).save(directory / f'{label}/{index}.png')
    return directory, LogisticRegression().fit(data.data / 16, data.target)


def measure_label_accuracy(config, options, digits, work_dir):
    """Return the lowest accuracy of any class."""
    directory, classifier = digits
    common_options = {
        'size': 8,
        'width': 8,
        'model.num_classes': 'auto',
        'train_cfg.max_iters': 150,
        'train_dataloader.num_workers': 0,
        **NO_VALIDATION,
        **QUIET_OPTIONS,
    }
    cfg = plugin.load_config(f'mmgdpp::{config}', common_options | options, str(directory))
    model = plugin.train(cfg, work_dir).model
    return min(
        classifier.score(
            Sampler(model, label=label).draw_samples(50).div(255).mean(1).flatten(1), [label] * 50
        )
        for label in range(len(CLASS_SIZES))
    )


@pytest.mark.parametrize(('config', 'options'), CONFIG_OPTIONS.items(), ids=list(CONFIG_OPTIONS))
def test_samples_match_labels(config, options, digits, tmp_path):
    assert measure_label_accuracy(config, options, digits, tmp_path) > 0.6


def test_samples_ignore_labels_without_gdpp_weight(digits, tmp_path):
    options = GDPP_OPTIONS | {'default_hooks.gdpp.weight': 0}
    assert measure_label_accuracy('gdpp/dcgan-gdpp_folder.py', options, digits, tmp_path) < 0.4
