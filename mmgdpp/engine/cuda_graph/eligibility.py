"""Which runs have the same operators in every update of one kind."""

from typing import TYPE_CHECKING

from mmagic.registry import MODELS

from mmgdpp.engine.optim.state import list_schedulers

if TYPE_CHECKING:
    from mmgdpp.engine.runner import GenerativeRunner

# Other models can branch on the host, as StyleGAN does for style mixing and lazy regularization.
_STATIC_MODELS = ('DCGAN', 'GGAN', 'LDGAN', 'LSGAN', 'PGGAN', 'VAE', 'WGAN', 'WGANGP')


def find_dynamic_behavior(runner: 'GenerativeRunner') -> str | None:
    """Return why the run's updates can differ from one step to the next, or None if they cannot."""
    model = runner.model
    if type(model) not in map(MODELS.get, _STATIC_MODELS):
        return f'{type(model).__name__} is not one of {", ".join(_STATIC_MODELS)}'
    for module in model.modules():
        name = type(module).__name__
        if 'StyleGAN' in name and type(module).__module__.startswith(('mmagic.', 'mmgdpp.')):
            return f'{name} branches on host random numbers'
    if runner.cfg.get('compile'):
        return 'compile is set'
    if getattr(model, 'reuse_fakes', False) and model.generator_steps > 1:
        return 'reuse_fakes applies only to the first of several generator_steps'
    if any(optimizer._accumulative_counts > 1 for optimizer in runner.optimizers):
        return 'gradients are accumulated'
    if not all(optimizer.is_capturable for optimizer in runner.optimizers):
        return 'an optimizer is not Adam or AdamW with fused=True, or clips gradients'
    if any(scheduler.param_name != 'lr' for scheduler in list_schedulers(runner)):
        return 'a scheduler changes a hyperparameter other than lr'
    return None
