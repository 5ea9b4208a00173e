"""Which runs have the same operators in every update of one kind."""

from collections.abc import Sequence

from mmengine import Config
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from mmengine.optim import _ParamScheduler

from mmgdpp.core.distributed import get_world_size
from mmgdpp.core.network_traits import get_traits
from mmgdpp.engine.hooks.step_hook import list_terms
from mmgdpp.engine.optim.wrapper import GuardedOptimWrapper

# A graph would silently ignore what other code changes on the host, such as a loss weight.
_KNOWN_PACKAGES = ('mmagic', 'mmcv', 'mmengine', 'mmgdpp', 'timm', 'torch', 'torchvision')


def find_eager_reason(
    cfg: Config,
    model: BaseModel,
    optimizers: Sequence[GuardedOptimWrapper],
    schedulers: Sequence[_ParamScheduler],
    hooks: Sequence[Hook],
) -> str | None:
    """Return why a run on a CUDA device uses no graphs, or None if it is eligible."""
    if cfg.get('cuda_graph') is False:
        return 'cuda_graph is False'
    if cfg.get('compile'):
        return 'compile is set'
    if not get_traits(model).is_capturable:
        return f'{type(model).__name__} is not declared capturable'
    if getattr(getattr(model, 'discriminator', None), 'with_ada', False):
        return "the discriminator's data_aug reads values from the device"
    if getattr(model, 'reuse_fakes', False) and model.generator_steps > 1:
        return 'reuse_fakes applies only to the first of several generator_steps'
    if any(optimizer._accumulative_counts > 1 for optimizer in optimizers):
        return 'gradients are accumulated'
    if not all(optimizer.can_fuse for optimizer in optimizers):
        return 'an optimizer is not Adam or AdamW, sets fused=False or foreach, or clips gradients'
    if any(scheduler.param_name != 'lr' for scheduler in schedulers):
        return 'a scheduler changes a hyperparameter other than lr'
    if cfg.get('cuda_graph'):
        return None
    return _find_opt_in_reason([*model.modules(), *hooks, *list_terms(hooks)])


def _find_opt_in_reason(components: Sequence[object]) -> str | None:
    if get_world_size() > 1:
        return 'several ranks require cuda_graph=True'
    for cls in map(type, components):
        if get_traits(cls).needs_graph_opt_in:
            return f'{cls.__name__} requires cuda_graph=True: its graphs are untested on a GPU'
        if cls.__module__.partition('.')[0] not in _KNOWN_PACKAGES:
            return (
                f'{cls.__name__} is custom code; set cuda_graph=True if it changes no Python '
                'value that the updates depend on'
            )
    return None
