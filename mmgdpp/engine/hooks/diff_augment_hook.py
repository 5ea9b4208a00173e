"""Augment the inputs of an unmodified MMagic model's discriminator."""

from collections.abc import Sequence
from typing import Literal

from mmagic.registry import HOOKS
from mmengine.runner import Runner

from mmgdpp.core.diff_augment import DiffAugment
from mmgdpp.engine.hooks.step_hook import StepHook
from mmgdpp.engine.step.augmentation import InputAugmentation
from mmgdpp.errors import InputError
from mmgdpp.models.data_preprocessors import PointPreprocessor
from mmgdpp.utils.model_wrappers import unwrap_module

MAX_RAMP_IMAGES = 500_000  # ADA's value, for any dataset size.


@HOOKS.register_module()
class DiffAugmentHook(StepHook):
    """Apply ``DiffAugment`` to every image that the discriminator receives in a training step.

    Logs ``augment_probability`` and ``augment_separation``, and stores the probability in
    checkpoints.

    Args:
        probability: A number in [0, 1], or ``'auto'`` to follow the discriminator's overfitting.
        transforms: Names from ``'color'``, ``'translation'`` and ``'cutout'``.
        target: The separation of real and generated outputs above which the probability increases.
        ramp_epochs: The number of passes over the dataset in which the probability can go from
            0 to 1. Overfitting depends on how often each image is seen, so a small dataset adapts
            in fewer steps.

    Raises:
        InputError: If an option is invalid or, when training starts, the model is unsupported.
    """

    def __init__(
        self,
        probability: float | Literal['auto'] = 'auto',
        transforms: Sequence[str] = ('color', 'translation', 'cutout'),
        target: float = 0.6,
        ramp_epochs: float = 50,
    ) -> None:
        if not (isinstance(ramp_epochs, int | float) and ramp_epochs > 0):
            raise InputError(f'DiffAugmentHook: `ramp_epochs` must be > 0, got {ramp_epochs!r}.')
        self.augment = DiffAugment(probability, transforms, target)
        self.ramp_epochs = ramp_epochs

    def describe(self) -> str:
        """Return one line for the start-up summary."""
        augment = self.augment
        probability = 'adaptive' if augment.is_adaptive else f'{float(augment.probability):g}'
        return f'Augmentation: {", ".join(augment.transforms)}; probability {probability}'

    def before_train(self, runner: Runner) -> None:
        """Check the model, and start augmenting."""
        model = unwrap_module(runner.model)
        is_gan = getattr(model, 'discriminator', None) is not None and hasattr(
            model, 'train_discriminator'
        )
        if not is_gan or isinstance(model.data_preprocessor, PointPreprocessor):
            raise InputError(
                'DiffAugmentHook requires a GAN on images, with a discriminator and '
                f'train_discriminator; got {type(model).__name__}. Set default_hooks.augment=None.'
            )
        self.augment.to(model.device)
        self.augment.ramp_images = min(
            self.ramp_epochs * len(runner.train_dataloader.dataset), MAX_RAMP_IMAGES
        )
        self.adapter.augmentation = InputAugmentation(
            self.augment, unwrap_module(model.discriminator)
        )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Store the probability."""
        checkpoint['augment'] = {'probability': self.augment.probability.to('cpu', copy=True)}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Restore an adaptive probability when resuming."""
        if runner._resume and self.augment.is_adaptive and 'augment' in checkpoint:
            self.augment.load_state_dict(checkpoint['augment'])
