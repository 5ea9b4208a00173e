import cv2
import pytest
import torch
from generators import build_model
from mmagic.registry import MODELS
from stylegan2_config import build_stylegan2_config

from mmgdpp import plugin
from mmgdpp.engine.optim.finite_guard import FiniteGuard


@pytest.mark.parametrize(
    ('network', 'options'),
    [('Generator', {'out_size': 256, 'style_channels': 8}), ('Discriminator', {'in_size': 256})],
)
def test_width_128_has_upstream_parameters(network, options):
    def get_shapes(**cfg):
        with torch.device('meta'):
            return {key: value.shape for key, value in MODELS.build(cfg).state_dict().items()}

    expected = get_shapes(type=f'StyleGAN2{network}', **options)
    assert get_shapes(type=f'ScalableStyleGAN2{network}', width=128, **options) == expected


def build_small_model(num_classes=None, **options):
    cfg = {'width': 1, 'out_size': 8, 'style_channels': 4, 'num_mlps': 1, **options}
    generator = {'type': 'ScalableStyleGAN2Generator', **cfg}
    return MODELS.build({'type': 'StyleGAN2', 'generator': generator, 'num_classes': num_classes})


@pytest.mark.parametrize(
    ('options', 'expected'),
    [
        ({'mix_prob': 1}, {1, 2, 3}),
        ({'mix_prob': 0.5}, {1, 2, 3, 4}),
        ({'mix_prob': 0}, {4}),
        ({'default_style_mode': 'single'}, {4}),
    ],
)
def test_style_mixing_has_mmagics_crossover_layers(options, expected):
    model, first_style_counts = build_small_model(**options), set()
    for _ in range(30):
        latents = model.generate_mixed_styles(None, 2, return_latent_only=True)
        count = int((latents == latents[:, :1]).all(2).all(0).sum())
        assert (latents[:, count:] == latents[:, -1:]).all()
        first_style_counts.add(count)
    assert first_style_counts == expected


@pytest.mark.parametrize(
    ('accumulation', 'options', 'r1_steps', 'path_length_steps'),
    [
        (1, {}, [0, 3, 6], [0, 2, 4, 6]),
        (2, {}, [0, 1, 6, 7], [1, 5]),
        (1, {'model.discriminator_steps': 2, 'model.generator_steps': 2}, [0, 3, 6], [1, 5]),
    ],
)
def test_regularizer_intervals_count_updates(
    accumulation, options, r1_steps, path_length_steps, photos, tmp_path, monkeypatch
):
    logs = []
    monkeypatch.setattr(FiniteGuard, 'check_step', lambda _, log_vars, *args: logs.append(log_vars))
    options = options | {'train_cfg.max_iters': 8, 'default_hooks.gdpp': None}
    for network in ('generator', 'discriminator'):
        options[f'optim_wrapper.{network}.accumulative_counts'] = accumulation
    cfg = build_stylegan2_config(photos, options)
    assert plugin.train(cfg, tmp_path).model.mean_path_length > 0
    for name, expected in (('loss_r1_gp', r1_steps), ('loss_path_regular', path_length_steps)):
        assert [step for step, log_vars in enumerate(logs) if name in log_vars] == expected


def test_mixed_styles_use_equal_labels():
    model, inputs = build_small_model(num_classes=3), []
    model.generator.style_mapping.register_forward_pre_hook(lambda _, args: inputs.append(args[0]))
    model.generate_mixed_styles(None, 16)
    first, second = inputs[0].chunk(2)
    assert first.shape == (16, 4 + 3) and len(model.decode_classes(first)[1].unique()) == 3
    assert torch.equal(first[:, 4:], second[:, 4:]) and (first[:, :4] != second[:, :4]).all()


def test_conditional_samples_depend_on_label(photos, tmp_path):
    options = {'model.num_classes': 'auto', 'default_hooks.gdpp.features': 'auto'}
    cfg = build_stylegan2_config(photos, options)
    plugin.train(cfg, tmp_path, max_iters=1)
    model = plugin.load_model(tmp_path / 'final.pth')
    first, second = (
        plugin.generate_samples(model, 2, label=name, truncation=0.7).samples
        for name in model.class_names[:2]
    )
    assert first.shape == (2, 3, 8, 8) and not torch.equal(first, second)


def test_opencv_output_matches_generator(tmp_path):
    model = build_model('stylegan2')
    plugin.export_generator(model, tmp_path / 'g.onnx')
    network, noise = (
        cv2.dnn.readNetFromONNX(str(tmp_path / 'g.onnx')),
        torch.randn(2, model.noise_size),
    )
    network.setInput(noise.numpy())
    with torch.no_grad():
        expected = (model.generator(noise, randomize_noise=False).flip(1) / 2 + 0.5).clamp(0, 1)
    torch.testing.assert_close(torch.from_numpy(network.forward()), expected, atol=1e-3, rtol=0)
