from collections import Counter

import pytest
from helpers import build_config, build_mmengine_runner, train_model
from sample_data import CLASSES, make_image

from mmgdpp.errors import InputError
from mmgdpp.models.sampling import Sampler
from mmgdpp.plugin import load_model

FAST_OPTIONS = {
    'optim_wrapper.generator.optimizer.lr': 4e-3,
    'optim_wrapper.discriminator.optimizer.lr': 2e-3,
    'train_dataloader.batch_size': 16,
}


def test_conditional_model_learns_classes_and_excludes_negatives(photos, tmp_path):
    options = FAST_OPTIONS | {'model.generated_classes': ['owls', 0]}
    model = train_model('ldgan-cond', photos, tmp_path, options, max_iters=500).model
    assert model.class_names == list(CLASSES) and len(model.head.lda.counts) == 3 + 2
    for label, channel in (('cats', 0), (2, 2), ('2', 2)):
        colors = Sampler(model, label=label).draw_samples(50).float().mean((2, 3))
        assert (colors.argmax(1) == channel).all()
        expected = [191 if index == channel else 64 for index in range(3)]
        assert colors.mean(0).tolist() == pytest.approx(expected, abs=20)
    assert Counter(Sampler(model).draw_chunk(0, 200).labels.tolist()).keys() == {0, 2}
    with pytest.raises(InputError, match=r'only as a negative.*cats, owls'):
        Sampler(model, label='dogs')
    with pytest.raises(InputError, match=r'0 to 2.*cats, dogs, owls'):
        Sampler(model, label=3)


@pytest.mark.parametrize(('statistics', 'step_count'), [(True, 150), ('auto', 300)])
def test_single_generated_class_preserves_mean_color(statistics, step_count, photos, tmp_path):
    """With statistics of its own, the generated batch takes the mean color of all classes."""
    options = FAST_OPTIONS | {
        'model.generated_classes': ['dogs'],
        'model.shared_batch_norm': statistics,
    }
    model = train_model('ldgan-cond', photos, tmp_path, options, max_iters=step_count).model
    color = Sampler(model).draw_samples(50).float().mean((0, 2, 3))
    assert color.tolist() == pytest.approx([64, 191, 64], abs=20)


def test_conditional_model_without_negatives_uses_separate_statistics(photos, tmp_path):
    options = {'default_hooks.gdpp': {'type': 'GDPPHook', 'features': 'discriminator'}}
    runner = train_model('ldgan-cond', photos, tmp_path, options, max_iters=4)
    assert not runner.model.shared_batch_norm and runner.cfg.model.shared_batch_norm == 'matched'
    assert runner.message_hub.get_scalar('train/loss_gdpp').current() > 0


def test_discriminator_receives_no_labels(photos, tmp_path):
    runner = build_mmengine_runner(
        build_config('ldgan-cond', photos, {'model.num_classes': 3}), tmp_path
    )
    calls = set()
    runner.model.discriminator.register_forward_pre_hook(
        lambda _, args, kwargs: calls.add((*(x.shape for x in args), *kwargs)), with_kwargs=True
    )
    runner.train()
    assert calls == {((8, 3, 16, 16),)}


def test_missing_labels_raise_before_training(tmp_path, tmp_path_factory):
    for index in range(8):
        make_image(index).save(tmp_path / f'{index}.png')
    with pytest.raises(InputError, match='subdirectory named after its class'):
        train_model('ldgan-cond', tmp_path, tmp_path_factory.mktemp('run'))


def test_numeric_class_name_resolves_equally_in_config_and_label(tmp_path):
    for name in ('1', '10', '2'):
        (tmp_path / 'data' / name).mkdir(parents=True)
        for index in range(3):
            make_image(index).save(tmp_path / 'data' / name / f'{index}.png')
    options = {'model.generated_classes': [1, 10]}
    train_model('ldgan-cond', tmp_path / 'data', tmp_path / 'run', options, max_iters=1)
    model = load_model(tmp_path / 'run/final.pth')
    assert [model.class_names[index] for index in model.generated_classes] == ['1', '10']
    assert {model.class_names[Sampler(model, label=label).label] for label in (1, '1')} == {'1'}
