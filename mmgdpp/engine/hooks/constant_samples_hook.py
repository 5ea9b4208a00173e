"""Detect a generator whose output hardly depends on its noise."""

from mmagic.registry import HOOKS
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from mmgdpp.datasets.base import fetch_batch, select_real_indices
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.model_wrappers import unwrap_module
from mmgdpp.utils.seeding import use_stream_seed

_SAMPLE_COUNT = 16
_MIN_STEPS = 100  # A newly initialized generator is also nearly constant.
_MIN_PIXEL_STD = 0.5  # Of 255 levels.
_MIN_RELATIVE_POINT_STD = 1e-4
# On flowers, a collapsed DCGAN generator has 0.1 of the real standard deviation, and a working one
# passes 0.4 within 200 updates.
_MIN_STD_RATIO = 0.15
_MIN_GENERATOR_UPDATES = 250


@HOOKS.register_module()
class ConstantSamplesHook(Hook):
    """Warn if the generator's samples are constant, or vary far less than the real data.

    A conditional model is checked within its first generated class. Other steps do no work.

    Args:
        interval: Steps between checks. The last step of a run of 100 steps or more also has one.
    """

    priority = 'LOW'

    def __init__(self, interval: int = 250) -> None:
        self.interval = interval
        self._was_collapsed = False

    @master_only
    def after_train_iter(self, runner: Runner, batch_idx: int, **_: object) -> None:
        """Check the samples if a check is due, and log a collapse or a recovery."""
        step, model = batch_idx + 1, unwrap_module(runner.model)
        is_last = step == runner.max_iters >= _MIN_STEPS
        if not ((step % self.interval == 0 or is_last) and hasattr(model, 'noise_fn')):
            return
        problem = _describe_collapse(runner, step)
        if problem and (is_last or not self._was_collapsed):
            runner.logger.warning(
                f'Step {step}: the generated samples are {problem}. Unless this ends, train again '
                'with a lower generator learning rate, a warm-up, or normalization layers.'
            )
        elif self._was_collapsed and not problem:
            runner.logger.info(f'Step {step}: the generated samples vary again.')
        self._was_collapsed = bool(problem)


def _describe_collapse(runner: Runner, step: int) -> str | None:
    sampler = Sampler(runner.model, 'orig')
    classes = sampler.classes[:1]
    sampler.label = classes[0] if classes else None
    samples = sampler.draw_samples(_SAMPLE_COUNT)
    if are_samples_constant(samples):
        return 'constant: they do not depend on the noise, as when the output saturates'
    model, dataset = sampler.model, runner.train_dataloader.dataset
    if step * model.generator_steps / model.discriminator_steps < _MIN_GENERATOR_UPDATES:
        return None
    indices = select_real_indices(dataset, _SAMPLE_COUNT, classes)
    if len(indices) < 2:
        return None
    with use_stream_seed(0, 'probe'):  # MMagic's pipelines draw random numbers.
        real = fetch_batch(dataset, indices).samples
    ratio = float(_compute_mean_std(samples) / _compute_mean_std(real))
    if ratio < _MIN_STD_RATIO:
        return f"nearly identical: their standard deviation is {ratio:.0%} of the real data's"
    return None


def _compute_mean_std(samples: Tensor) -> Tensor:
    return samples.float().std(0).mean()


def are_samples_constant(samples: Tensor) -> bool:
    """Return whether uint8 images ``[B, C, H, W]`` or points ``[B, D]`` are all nearly equal."""
    if samples.is_floating_point():
        return bool(_compute_mean_std(samples) <= _MIN_RELATIVE_POINT_STD * samples.abs().mean())
    return bool(_compute_mean_std(samples) < _MIN_PIXEL_STD)
