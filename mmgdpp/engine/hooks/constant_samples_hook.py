"""Detect a generator whose output no longer depends on its noise."""

from mmagic.registry import HOOKS
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from mmgdpp.core.constraints import PositiveInt
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.model_wrappers import unwrap_module

_SAMPLE_COUNT = 16
_MIN_STEPS = 100  # A newly initialized generator is also nearly constant.
_MIN_PIXEL_STD = 0.5  # Of 255 levels.
_MIN_RELATIVE_POINT_STD = 1e-4


@HOOKS.register_module()
class ConstantSamplesHook(Hook):
    """Warn if the generator's samples have become constant. Other steps do no work.

    Args:
        interval: Steps between checks. The last step of a run of 100 steps or more also has one.
    """

    priority = 'LOW'

    def __init__(self, interval: PositiveInt = 500) -> None:
        self.interval = interval
        self._was_constant = False

    @master_only
    def after_train_iter(self, runner: Runner, batch_idx: int, **_: object) -> None:
        """Check the samples if a check is due, and log a collapse or a recovery."""
        step, model = batch_idx + 1, unwrap_module(runner.model)
        is_due = step % self.interval == 0 or step == runner.max_iters >= _MIN_STEPS
        if not (is_due and hasattr(model, 'noise_fn')):
            return
        is_constant = are_samples_constant(Sampler(model, 'orig').draw_samples(_SAMPLE_COUNT))
        if is_constant:
            runner.logger.warning(
                f'Step {step}: the generated samples are constant: they do not depend on the '
                'noise. The generator has collapsed, typically by saturating its output. Train '
                'again with a lower generator learning rate, a warm-up, or normalization layers.'
            )
        elif self._was_constant:
            runner.logger.info(f'Step {step}: the generated samples vary again.')
        self._was_constant = is_constant


def are_samples_constant(samples: Tensor) -> bool:
    """Return whether uint8 images ``[B, C, H, W]`` or points ``[B, D]`` are all nearly equal."""
    values = samples.float()
    if samples.is_floating_point():
        return bool(values.std(0).mean() <= _MIN_RELATIVE_POINT_STD * values.abs().mean())
    return bool(values.std(0).mean() < _MIN_PIXEL_STD)
