import pytest
import torch
from frozen_features import TinyFeatures
from helpers import build_config, load_final_checkpoint
from mmagic.registry import MODELS

from mmgdpp import plugin
from mmgdpp.core.frozen_network import FrozenNetwork
from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.engine.step import GeneratorTerm


@MODELS.register_module()
class RecordingTerm(GeneratorTerm):
    loss_name = 'loss_recording'
    network = FrozenNetwork(TinyFeatures(), input_size=8)

    def __init__(self, name):
        self.name, self.weight, self.records = name, LossWeight(2), []

    def compute_loss(self, step):
        maps = step.get_feature_maps(self.network, step.convert_to_rgb(step.fake_images))
        self.records.append((maps[0], step.real_images, step.real_labels, step.fake_labels))
        return maps[0].mean()

    def state_dict(self):
        return {'record_count': len(self.records)}

    def load_state_dict(self, state):
        self.records = [None] * state['record_count']


def train_with_terms(kind, photos, work_dir, max_iters):
    terms = [{'type': 'RecordingTerm', 'name': name} for name in ('first', 'second')]
    cfg = build_config(kind, photos)
    cfg.default_hooks.update(gdpp=None, terms={'type': 'GeneratorTermHook', 'terms': terms})
    runner = plugin.train(cfg, work_dir, resume=True, max_iters=max_iters)
    return runner, next(hook.terms for hook in runner.hooks if hasattr(hook, 'terms'))


def test_terms_share_one_network_pass_and_resume(photos, tmp_path):
    runner, (first, second) = train_with_terms('dcgan', photos, tmp_path, 1)
    [(maps, real_images, _, fake_labels)] = first.records
    assert second.records[0][0] is maps
    assert real_images.shape == (8, 3, 16, 16) and fake_labels is None
    logged = runner.message_hub.get_scalar('train/loss_recording').current()
    assert logged == pytest.approx(4 * maps.mean().item())
    train_with_terms('dcgan', photos, tmp_path, 3)
    assert load_final_checkpoint(tmp_path)['second'] == {'record_count': 3}


def test_step_has_the_labels_of_a_conditional_model(photos, tmp_path):
    runner, (term, _) = train_with_terms('ldgan-cond', photos, tmp_path, 4)
    for index in (2, 3):
        labels = torch.cat([record[index] for record in term.records])
        assert set(labels.tolist()) == set(runner.model.generated_classes)
