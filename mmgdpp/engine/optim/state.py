"""Restore optimizers and schedulers from a checkpoint, under the current config's settings."""

import copy
from collections.abc import Sequence

from mmengine.optim import OptimWrapper, OptimWrapperDict, _ParamScheduler

from mmgdpp.engine.resume_plan import ResumePlan
from mmgdpp.errors import InputError


def list_schedulers(schedulers: dict | list | None) -> list[_ParamScheduler]:
    """Flatten a runner's ``param_schedulers``."""
    if isinstance(schedulers, dict):
        return [scheduler for group in schedulers.values() for scheduler in group]
    return schedulers or []


def list_optimizers(wrapper: OptimWrapper | OptimWrapperDict) -> list:
    """Flatten a runner's ``optim_wrapper``."""
    return list(wrapper.values()) if isinstance(wrapper, OptimWrapperDict) else [wrapper]


def restore_optimizers(
    optim_wrapper: OptimWrapper | OptimWrapperDict,
    schedulers: Sequence[_ParamScheduler],
    plan: ResumePlan,
    step_count: int,
) -> None:
    """Load the optimizers' moments, and set their hyperparameters for step ``step_count``.

    If the optimizer or scheduler settings have changed, the new schedule is replayed up to that
    step. Otherwise the stored hyperparameters and scheduler states are loaded.

    Raises:
        InputError: If settings have changed and the schedule depends on past metric values.
    """
    optimizers, stored_states = list_optimizers(optim_wrapper), plan.checkpoint['param_schedulers']
    prefixes = ('optim_wrapper', 'param_scheduler', 'train_cfg.max_seconds')
    changed_keys = [key for key in plan.changed_values if key.startswith(prefixes)]
    new_ends = [scheduler.end for scheduler in schedulers]
    if not changed_keys and new_ends == [state['end'] for state in stored_states]:
        optim_wrapper.load_state_dict(plan.checkpoint['optimizer'])
        for scheduler, state in zip(schedulers, stored_states, strict=True):
            scheduler.load_state_dict(state)
        return

    initial_groups = [
        [copy.copy(group) for group in wrapper.param_groups] for wrapper in optimizers
    ]
    optim_wrapper.load_state_dict(plan.checkpoint['optimizer'])
    if any('patience' in state for state in stored_states):  # Schedulers that reduce on a plateau.
        if changed_keys:
            raise InputError(
                f'Cannot resume {plan.path} with another {changed_keys[0]}: its learning rate '
                'depends on past metric values. Restore the setting, or use load_from.'
            )
        for scheduler, state in zip(schedulers, stored_states, strict=True):
            scheduler.load_state_dict(state | {'end': scheduler.end})
        return
    for wrapper, groups in zip(optimizers, initial_groups, strict=True):
        for group, initial_group in zip(wrapper.param_groups, groups, strict=True):
            group.update(initial_group)
        wrapper._global_step = 0  # Suppresses MMEngine's warning about the order of calls.
    step_schedulers = [scheduler for scheduler in schedulers if not scheduler.by_epoch]
    for _ in range(step_count):
        for scheduler in step_schedulers:
            scheduler.step()
