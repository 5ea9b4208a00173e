"""Restore optimizers and schedulers from a checkpoint, under the current config's settings."""

import copy
from typing import TYPE_CHECKING

from mmengine.optim import _ParamScheduler

from mmgdpp.errors import InputError

if TYPE_CHECKING:
    from mmgdpp.engine.run_identity import ResumePlan
    from mmgdpp.engine.runner import GenerativeRunner


def list_schedulers(runner: 'GenerativeRunner') -> list[_ParamScheduler]:
    """Return the parameter schedulers of all optimizers."""
    schedulers = runner.param_schedulers or []
    if isinstance(schedulers, dict):
        return [scheduler for group in schedulers.values() for scheduler in group]
    return schedulers


def restore_optimizers(runner: 'GenerativeRunner', plan: 'ResumePlan') -> None:
    """Load the optimizers' moments, and set their hyperparameters for step ``runner.iter``.

    If the optimizer or scheduler settings have changed, the new schedule is replayed up to that
    step. Otherwise the stored hyperparameters and scheduler states are loaded.

    Raises:
        InputError: If settings have changed and the schedule depends on past metric values.
    """
    schedulers, stored_states = list_schedulers(runner), plan.checkpoint['param_schedulers']
    prefixes = ('optim_wrapper', 'param_scheduler', 'train_cfg.max_seconds')
    changed_keys = [key for key in plan.changed_values if key.startswith(prefixes)]
    new_ends = [scheduler.end for scheduler in schedulers]
    if not changed_keys and new_ends == [state['end'] for state in stored_states]:
        runner.optim_wrapper.load_state_dict(plan.checkpoint['optimizer'])
        for scheduler, state in zip(schedulers, stored_states, strict=True):
            scheduler.load_state_dict(state)
        return

    initial_groups = [
        [copy.copy(group) for group in wrapper.param_groups] for wrapper in runner.optimizers
    ]
    runner.optim_wrapper.load_state_dict(plan.checkpoint['optimizer'])
    if any('patience' in state for state in stored_states):  # Schedulers that reduce on a plateau.
        if changed_keys:
            raise InputError(
                f'Cannot resume {plan.path} with another {changed_keys[0]}: its learning rate '
                'depends on past metric values. Restore the setting, or use load_from.'
            )
        for scheduler, state in zip(schedulers, stored_states, strict=True):
            scheduler.load_state_dict(state | {'end': scheduler.end})
        return
    for wrapper, groups in zip(runner.optimizers, initial_groups, strict=True):
        for group, initial_group in zip(wrapper.param_groups, groups, strict=True):
            group.update(initial_group)
        wrapper._global_step = 0  # Suppresses MMEngine's warning about the order of calls.
    step_schedulers = [scheduler for scheduler in schedulers if not scheduler.by_epoch]
    # With `max_seconds`, TimeBudgetHook advances the schedulers.
    for _ in range(0 if runner.train_loop.max_seconds else runner.iter):
        for scheduler in step_schedulers:
            scheduler.step()
