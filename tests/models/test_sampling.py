import pytest
import torch
from generators import IMAGE_KINDS, build_model

from mmgdpp.models.sampling import CHUNK_SIZE, Sampler
from mmgdpp.utils.seeding import use_stream_seed


@pytest.mark.parametrize('kind', ['ldgan-cond', 'pggan', 'stylegan2'])
def test_samples_do_not_depend_on_count(kind, monkeypatch):
    monkeypatch.setattr('mmgdpp.models.sampling._CPU_PART_ELEMENTS', 10_000)
    sampler = Sampler(build_model(kind), seed=3)
    many = sampler.draw_samples(300)
    for count in (1, 2, 3, 9, 200, 257):
        assert torch.equal(sampler.draw_samples(count), many[:count])
    for index, chunk in enumerate(many.split(CHUNK_SIZE)):
        with torch.no_grad(), sampler.use_eval_mode(), use_stream_seed(3, 'samples', index):
            expected = sampler.render(*sampler.draw_noise(CHUNK_SIZE))  # As one batch.
        assert (chunk - expected[: len(chunk)]).abs().max() < 0.51


@pytest.mark.parametrize(('count', 'expected'), [(1, [1]), (2, [1, 1]), (7, [1, 1, 2, 4])])
def test_small_count_renders_small_batches(count, expected):
    sampler, batch_sizes = Sampler(build_model('dcgan')), []
    sampler.generator.register_forward_pre_hook(lambda _, args: batch_sizes.append(len(args[0])))
    sampler.draw_samples(count)
    assert batch_sizes == expected


@pytest.mark.parametrize('kind', IMAGE_KINDS)
def test_truncation_reduces_diversity(kind):
    model = build_model(kind)
    deviations = []
    for truncation in (0, 0.3, 1):
        sampler = Sampler(model, label=1 if Sampler(model).classes else None, truncation=truncation)
        with torch.no_grad():
            images = sampler.render(*sampler.draw_inputs(32), sampler.get_stored_layer_noise())
        deviations.append(images.std(0).mean())
    assert deviations[0] < 1e-3 < deviations[1] < 0.8 * deviations[2]


@pytest.mark.parametrize(('kind', 'noise_size'), [('vae', 7), ('ldgan-cond', 8)])
def test_truncation_keeps_class_and_constant(kind, noise_size):
    model = build_model(kind)
    noise, labels = Sampler(model).draw_inputs(8)
    actual = Sampler(model, truncation=0.5).render(noise, labels)
    noise[:, :noise_size] *= 0.5
    assert torch.equal(actual, Sampler(model).render(noise, labels))


def test_stylegan_truncation_matches_upstream():
    model = build_model('stylegan2')
    sampler, noise = Sampler(model, truncation=0.5), torch.randn(4, 8)
    mean_latent = model.generator.get_mean_latent(2**16)
    expected = model.generator(
        noise, truncation=0.5, truncation_latent=mean_latent, randomize_noise=False
    )
    actual = sampler.render(noise, None, sampler.get_stored_layer_noise())
    assert (actual - (127.5 * expected.flip(1) + 127.5).clamp(0, 255)).abs().mean() < 1
