import shutil

import frozen_features
import pytest
import torch
from generators import get_stored_checkpoint
from helpers import build_config, find_mismatched_keys
from hypothesis import given
from hypothesis import strategies as st
from mmagic.registry import MODELS
from mmengine import DefaultScope

from mmgdpp.engine import GenerativeRunner
from mmgdpp.engine.class_weights import Classes, transfer_class_weights
from mmgdpp.engine.config.resolution import resolve_config
from mmgdpp.engine.fine_tuning import prepare_fine_tuning
from mmgdpp.errors import InputError
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.checkpoint import load_weights, read_checkpoint

FIRST_LAYER, LAST_LAYER = 'generator.noise2feat.conv.weight', 'generator.output_layer.conv.weight'
NAME_LISTS = st.lists(st.sampled_from('abcde'), unique=True)


def build_model(model_cfg):
    with DefaultScope.overwrite_default_scope('mmagic'):
        return MODELS.build(model_cfg)


def resolve_model(cfg):
    return resolve_config(cfg).to_dict()['model']


def create_checkpoint(model_cfg, class_names=()):
    """Return a checkpoint in which no floating-point tensor has its initial value."""
    weights = build_model(model_cfg).state_dict()
    for tensor in weights.values():
        tensor += torch.rand_like(tensor) if tensor.is_floating_point() else 1
    dataset = {'class_names': class_names}
    return {'config': {'model': model_cfg}, 'dataset': dataset, 'state_dict': weights}


def fine_tune(model_cfg, checkpoint, class_names=()):
    """Return the model's initial state, its state after loading, and the notices."""
    model, checkpoint = build_model(model_cfg), dict(checkpoint)
    initial = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    with DefaultScope.overwrite_default_scope('mmagic'):
        notices = prepare_fine_tuning(model, model_cfg, checkpoint, class_names)
    load_weights(model, checkpoint, 'source.pth')
    return initial, model.state_dict(), ' '.join(notices)


def test_only_the_networks_carry_over():
    checkpoint = read_checkpoint(get_stored_checkpoint('ldgan-pggan'))
    stored = checkpoint['state_dict']
    stored['_extra_state'] += 1
    initial, tuned, notices = fine_tune(checkpoint['config']['model'], checkpoint)
    assert not notices
    for key, tensor in tuned.items():
        source_key = key.replace('generator_ema.module', 'generator')
        is_kept = source_key.startswith(('generator.', 'discriminator.')) and '.lda.' not in key
        assert torch.equal(tensor, stored[source_key] if is_kept else initial[key]), key
    for key in ('generator_ema.steps', 'shown_nkimg', 'discriminator.decision.linear1.lda.counts'):
        assert stored[key].all() and not tuned[key].any()


@pytest.mark.parametrize(
    ('names', 'generated', 'source_rows'),
    [
        (['ants', 'cats', 'dogs'], None, [None, 0, 1]),
        (['cats', 'owls'], None, [0, 2]),
        (['cats', 'dogs', 'owls'], ['dogs', 'owls'], [1, 2]),
        (None, None, []),
    ],
)
def test_label_weights_follow_class_names(names, generated, source_rows):
    checkpoint = read_checkpoint(get_stored_checkpoint('ldgan-cond'))
    classes = dict(num_classes=names and len(names), class_names=names, generated_classes=generated)
    initial, tuned, notices = fine_tune(checkpoint['config']['model'] | classes, checkpoint)
    stored = checkpoint['state_dict']
    label_rows = [
        initial[FIRST_LAYER][index] if row is None else stored[FIRST_LAYER][8 + row]
        for index, row in enumerate(source_rows, 8)
    ]
    assert torch.equal(tuned[FIRST_LAYER], torch.stack([*stored[FIRST_LAYER][:8], *label_rows]))
    assert torch.equal(tuned[LAST_LAYER], stored[LAST_LAYER])
    assert notices.endswith('newly initialized: ants') if None in source_rows else not notices


def test_conditional_stylegan2_gives_the_same_styles_for_reordered_classes(photos):
    model_cfg = resolve_model(frozen_features.build_config('stylegan2', photos))
    configs = [
        model_cfg | {'num_classes': 3, 'class_names': list(names)} for names in ('abc', 'cab')
    ]
    checkpoint = create_checkpoint(configs[0])
    source, target = map(build_model, configs)
    source.load_state_dict(checkpoint['state_dict'])
    target.load_state_dict(fine_tune(configs[1], checkpoint)[1])
    expected, actual, other = (
        model.generator.style_mapping(Sampler(model, label=label).draw_inputs(4)[0])[:, :8]
        for model, label in ((source, 'a'), (target, 'a'), (target, 'c'))
    )
    torch.testing.assert_close(actual, expected)
    assert not torch.allclose(other, expected)


def test_embeddings_of_mmagic_networks_follow_dataset_names():
    options = {'base_channels': 8, 'with_spectral_norm': True}
    model_cfg = {
        'type': 'SAGAN',
        'num_classes': 2,
        'data_preprocessor': {'type': 'DataPreprocessor'},
        'generator': {'type': 'SAGANGenerator', 'output_scale': 32, **options},
        'discriminator': {'type': 'ProjDiscriminator', 'input_scale': 32, **options},
    }
    checkpoint = create_checkpoint(model_cfg, ['b', 'c'])
    initial, tuned, _ = fine_tune(model_cfg, checkpoint, ['a', 'b'])
    keys = [key for key in tuned if key.endswith(('embedding.weight_orig', 'proj_y.weight_orig'))]
    assert {key.partition('.')[0] for key in keys} == {'generator', 'discriminator'}
    for key in keys:
        expected = torch.stack([initial[key][0], checkpoint['state_dict'][key][0]])
        assert torch.equal(tuned[key], expected)


@given(NAME_LISTS, NAME_LISTS, st.integers(0, 2))
def test_transfer_keeps_exactly_the_common_classes(old, new, shared_count):
    stored = torch.tensor([[*range(1, shared_count + 1), *map(ord, old)]], dtype=torch.long)
    initial = torch.zeros(1, shared_count + len(new), dtype=torch.long)
    actual = transfer_class_weights(stored, initial, {1: 'real'}, Classes(old), Classes(new))
    assert actual[0].tolist() == [*range(1, shared_count + 1), *(ord(c) * (c in old) for c in new)]


@pytest.mark.parametrize(
    ('source', 'target'), [('dcgan', 'ldgan-cond'), ('ldgan-cond', 'dcgan'), ('ldgan', 'dcgan')]
)
def test_runner_replaces_only_the_head_for_another_loss(source, target, photos, tmp_path):
    path = shutil.copy(get_stored_checkpoint(source), tmp_path / 'source.pth')
    options = {'load_from': str(path), 'log_level': 'WARNING', 'work_dir': str(tmp_path / 'run')}
    runner = GenerativeRunner.from_cfg(build_config(target, photos, options | {'width': 2}))
    assert runner.train_loop
    runner.load_or_resume()
    stored, tuned = read_checkpoint(path)['state_dict'], runner.model.state_dict()
    keys = [LAST_LAYER, *(key for key in stored if key.startswith('discriminator.downsamples'))]
    assert not find_mismatched_keys(*({k: each[k].cpu() for k in keys} for each in (stored, tuned)))
    assert torch.equal(tuned[FIRST_LAYER][:8].cpu(), stored[FIRST_LAYER][:8])
    log = next(tmp_path.glob('run/*/*.log')).read_text()
    assert 'layers are newly initialized: discriminator.output_layer' in log


@pytest.mark.parametrize(
    ('source', 'target', 'options'),
    [
        ('dcgan', 'stylegan2', {}),
        ('dcgan', 'dcgan', {'width': 8}),
        ('dcgan', 'dcgan', {'size': 32}),
        ('dcgan', 'dcgan', {'model.noise_size': 11, 'model.generator.noise_size': 11}),
        ('pggan', 'pggan', {'width': 8}),
        ('stylegan2', 'stylegan2', {'size': 16}),
        ('stylegan2', 'stylegan2', {'model.generator.num_mlps': 1}),
    ],
)
def test_other_networks_are_rejected(source, target, options, photos):
    checkpoint = create_checkpoint(resolve_model(frozen_features.build_config(source, photos)))
    with pytest.raises(InputError, match=r'source\.pth does not fit this config'):
        fine_tune(resolve_model(frozen_features.build_config(target, photos, options)), checkpoint)


def test_layers_named_by_resolution_carry_over_to_a_larger_size():
    checkpoint = read_checkpoint(get_stored_checkpoint('pggan'))
    model_cfg = checkpoint['config']['model']
    model_cfg['generator']['out_scale'] = model_cfg['discriminator']['in_scale'] = 32
    _, tuned, notices = fine_tune(model_cfg, checkpoint)
    stored = checkpoint['state_dict']
    keys = [key for key in stored if key.startswith(('generator.', 'discriminator.'))]
    assert all(torch.equal(tuned[key], stored[key]) for key in keys)
    assert 'generator.torgb_layers.3' in notices and 'torgb_layers.2' not in notices


def test_average_alone_initializes_the_generator():
    checkpoint = read_checkpoint(get_stored_checkpoint('dcgan'))
    average = {
        key.replace('.module', ''): tensor
        for key, tensor in checkpoint['state_dict'].items()
        if key.startswith('generator_ema')
    }
    _, tuned, notices = fine_tune(checkpoint['config']['model'], {'state_dict': average})
    assert torch.equal(tuned[LAST_LAYER], average[LAST_LAYER.replace('generator', 'generator_ema')])
    assert 'newly initialized: discriminator.' in notices
