import gc
import os
import signal

import pytest
import torch
from hypothesis import settings

import mmgdpp.plugin  # noqa: F401  (must precede every MMagic import)
from mmgdpp.core.gdpp.backbone import TimmBackbone, list_stage_channels
from mmgdpp.engine.config.gdpp_features import DEFAULT_NETWORK

settings.register_profile('seeded', derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile('seeded')
os.environ['OMP_NUM_THREADS'] = '1'
torch.set_num_threads(1)
# A shell starts background jobs with SIGINT ignored, and several tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    if not torch.cuda.is_available():
        for item in items:
            if item.get_closest_marker('gpu'):
                item.add_marker(pytest.mark.skip(reason='needs a CUDA device'))


@pytest.fixture(scope='session', autouse=True)
def use_temporary_cache(tmp_path_factory):
    os.environ['MMGDPP_CACHE'] = str(tmp_path_factory.mktemp('cache'))


@pytest.fixture(scope='module', autouse=True)
def freeze_surviving_objects():
    """Exclude the imported libraries from later garbage collections, which each take a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def set_fixed_seed():
    torch.manual_seed(0)


@pytest.fixture(scope='session')
def photos(tmp_path_factory):
    from sample_data import write_photos

    return write_photos(tmp_path_factory.mktemp('photos'))


@pytest.fixture(scope='session')
def published(tmp_path_factory):
    from sample_data import write_published

    return write_published(tmp_path_factory.mktemp('published'))


@pytest.fixture
def any_cifar_files(monkeypatch):
    """torchvision accepts only the published files' hashes."""
    monkeypatch.setattr(
        'torchvision.datasets.cifar.check_integrity', lambda path, md5: os.path.isfile(path)
    )


@pytest.fixture(scope='session')
def conditional_checkpoint(photos, tmp_path_factory):
    from helpers import train_model

    work_dir = tmp_path_factory.mktemp('conditional')
    train_model('ldgan-cond', photos, work_dir)
    return work_dir / 'final.pth'


@pytest.fixture(autouse=True)
def replace_default_network(monkeypatch):
    """Use a small network in place of the one that GDPP would download."""
    from frozen_features import TinyFeatures

    def build_backbone(name, stages, input_size, weights):
        if name == DEFAULT_NETWORK and weights is None:
            torch.manual_seed(0)  # FrozenNetwork restores the generator's state.
            return TinyFeatures()
        return TimmBackbone(name, stages, input_size, weights)

    def list_channels(name, stages):
        is_replaced = name == DEFAULT_NETWORK
        return [TinyFeatures.channel_count] if is_replaced else list_stage_channels(name, stages)

    monkeypatch.setattr('mmgdpp.core.frozen_network.TimmBackbone', build_backbone)
    monkeypatch.setattr('mmgdpp.core.frozen_network.list_stage_channels', list_channels)
