"""Add GDPP to the generator update of an unmodified MMagic model."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, Literal

from mmagic.registry import HOOKS, MODELS
from mmagic.structures import DataSample
from mmengine.model import BaseModel, BaseModule
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from torch import Tensor, nn

from mmgdpp.compat.step_adapter import MethodWrapper, OptimWrapperProxy, StepAdapter
from mmgdpp.core.gdpp.auto_weight import AutoWeight
from mmgdpp.core.gdpp.regularizer import GDPPRegularizer, check_pretrained_options
from mmgdpp.engine.feature_sources import (
    DiscriminatorFeatures,
    FeatureSource,
    VAEEncoderFeatures,
    VAEImageFeatures,
)
from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.engine.pretrained_term import PretrainedTerm
from mmgdpp.errors import InputError
from mmgdpp.models.conditioning import get_class_names, get_generated_classes
from mmgdpp.models.data_preprocessors import PointPreprocessor
from mmgdpp.models.vae import VAE
from mmgdpp.utils.model_wrappers import unwrap_module
from mmgdpp.utils.seeding import use_stream_seed

Features = str | dict | nn.Module


@HOOKS.register_module()
class GDPPHook(TrainingHook):
    """Add the GDPP term to the generator's loss: Eq. 5 for a GAN and Eq. 6 for a VAE.

    Adds no parameters and does not change the discriminator's gradients or buffers.

    Args:
        weight: ``'auto'`` to derive the weight from ``ratio``, or a fixed weight. At 0 the loss
            is logged and training is unchanged.
        layer: The discriminator or encoder layer whose input is φ. The default is the last
            layer of a GAN's discriminator, and the images themselves for a VAE. On WGAN-GP, the
            default form uses the last feature map with ``standardize=True``.
        real_features: For a GAN, ``'reused'`` from the discriminator's update (no additional
            cost, one update old), or ``'fresh'`` from an additional forward pass.
        fakes: For a VAE, ``'reconstructions'`` as in the paper, or ``'prior'`` samples.
        ratio: With ``weight='auto'``, the norm of the generator's gradient from GDPP divided by
            that from the model's loss. Defaults to 1 for a GAN, 0.25 for a VAE, and 30 for
            pretrained features.
        features: φ. ``'discriminator'`` is the model's own, which ``layer``, ``real_features``,
            ``fakes`` and ``options`` configure. A timm name, a module or a module's config is a
            frozen network. A list of one of each adds both terms.
        pretrained: Options of the frozen network's term, as for ``GDPPRegularizer``. A ``ratio``
            or ``weight`` among them takes precedence for that term.
        **options: ``form`` and its options, as for ``mmgdpp.gdpp_loss``.

    Raises:
        InputError: If an option is invalid or, when training starts, the model is unsupported.
    """

    def __init__(
        self,
        weight: float | Literal['auto'] = 'auto',
        layer: str | None = None,
        real_features: Literal['reused', 'fresh'] = 'reused',
        fakes: Literal['reconstructions', 'prior'] = 'reconstructions',
        ratio: float | None = None,
        features: Features | Sequence[Features] = 'discriminator',
        pretrained: dict | None = None,
        **options: Any,
    ) -> None:
        _check_choice('real_features', real_features, ['reused', 'fresh'])
        _check_choice('fakes', fakes, ['reconstructions', 'prior'])
        self.regularizer = GDPPRegularizer(weight, ratio, **options)
        self.layer, self.real_features, self.fakes, self.ratio = layer, real_features, fakes, ratio
        self._uses_discriminator, self._network = _parse_features(features)
        if not self._uses_discriminator and (options or layer):
            raise InputError(
                f"GDPPHook: `{next(iter(options), 'layer')}` applies to features='discriminator'. "
                'Add that to `features`, or set options of the frozen network in `pretrained`.'
            )
        self._pretrained_options: dict[str, Any] = dict(pretrained or {})
        check_pretrained_options(self._pretrained_options)
        if weight == 0 or not self._pretrained_options.keys() & {'weight', 'ratio'}:
            self._pretrained_options |= {'weight': weight, 'ratio': ratio}
        self.pretrained_term: PretrainedTerm | None = None
        self._resumed_pretrained_state: dict | None = None
        self._source: FeatureSource | None = None
        self._adapter = StepAdapter()

    def describe(self) -> str:
        """Return one line for the start-up summary. Call it after ``before_train``."""
        terms = []
        if self._source:
            form = self.regularizer.options.get('form', 'logdet')
            terms.append(f'{form} on {self._source.describe()}')
        if self.pretrained_term:
            network = self._network
            name = network['type'] if isinstance(network, dict) else network
            terms.append(f'logdet on {name if isinstance(name, str) else "a frozen module"}')
        return f'GDPP: {" + ".join(terms)}'

    def get_auto_weights(self) -> list[AutoWeight]:
        """Return the automatic weights of the active terms. Call it after ``before_train``."""
        regularizers = [self.regularizer] if self._source else []
        if self.pretrained_term:
            regularizers.append(self.pretrained_term.regularizer)
        return [term.auto_weight for term in regularizers if term.auto_weight]

    def before_run(self, runner: Runner) -> None:
        """Ensure that an exception during training removes the adapter."""
        self._adapter.remove_on_exit(runner)

    def before_train(self, runner: Runner) -> None:
        """Build the feature sources, and install the adapter. Any download happens here."""
        model = unwrap_module(runner.model)
        _check_model(model)
        self._parameters = list(model.generator.parameters())
        wrappers: dict[str, MethodWrapper] = {'train_generator': self._train_generator}
        if self._uses_discriminator:
            source = self._source = self._build_feature_source(model)
            self.regularizer.options = source.get_default_options() | self.regularizer.options
            if self.ratio is None:
                self.regularizer.ratio = source.default_ratio
            wrappers |= source.get_method_wrappers()
        if self._network is not None:
            term = self.pretrained_term = self._build_pretrained_term(runner, model)
            if self._resumed_pretrained_state:
                term.load_state_dict(self._resumed_pretrained_state)
            wrappers['train_step'] = term.record_generated_images
        self._adapter.install(model, wrappers)

    def after_train(self, runner: Runner) -> None:
        """Remove the adapter."""
        self._adapter.remove()

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Store the automatic weights and the kernels, but not the frozen network."""
        if state := self.regularizer.get_extra_state():
            checkpoint['gdpp'] = state
        if self.pretrained_term:
            checkpoint['gdpp_pretrained'] = self.pretrained_term.state_dict()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Restore the state when resuming. State that is not stored is measured again."""
        if runner._resume:
            self.regularizer.set_extra_state(checkpoint.get('gdpp', {}))
            self._resumed_pretrained_state = checkpoint.get('gdpp_pretrained')

    def _build_pretrained_term(self, runner: Runner, model: nn.Module) -> PretrainedTerm:
        if isinstance(model.data_preprocessor, PointPreprocessor):
            raise InputError(
                'GDPPHook: pretrained `features` require images, and this model generates points. '
                "Set features='discriminator'."
            )
        # A module built from a config gets the same initial weights on every rank and in every run.
        with use_stream_seed(0, 'gdpp_features'):
            network = self._network
            if isinstance(network, dict):
                network = MODELS.build(network)
                if isinstance(network, BaseModule):
                    network.init_weights()
            options = {'distributed': self.regularizer.options['distributed']}
            regularizer = GDPPRegularizer(features=network, **options, **self._pretrained_options)
        return PretrainedTerm(regularizer, model, runner.train_dataloader.dataset)

    def _build_feature_source(self, model: BaseModel) -> FeatureSource:
        if not isinstance(model, VAE):
            form = self.regularizer.options.get('form', 'logdet')
            discriminator = unwrap_module(model.discriminator)
            reuse_real = self.real_features == 'reused'
            return DiscriminatorFeatures(discriminator, self.layer, reuse_real, form)
        if self.layer is None:
            return VAEImageFeatures(model, self.fakes == 'prior')
        return VAEEncoderFeatures(model, self.layer, self.fakes == 'prior')

    def _train_generator(
        self,
        train_generator: Callable[..., dict],
        inputs: Tensor | dict,
        data_samples: DataSample,
        optimizer_wrapper: OptimWrapper,
    ) -> dict:
        """Call ``train_generator``, adding the GDPP terms to the loss that it optimizes."""
        source, pretrained_term = self._source, self.pretrained_term
        gdpp_log_vars: dict[str, Tensor] = {}

        def add_gdpp_terms(loss: Tensor) -> Tensor:
            arguments = (loss, self._parameters, getattr(optimizer_wrapper, 'scaler', None))
            terms = []
            if source:
                terms.append(self.regularizer(*source.compute_features(data_samples), *arguments))
                gdpp_log_vars.update(self.regularizer.log_vars)
            if pretrained_term:
                terms.append(pretrained_term.compute_loss(data_samples, *arguments))
                gdpp_log_vars.update(pretrained_term.regularizer.log_vars)
            total = sum(terms[1:], terms[0])
            gdpp_log_vars['loss_gdpp'] = total.detach()
            return loss + total

        proxy = OptimWrapperProxy(optimizer_wrapper, add_gdpp_terms)
        with source.record_generator_step() if source else nullcontext():
            log_vars = train_generator(inputs, data_samples, proxy)
        if not proxy.was_updated:
            raise InputError(
                'GDPPHook requires train_generator to call optimizer_wrapper.update_params(loss). '
                'Add that call, or use GDPPRegularizer in train_generator.'
            )
        if pretrained_term:
            pretrained_term.revert_skipped_update(optimizer_wrapper)
        return {**log_vars, **gdpp_log_vars}


def _parse_features(features: Features | Sequence[Features]) -> tuple[bool, Features | None]:
    """Return whether ``features`` names the discriminator, and its frozen network, if any."""
    entries: list[Any] = list(features) if isinstance(features, list | tuple) else [features]
    networks = [entry for entry in entries if entry != 'discriminator']
    if not entries or len(networks) > 1 or not all(isinstance(x, Features) for x in networks):
        raise InputError(
            "GDPPHook: `features` must be 'discriminator', one frozen network (a timm name, a "
            f'module or its config), or a list of both; got {features!r}.'
        )
    return len(networks) < len(entries), networks[0] if networks else None


def _check_model(model: nn.Module) -> None:
    is_gan = getattr(model, 'discriminator', None) is not None and hasattr(model, 'train_generator')
    if not (is_gan or isinstance(model, VAE)):
        raise InputError(
            'GDPPHook requires a VAE, or a GAN with a discriminator and train_generator, got '
            f'{type(model).__name__}. Use GDPPRegularizer in its training step.'
        )
    if len(get_generated_classes(model)) < len(get_class_names(model)):
        raise InputError(
            'GDPPHook would match generated samples to real classes that are only negatives. '
            'Remove the hook or model.generated_classes.'
        )


def _check_choice(option: str, value: str, choices: list[str]) -> None:
    if value not in choices:
        raise InputError(f'GDPPHook: `{option}` must be one of {choices}, got {value!r}.')
