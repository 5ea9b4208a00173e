"""LD-GAN (Sun, Ozay and Okatani 2017): Algorithm 1 on any discriminator."""

from copy import copy
from functools import partial
from typing import Any, Literal

import torch
from mmagic.registry import MODELS
from mmagic.structures import DataSample
from mmengine import MessageHub, print_log
from mmengine.optim import OptimWrapper, OptimWrapperDict
from torch import Tensor, nn

from mmgdpp.core.lda.balancer import DynamicBalancer
from mmgdpp.core.lda.head import LDAHead
from mmgdpp.core.lda.loss import LDGANLoss
from mmgdpp.core.lda.shared_batch_norm import (
    find_batch_norm_layers,
    share_batch_statistics,
    use_subset_statistics,
)
from mmgdpp.core.lda.update_schemes import FixedScheme
from mmgdpp.core.module_state import freeze_parameters, preserve_buffers
from mmgdpp.core.network_traits import resolve_layer
from mmgdpp.datasets.base import Batch
from mmgdpp.errors import InputError
from mmgdpp.models.gans import ldgan_inheritance as inheritance
from mmgdpp.models.gans import warmup
from mmgdpp.models.gans.conditional_gan import OptionallyConditionalGAN
from mmgdpp.models.gans.critic_utils import check_clip_limit, clip_weights, compute_feature_moments
from mmgdpp.models.gans.progressive_gan import OptionallyProgressiveGAN
from mmgdpp.utils.model_wrappers import unwrap_module
from mmgdpp.utils.seeding import use_stream_seed

_BALANCER_STATE_KEYS = ('discriminator_steps', 'generator_steps', 'completed_steps')


@MODELS.register_module()
class LDGAN(OptionallyConditionalGAN, OptionallyProgressiveGAN):
    """A GAN whose discriminator ends in an ``LDAHead``.

    Each training iteration updates the discriminator once, on a new batch. Every I_d
    discriminator updates are followed by I_g generator updates.

    With PGGAN's networks, the LDA statistics are kept across scales: a new block fades in from
    weight 0, so the features change continuously and the decay removes the previous scale.

    Args:
        generator: Config of the generator.
        discriminator: Config of the discriminator.
        head: Options of the ``LDAHead``. ``in_features`` and ``num_classes`` are inferred.
        layer: Name of the discriminator layer to replace; inferred for MMagic's discriminators.
        generator_objective: As for ``LDGANLoss``.
        discriminator_objective: As for ``LDGANLoss``.
        discriminator_steps: I_d, unless a ``DynamicBalancingHook`` derives it from λ.
        generator_steps: I_g, unless a ``DynamicBalancingHook`` derives it from λ.
        clip: Clamp the discriminator's weights to ``[-clip, clip]``. LD-GAN does not require it.
        warmup_steps: Both learning rates rise linearly from 0 over this many discriminator
            updates. ``'auto'`` is 200 if the generator's tanh could otherwise saturate, else 0.
        shared_batch_norm: The statistics of the discriminator's BatchNorm layers. With False, each
            batch has its own. ``'matched'`` and ``'auto'`` also leave the negatives out of the real
            batch's. True applies the real batch's to both, which can collapse the generator.
        style_channels: A StyleGAN config's key for the width of the noise.
        **kwargs: As for ``OptionallyConditionalGAN`` and ``OptionallyProgressiveGAN``.

    Raises:
        InputError: If an option is invalid, ``layer`` is not the discriminator's last layer,
            or a network requires labels.
    """

    def __init__(
        self,
        generator: dict,
        discriminator: dict | nn.Module,
        head: dict | None = None,
        layer: str | None = None,
        generator_objective: Literal['hyperplanes', 'means', 'eigenvalue'] = 'hyperplanes',
        discriminator_objective: Literal['explained', 'eigenvalue'] = 'explained',
        discriminator_steps: int = 1,
        generator_steps: int = 1,
        clip: float | None = None,
        warmup_steps: int | Literal['auto'] = 'auto',
        shared_batch_norm: bool | Literal['auto', 'matched'] = 'auto',
        style_channels: int | None = None,
        **kwargs: Any,
    ) -> None:
        inheritance.check_networks_take_no_labels(generator, discriminator)
        if warmup_steps != 'auto' and not (isinstance(warmup_steps, int) and warmup_steps >= 0):
            raise InputError(f"model.warmup_steps must be 'auto' or >= 0, got {warmup_steps!r}.")
        if shared_batch_norm not in ('auto', 'matched', True, False):
            raise InputError(
                "model.shared_batch_norm must be 'auto', 'matched', True or False, "
                f'got {shared_batch_norm!r}.'
            )
        super().__init__(
            generator=generator,
            discriminator=discriminator,
            discriminator_steps=discriminator_steps,
            generator_steps=generator_steps,
            **kwargs,
        )
        self._set_style_noise_size(style_channels)
        self.clip = check_clip_limit(clip)
        self._real_class_count = len(self.class_names) or 1
        self._head_layer = resolve_layer(self.discriminator, layer)
        self._replace_last_layer(head or {})
        self._check_head_is_last()

        self.loss = LDGANLoss(self.head, generator_objective, discriminator_objective)
        self.balancer = DynamicBalancer(
            FixedScheme(discriminator_steps, generator_steps),
            max(discriminator_steps, generator_steps),
        )
        self.warmup_steps = warmup_steps
        self._can_saturate = warmup.can_saturate(self.generator)
        has_batch_norm = bool(find_batch_norm_layers(self.discriminator))
        has_negatives = len(self.generated_classes) < len(self.class_names)
        is_matched = shared_batch_norm in ('auto', 'matched')
        self.shared_batch_norm = has_batch_norm and bool(shared_batch_norm) and not is_matched
        self._excludes_negatives = has_batch_norm and has_negatives and is_matched
        # StyleGAN3 tracks the magnitudes of its activations only if it is asked to.
        self._tracks_magnitudes = hasattr(self.generator, 'synthesis')

    @property
    def head(self) -> LDAHead:
        """The discriminator's ``LDAHead``."""
        return unwrap_module(self.discriminator).get_submodule(self._head_layer)

    @property
    def max_steps(self) -> int:
        """The upper bound of I_d and I_g."""
        return self.balancer.max_steps

    def init_weights(self) -> None:
        """Check and log the options that affect only training, then initialize the weights.

        The runner calls this before training only, so these options never stop a checkpoint from
        loading.

        Raises:
            InputError: If an option would have no effect.
        """
        generator, discriminator = unwrap_module(self.generator), unwrap_module(self.discriminator)
        self.check_growth_options()
        inheritance.check_inherited_options(discriminator, self.loss_config)
        kept = [
            f"the {name}'s {', '.join(regularizers)}"
            for name, network in (('generator', generator), ('discriminator', discriminator))
            if (regularizers := inheritance.list_network_regularizers(network))
        ]
        omitted = inheritance.list_omitted_penalties(discriminator, self.loss_config)
        print_log(
            f'LDGAN replaces the adversarial loss and the layer {self._head_layer!r}. '
            f'Regularizers kept: {"; ".join(kept) or "none"}. '
            f'Not applied: {", ".join(omitted) or "none"}.',
            'current',
        )
        super().init_weights()

    def train_step(
        self, data: Batch | dict, optim_wrapper: OptimWrapperDict
    ) -> dict[str, Tensor | float]:
        """Run one iteration of Algorithm 1.

        Args:
            data: A batch of real samples.
            optim_wrapper: The optimizer wrappers of both networks.

        Returns:
            The values to log.
        """
        # Line 5. As in PGGAN, a growing model passes the resized images as ``inputs``.
        data = self.data_preprocessor(data, True)
        inputs, data_samples = data['inputs'], data['data_samples']
        log_vars: dict[str, Tensor | float] = {**self.advance_growth(len(data_samples.gt_img))}
        if self.growth_schedule is not None:
            inputs = self.resize_real_images(data_samples.gt_img)

        disc_optimizer = self.get_optim_wrapper(optim_wrapper, 'discriminator')
        gen_optimizer = self.get_optim_wrapper(optim_wrapper, 'generator')
        iteration = MessageHub.get_current_instance().get_info('iter', 0)
        disc_update_count = iteration // disc_optimizer._accumulative_counts + 1
        warmup_factor = self._get_warmup_factor(disc_update_count, gen_optimizer)

        # Lines 9 to 12: one of the I_d discriminator updates.
        with (
            warmup.scale_learning_rate(disc_optimizer, warmup_factor),
            disc_optimizer.optim_context(self.discriminator),
        ):
            log_vars = self.train_discriminator(inputs, data_samples, disc_optimizer) | log_vars

        # Line 8, then lines 13 and 14: I_g generator updates, if the round is complete.
        self.balancer = copy(self.balancer)  # Restoring the model's attributes then undoes a step.
        if disc_optimizer.should_update() and (gen_steps := self.balancer.step(log_vars['lambda'])):
            gen_logs = []
            with (
                warmup.scale_learning_rate(gen_optimizer, warmup_factor),
                freeze_parameters(self.discriminator),
            ):
                for _ in range(gen_steps):
                    for _ in range(gen_optimizer._accumulative_counts):
                        with gen_optimizer.optim_context(self.generator):
                            gen_logs.append(
                                self.train_generator(inputs, data_samples, gen_optimizer)
                            )
                    self._update_average(disc_update_count)
            log_vars |= self.gather_log_vars(gen_logs)

        return log_vars | {
            'disc_steps': self.balancer.discriminator_steps,
            'gen_steps': self.balancer.generator_steps,
        }

    def train_discriminator(
        self, inputs: Tensor | dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Update the LDA statistics and maximize the class separation (lines 10 to 12)."""
        real = inputs if isinstance(inputs, Tensor) else data_samples.gt_img
        options = {'update_emas': True} if self._tracks_magnitudes else {}
        with torch.no_grad():
            fake, fake_labels, _ = self._generate_batch(len(real), **options)
        real_labels = self.get_real_labels(data_samples)
        if self.shared_batch_norm:
            real_features, fake_features = self._extract_shared_features(real, fake)
        else:
            fake_features = self._extract_features(fake)
            real_features = self._extract_real_features(real, real_labels)
        loss, eigenvalue = self.loss.compute_discriminator_loss(
            real_features, fake_features, real_labels, fake_labels
        )
        optimizer_wrapper.update_params(loss)
        clip_weights(self.discriminator, self.clip)
        log_vars = {'loss_disc': loss.detach(), 'lambda': eigenvalue}
        return log_vars | compute_feature_moments(real_features, fake_features)

    def train_generator(
        self, inputs: Tensor | dict, data_samples: DataSample, optimizer_wrapper: OptimWrapper
    ) -> dict[str, Tensor]:
        """Minimize the generator objective over the samples of all ranks (line 14)."""
        real = inputs if isinstance(inputs, Tensor) else data_samples.gt_img
        fake, fake_labels, target_labels = self._generate_batch(len(real))
        if self.shared_batch_norm:
            features = self._extract_shared_features(real, fake)[1]
        else:
            features = self._extract_features(fake)
        loss = self.loss.compute_generator_loss(features, fake_labels, target_labels)
        optimizer_wrapper.update_params(loss)
        return {'loss_gen': loss.detach()}

    def get_extra_state(self) -> Tensor:
        """Return I_d, I_g and the number of discriminator updates since the generator's last."""
        state = self.balancer.state_dict()
        return torch.tensor([state[key] for key in _BALANCER_STATE_KEYS])

    def set_extra_state(self, state: Tensor) -> None:
        """Restore the result of ``get_extra_state``."""
        self.balancer.load_state_dict(dict(zip(_BALANCER_STATE_KEYS, state.tolist(), strict=True)))

    def _generate_batch(self, batch_size: int, **options: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Return fake samples, their LDA labels and the labels of their target real classes."""
        noise = self.noise_fn(partial(torch.randn, device=self.device), batch_size)
        generated_indices, target_labels = self.decode_classes(noise)
        fake = self.generator(noise, **self.get_growth_kwargs(), **options)
        return fake, self._real_class_count + generated_indices, target_labels

    def _extract_features(self, samples: Tensor) -> Tensor:
        return self.discriminator(samples, **self.get_growth_kwargs())

    def _extract_real_features(self, real: Tensor, labels: Tensor) -> Tensor:
        if not self._excludes_negatives:
            return self._extract_features(real)
        is_generated_class = (labels[:, None] == self._target_labels).any(1)
        with use_subset_statistics(find_batch_norm_layers(self.discriminator), is_generated_class):
            return self._extract_features(real)

    def _extract_shared_features(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        with share_batch_statistics(find_batch_norm_layers(self.discriminator)):
            return self._extract_features(real), self._extract_features(fake)

    def _get_warmup_factor(self, disc_update_count: int, gen_optimizer: OptimWrapper) -> float:
        step_count = self.warmup_steps
        if step_count == 'auto':
            is_needed = self._can_saturate and warmup.needs_warmup(gen_optimizer.optimizer)
            step_count = warmup.DEFAULT_WARMUP_STEPS if is_needed else 0
        if step_count and disc_update_count == 1:
            print_log(f'LDGAN warms up both learning rates over {step_count} steps.', 'current')
        return min(1, disc_update_count / max(step_count, 1))

    def _update_average(self, disc_update_count: int) -> None:
        if not self.with_ema_gen:
            return
        generator = unwrap_module(self.generator)
        if disc_update_count >= self.ema_start * self.discriminator_steps:  # As in ``BaseGAN``.
            self.generator_ema.update_parameters(generator)
        else:
            self.generator_ema.sync_parameters(generator)

    def _set_style_noise_size(self, style_channels: int | None) -> None:
        expected = getattr(self.generator, 'style_channels', None)
        if style_channels not in (None, expected):
            raise InputError(
                f'model.style_channels is {style_channels}, but the generator has {expected}. '
                'Remove that key, or set model.generator.style_channels to match.'
            )
        self.noise_size: int | None = self.noise_size or expected

    def _replace_last_layer(self, head_config: dict) -> None:
        last_layer = self.discriminator.get_submodule(self._head_layer)
        weights = [parameter for parameter in last_layer.parameters() if parameter.ndim > 1]
        if len(weights) != 1 and 'in_features' not in head_config:
            raise InputError(
                f'The layer {self._head_layer!r} is not a single linear or convolutional layer. '
                'Set model.layer to the last such layer, or set model.head.in_features.'
            )
        defaults = {'type': 'LDAHead', 'in_features': weights[0][0].numel() if weights else None}
        class_count = self._real_class_count + len(self._target_labels)
        if head_config.get('num_classes', class_count) != class_count:
            raise InputError(
                f'model.head.num_classes must be {class_count}, the number of real and generated '
                'classes. Remove that key; model.num_classes makes the model conditional.'
            )
        head = MODELS.build({**defaults, **head_config, 'num_classes': class_count})
        self.discriminator.set_submodule(self._head_layer, head)

    def _check_head_is_last(self) -> None:
        try:
            with torch.no_grad(), preserve_buffers(self), use_stream_seed(0, 'probe'):
                output = self.discriminator(self.generator(self.noise_fn(num_batches=2)))
        except (RuntimeError, TypeError) as error:
            cause = str(error)
        else:
            if output.shape == (2, self.head.projection.out_features):
                return
            cause = f'the output has shape {list(output.shape)}'
        raise InputError(
            f'With the LDA head at {self._head_layer!r}, the discriminator does not map '
            f"generated samples to the head's features ({cause}). Set model.layer to the last "
            'layer of a discriminator that takes no labels.'
        )
