"""LD-GAN's dynamic balancing."""

from mmagic.registry import HOOKS, TASK_UTILS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmgdpp.core.lda.update_schemes import FixedScheme, LogScheme
from mmgdpp.errors import InputError
from mmgdpp.models.gans.ldgan import LDGAN
from mmgdpp.utils.model_wrappers import unwrap_module

TASK_UTILS.register_module(module=LogScheme)
TASK_UTILS.register_module(module=FixedScheme)


@HOOKS.register_module()
class DynamicBalancingHook(Hook):
    """Set an ``LDGAN``'s two update counts from λ before each round (Algorithm 1, line 8).

    Args:
        scheme: The config of a callable in ``TASK_UTILS`` from λ to ``(I_d, I_g)``:
            ``LogScheme`` (the paper's, and the default), ``FixedScheme`` or a custom one.
        max_steps: Upper bound of each count.
    """

    def __init__(self, scheme: dict | None = None, max_steps: int = 5) -> None:
        if max_steps < 1:
            raise InputError(f'DynamicBalancingHook: max_steps must be >= 1, got {max_steps}.')
        self.scheme = TASK_UTILS.build(scheme or {'type': 'LogScheme'})
        self.max_steps = max_steps

    def before_train(self, runner: Runner) -> None:
        """Set the model's update scheme.

        Raises:
            InputError: If the model is not an ``LDGAN``, or is conditional and uses ``LogScheme``.
        """
        model = unwrap_module(runner.model)
        if not isinstance(model, LDGAN):
            raise InputError(
                f'DynamicBalancingHook requires the λ of an LDGAN, but the model is '
                f"{type(model).__name__}. Set model.type='LDGAN', or remove the hook."
            )
        if model.class_names and isinstance(self.scheme, LogScheme):
            raise InputError(
                'In a conditional LDGAN, λ mostly measures the distance between classes, so '
                "LogScheme cannot balance it. Use scheme=dict(type='FixedScheme'), or remove "
                'DynamicBalancingHook.'
            )
        if (model.discriminator_steps, model.generator_steps) != (1, 1):
            runner.logger.info(
                'DynamicBalancingHook sets the update counts, so model.discriminator_steps and '
                'model.generator_steps apply to the first round only.'
            )
        model.balancer.scheme, model.balancer.max_steps = self.scheme, self.max_steps
