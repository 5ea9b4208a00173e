"""Differentiable augmentation of everything that a model's discriminator receives."""

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from mmgdpp.core.diff_augment import DiffAugment
from mmgdpp.core.network_traits import get_traits
from mmgdpp.engine.step.record import GeneratorStep
from mmgdpp.errors import InputError


class InputAugmentation:
    """Applies ``augment`` to the input of ``discriminator``, and adapts its probability."""

    def __init__(self, augment: DiffAugment, discriminator: nn.Module) -> None:
        self._augment = augment
        self._layer = discriminator.get_submodule(get_traits(discriminator).input_layer)

    def activate(self) -> RemovableHandle:
        """Return the context within which the inputs are augmented."""
        return self._layer.register_forward_pre_hook(self._augment_input)

    def update_probability(self, step: GeneratorStep) -> dict[str, Tensor]:
        """Adapt to the outputs of the discriminator's update, and return the values to log."""
        log_vars, outputs = {}, (step.real_outputs, step.fake_outputs)
        if all(isinstance(output, Tensor) for output in outputs):
            log_vars['augment_separation'] = self._augment.update(*outputs)
        elif self._augment.is_adaptive:
            raise InputError(
                "DiffAugmentHook: probability='auto' requires separate discriminator calls for the "
                'real and the generated batch, each returning a tensor. Set a fixed `probability`.'
            )
        return {**log_vars, 'augment_probability': self._augment.probability.clone()}

    def _augment_input(self, _: nn.Module, args: tuple) -> tuple:
        if not args:
            raise InputError(
                "DiffAugmentHook requires the images to be the discriminator's first positional "
                'argument. Pass them by position, or set default_hooks.augment=None.'
            )
        return self._augment(args[0]), *args[1:]
