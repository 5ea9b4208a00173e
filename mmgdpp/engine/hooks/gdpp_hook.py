"""Add GDPP to the generator update of an unmodified MMagic model."""

import sys
from collections.abc import Sequence
from typing import Any, Literal

from mmagic.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import nn

from mmgdpp.core.frozen_network import FrozenNetwork
from mmgdpp.core.gdpp.batch_kernel import BatchKernel
from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.core.gdpp.pretrained_kernel import PretrainedKernel, check_pretrained_options
from mmgdpp.core.network_traits import get_traits
from mmgdpp.engine.config.gdpp_features import choose_features
from mmgdpp.engine.config.signatures import get_default_value
from mmgdpp.engine.gdpp.batch_term import BatchTerm
from mmgdpp.engine.gdpp.discriminator_term import DiscriminatorTerm
from mmgdpp.engine.gdpp.pretrained_term import PretrainedTerm
from mmgdpp.engine.gdpp.vae_term import VAE_RATIO, VAETerm
from mmgdpp.engine.hooks.step_hook import GeneratorTermHook, list_terms
from mmgdpp.engine.step import GeneratorTerm
from mmgdpp.errors import InputError
from mmgdpp.models.conditioning import (
    get_class_count,
    get_class_names,
    get_cluster_count,
    get_generated_classes,
)
from mmgdpp.models.data_preprocessors import PointPreprocessor
from mmgdpp.models.feature_networks import build_feature_network
from mmgdpp.models.vae import VAE

Features = str | dict | nn.Module

_CHOICE_OPTIONS = ('fakes', 'layer', 'pretrained', 'ratio', 'real_features', 'weight')


@HOOKS.register_module()
class GDPPHook(GeneratorTermHook):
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
        features: φ. ``'auto'`` is a pretrained network for photographs, and otherwise
            ``'discriminator'``: the model's own, which ``layer``, ``real_features``, ``fakes`` and
            ``options`` configure. A timm name, a module or a module's config is a frozen network,
            and ``'shared'`` is the discriminator's. A list of ``'discriminator'`` and one other
            adds both terms.
        pretrained: Options of the frozen network's term, as for ``GDPPRegularizer``. A ``ratio``
            or ``weight`` among them takes precedence for that term.
        distributed: Whether to use the batches of all ranks.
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
        features: Features | Sequence[Features] = 'auto',
        pretrained: dict | None = None,
        distributed: bool = True,
        **options: Any,
    ) -> None:
        super().__init__()
        _check_choice('real_features', real_features, ['reused', 'fresh'])
        _check_choice('fakes', fakes, ['reconstructions', 'prior'])
        LossWeight(weight, ratio), BatchKernel(**options)  # They check their arguments.
        check_pretrained_options(pretrained or {})
        if features != 'auto' and not _parse_features(features)[0] and (options or layer):
            raise InputError(
                f"GDPPHook: `{next(iter(options), 'layer')}` applies to features='discriminator'. "
                'Add that to `features`, or set options of the frozen network in `pretrained`.'
            )
        self.weight, self.ratio, self.distributed = weight, ratio, distributed
        self.layer, self.real_features, self.fakes = layer, real_features, fakes
        self.features, self.options, self.pretrained = features, options, dict(pretrained or {})

    def describe(self) -> str:
        """Return one line for the start-up summary. Call it after ``before_train``."""
        return f'GDPP: {" + ".join(term.describe() for term in self.terms)}'

    def build_terms(self, runner: Runner) -> list[GeneratorTerm]:
        """Return one term for each entry of ``features``."""
        if self.features == 'auto':  # MMEngine's Runner does not resolve the config.
            choice = choose_features(self._list_given_options(), runner.cfg)
            self.features, self.pretrained = choice['features'], choice.get('pretrained', {})
        uses_discriminator, network = _parse_features(self.features)
        _check_model(self.adapter.step.model, uses_discriminator)
        terms = [self._build_batch_term()] if uses_discriminator else []
        if network is not None:
            terms.append(self._build_pretrained_term(network, runner))
        return terms

    def _list_given_options(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in _CHOICE_OPTIONS}
        given = {k: v for k, v in values.items() if v != get_default_value(GDPPHook, k)}
        return given | self.options

    def _build_batch_term(self) -> GeneratorTerm:
        step = self.adapter.step
        options: dict[str, Any] = {**self.options, 'distributed': self.distributed}
        if isinstance(step.model, VAE):
            weight = LossWeight(self.weight, self.ratio, VAE_RATIO, self.distributed)
            return VAETerm(step, weight, self.layer, self.fakes == 'prior', **options)
        weight = LossWeight(self.weight, self.ratio, distributed=self.distributed)
        return DiscriminatorTerm(
            step, weight, self.layer, self.real_features == 'reused', **options
        )

    def _build_pretrained_term(self, features: Features, runner: Runner) -> GeneratorTerm:
        step, options = self.adapter.step, dict(self.pretrained)
        if isinstance(step.model.data_preprocessor, PointPreprocessor):
            raise InputError(
                'GDPPHook: pretrained `features` require images, and this model generates points. '
                "Set features='discriminator'."
            )
        if self.weight == 0 or not options.keys() & {'weight', 'ratio'}:
            options |= {'weight': self.weight, 'ratio': self.ratio}
        weight, ratio = options.pop('weight', 'auto'), options.pop('ratio', None)
        if features == 'shared':  # Its pass over the whole batch is already paid for.
            features, options = (
                _find_shared_network(step.model),
                {'max_samples': sys.maxsize} | options,
            )
        counts = get_class_count(step.model), get_cluster_count(step.model)
        kernel = PretrainedKernel(
            build_feature_network(features), self.distributed, *counts, **options
        )
        loss_weight = LossWeight(weight, ratio, kernel.default_ratio, self.distributed)
        return PretrainedTerm(step, loss_weight, kernel, runner.train_dataloader.dataset)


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


def check_labels_are_enforced(model: nn.Module, hooks: Sequence[Hook]) -> None:
    """Raise ``InputError`` if no loss would make a conditional model follow its labels."""
    has_candidate = not all(isinstance(term, BatchTerm) for term in list_terms(hooks))
    if get_class_count(model) and get_traits(model).ignores_labels and not has_candidate:
        raise InputError(
            f'model.num_classes is set, but the discriminator of {type(model).__name__} receives '
            "no labels, so its samples would ignore them. Add 'resnet18.tv_in1k' to "
            'default_hooks.gdpp.features, or use gdpp/projected-gdpp_folder.py.'
        )


def _find_shared_network(model: nn.Module) -> FrozenNetwork:
    networks = [module for module in model.modules() if isinstance(module, FrozenNetwork)]
    if not networks:
        raise InputError(
            "GDPPHook: features='shared' requires a discriminator with a frozen network, such as "
            "ProjectedDiscriminator. Name a network instead, such as 'resnet18.tv_in1k'."
        )
    return networks[0]


def _check_model(model: nn.Module, compares_batches: bool) -> None:
    if getattr(model, 'discriminator', None) is None and not isinstance(model, VAE):
        raise InputError(
            f'GDPPHook requires a VAE, or a GAN with a discriminator, got {type(model).__name__}. '
            'Use GDPPRegularizer in its training step.'
        )
    if compares_batches and len(get_generated_classes(model)) < len(get_class_names(model)):
        raise InputError(
            "GDPPHook: features='discriminator' would match generated samples to real classes that "
            'are only negatives. Use only pretrained `features`, or remove model.generated_classes.'
        )


def _check_choice(option: str, value: str, choices: list[str]) -> None:
    if value not in choices:
        raise InputError(f'GDPPHook: `{option}` must be one of {choices}, got {value!r}.')
