"""Augment the inputs of an unmodified MMagic model's discriminator."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from mmagic.registry import HOOKS
from mmagic.structures import DataSample
from mmengine.runner import Runner
from torch import Tensor, nn

from mmgdpp.compat.step_adapter import StepAdapter, get_real_batch, observe_calls
from mmgdpp.core.diff_augment import DiffAugment
from mmgdpp.engine.hooks.base import TrainingHook
from mmgdpp.errors import InputError
from mmgdpp.models.data_preprocessors import PointPreprocessor
from mmgdpp.utils.model_wrappers import unwrap_module

MAX_RAMP_IMAGES = 500_000  # ADA's value, for any dataset size.


@HOOKS.register_module()
class DiffAugmentHook(TrainingHook):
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
        self._adapter = StepAdapter()

    def describe(self) -> str:
        """Return one line for the start-up summary."""
        augment = self.augment
        probability = 'adaptive' if augment.is_adaptive else f'{float(augment.probability):g}'
        return f'Augmentation: {", ".join(augment.transforms)}; probability {probability}'

    def before_run(self, runner: Runner) -> None:
        """Ensure that an exception during training removes the adapter."""
        self._adapter.remove_on_exit(runner)

    def before_train(self, runner: Runner) -> None:
        """Install the adapter."""
        model = unwrap_module(runner.model)
        is_gan = getattr(model, 'discriminator', None) is not None and hasattr(
            model, 'train_discriminator'
        )
        if not is_gan or isinstance(model.data_preprocessor, PointPreprocessor):
            raise InputError(
                'DiffAugmentHook requires a GAN on images, with a discriminator and '
                f'train_discriminator; got {type(model).__name__}. Set default_hooks.augment=None.'
            )
        self._discriminator = unwrap_module(model.discriminator)
        self.augment.to(model.device)
        self.augment.ramp_images = min(
            self.ramp_epochs * len(runner.train_dataloader.dataset), MAX_RAMP_IMAGES
        )
        self._adapter.install(
            model, {'train_step': self._train_step, 'train_discriminator': self._update_probability}
        )

    def after_train(self, runner: Runner) -> None:
        """Remove the adapter."""
        self._adapter.remove()

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Store the probability."""
        checkpoint['augment'] = {'probability': self.augment.probability.to('cpu', copy=True)}

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        """Restore an adaptive probability when resuming."""
        if runner._resume and self.augment.is_adaptive and 'augment' in checkpoint:
            self.augment.load_state_dict(checkpoint['augment'])

    def _train_step(self, train_step: Callable[..., dict], *args: Any, **kwargs: Any) -> dict:
        with self._discriminator.register_forward_pre_hook(self._augment_input):
            return train_step(*args, **kwargs)

    def _augment_input(self, _: nn.Module, args: tuple) -> tuple:
        if not args:
            raise InputError(
                "DiffAugmentHook requires the images to be the discriminator's first positional "
                'argument. Pass them by position, or set default_hooks.augment=None.'
            )
        return self.augment(args[0]), *args[1:]

    def _update_probability(
        self,
        train_discriminator: Callable[..., dict],
        inputs: Tensor | dict,
        data_samples: DataSample,
        *args: Any,
        **kwargs: Any,
    ) -> dict:
        """Call ``train_discriminator``, and update the probability from the outputs it computes."""
        outputs: dict[bool, Tensor] = {}

        def record_output(is_real: bool, args: tuple, kwargs: dict, output: Tensor) -> None:
            outputs.setdefault(is_real, output)  # Later calls belong to gradient penalties.

        real = get_real_batch(inputs, data_samples)
        with observe_calls(self._discriminator, real, record_output):
            log_vars = train_discriminator(inputs, data_samples, *args, **kwargs)
        if len(outputs) == 2 and all(isinstance(x, Tensor) for x in outputs.values()):
            separation = self.augment.update(outputs[True], outputs[False])
            log_vars = {**log_vars, 'augment_separation': separation}
        elif self.augment.is_adaptive:
            raise InputError(
                "DiffAugmentHook: probability='auto' requires separate discriminator calls for the "
                'real and the generated batch, each returning a tensor. Set a fixed `probability`.'
            )
        return {**log_vars, 'augment_probability': self.augment.probability.clone()}
