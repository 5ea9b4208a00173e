"""The program of each rank in the distributed tests, and their single-process reference."""

import sys
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import helpers
import projected_configs
import torch
from simulated_time import advance_time_per_step
from torch.optim.optimizer import register_optimizer_step_pre_hook

from mmgdpp import GDPPRegularizer, gdpp_loss, plugin
from mmgdpp.core.distributed import get_rank, get_world_size
from mmgdpp.core.gdpp.loss import FORMS
from mmgdpp.engine import GuardedOptimWrapper
from mmgdpp.engine.hooks import GDPPHook
from mmgdpp.utils.seeding import set_stream_seed

BATCH = 16
METRICS = [
    {'type': 'FeatureMetrics', 'fake_nums': 600, 'measures': ['fid', 'coverage']},
    {'type': 'MS_SSIM', 'fake_nums': 300},
]
# Each model, and once more with features so narrow that the ranks exchange moments.
CASES = {kind: (kind, {}) for kind in helpers.MODEL_KINDS} | {
    'moments': ('dcgan', {'default_hooks.gdpp.max_features': 8}),
    'accumulation': (
        'ldgan-pggan',
        {f'optim_wrapper.{name}.accumulative_counts': 2 for name in ('generator', 'discriminator')},
    ),
    **{
        name: ('ldgan-cond', {'model.generator_objective': name})
        for name in ('means', 'eigenvalue')
    },
}


@contextmanager
def use_single_process_noise(ranks):
    """Make each rank draw its slice of the noise that one process would, and drop BatchNorm."""
    count = BATCH // ranks

    def slice_by_rank(draw, position):
        def draw_slice(*args, **kwargs):
            shape = args[position] if isinstance(args[position], tuple) else args[position:]
            if shape[0] != count:
                return draw(*args, **kwargs)
            return draw(*args[:position], (BATCH, *shape[1:]), **kwargs).chunk(get_world_size())[
                get_rank()
            ]

        return draw_slice

    def set_single_process_seed(seed, stream, position):
        set_stream_seed(seed, stream, position // get_world_size())

    with ExitStack() as stack:
        for name, position in (('randn', 0), ('rand', 0), ('randint', 1)):
            stack.enter_context(
                patch.object(torch, name, slice_by_rank(getattr(torch, name), position))
            )
        stack.enter_context(patch('mmgdpp.engine.loops.set_stream_seed', set_single_process_seed))
        stack.enter_context(patch.object(torch.nn.BatchNorm2d, 'forward', lambda self, x: x))
        stack.enter_context(patch('mmgdpp.models.gans.ldgan.share_batch_statistics', nullcontext))
        yield


def record_gradients(case, photos, work_dir, ranks):
    """Return every gradient applied in six steps on a global batch of ``BATCH``."""
    kind, options = CASES[case]
    cfg = helpers.build_config(
        kind, photos, {**options, 'train_dataloader.batch_size': BATCH // ranks}
    )
    if 'pggan' in kind:
        cfg.model.discriminator.mbstd_cfg = None
    for wrapper in (cfg.optim_wrapper, *cfg.optim_wrapper.values()):
        if isinstance(wrapper, dict) and 'optimizer' in wrapper:
            wrapper['optimizer'] = {'type': 'SGD', 'lr': 1e-5}  # Adam would magnify rounding.
    gradients = []

    def record(optimizer, *_):
        parameters = optimizer.param_groups[0]['params']
        gradients.append(
            torch.cat([p.grad.flatten() for p in parameters if p.grad is not None]).cpu()
        )

    with use_single_process_noise(ranks), register_optimizer_step_pre_hook(record):
        plugin.train(cfg, work_dir, max_iters=6)
    return gradients


def compute_loss_gradients():
    """Return each form's loss, and its gradient for this rank's rows over the world size."""
    gradients = {}
    for width in (4, 40):
        both = torch.randn(2, BATCH, width, generator=torch.Generator().manual_seed(0)).double()
        fake, real = both.chunk(get_world_size(), 1)[get_rank()]
        for form, options in [*((form, {}) for form in FORMS), ('logdet', {'standardize': True})]:
            rows = fake.clone().requires_grad_()
            loss = gdpp_loss(rows, real, form, distributed=True, **options)
            gradient = torch.autograd.grad(loss, rows)[0] / get_world_size()
            gradients[form, width, *options] = loss.detach(), gradient
    return gradients


def update_rank_specific_parameters():
    """Return three parameters after one update, in which rank r uses only parameter r."""
    parameters = [torch.ones(2, requires_grad=True) for _ in range(3)]
    wrapper = GuardedOptimWrapper(optimizer=torch.optim.SGD(parameters, 1, weight_decay=0.25))
    wrapper.update_params((get_rank() + 1) * parameters[get_rank()].sum())
    return [parameter[0].item() for parameter in parameters]


def build_metrics_config(photos):
    return helpers.add_validation(helpers.build_config('dcgan', photos), *METRICS)


def fit_clusters(rank=0, world_size=1):
    """Return the cluster means of fixed images, of which each rank fits a contiguous part."""
    colors = 2 * torch.rand(32, 3, 1, 1, generator=torch.Generator().manual_seed(0)) - 1
    regularizer = GDPPRegularizer(features=torch.nn.Identity(), input_size=4, num_clusters=4)
    regularizer.fit([colors.expand(-1, -1, 4, 4).chunk(world_size)[rank]])
    sums = regularizer.kernel.statistics['class_sums'][0]
    return sums / sums[:, -1:]


def main(photos, out):
    out, results = Path(out), {}
    for case in CASES:
        results['gradients', case] = record_gradients(case, photos, out / f'gradients-{case}', 2)
    for kind in helpers.MODEL_KINDS:
        drawn, randn = [], torch.randn
        with patch('torch.randn', lambda *a, r=randn, d=drawn, **k: d.append(r(*a, **k)) or d[-1]):
            model = helpers.train_model(kind, photos, out / f'uninterrupted-{kind}').model
        results['state', kind], results['noise', kind] = model.state_dict(), drawn[-1]
        for steps in (5, 12):
            helpers.train_model(kind, photos, out / f'resumed-{kind}', resume=True, max_iters=steps)
    cfg = projected_configs.build_config(photos, projected_configs.VARIANTS['conditional-lda'])
    cfg.train_cfg.max_iters = 12
    runner = plugin.train(cfg, out / 'uninterrupted-projected')
    kernel = next(hook.terms[0].kernel for hook in runner.hooks if isinstance(hook, GDPPHook))
    results['projected'] = runner.model.state_dict(), kernel.state_dict()
    for steps in (5, 12):
        plugin.train(cfg, out / 'resumed-projected', resume=True, max_iters=steps)
    results['clusters'] = fit_clusters(get_rank(), get_world_size())
    results['metrics'] = plugin.evaluate(
        build_metrics_config(photos), out / 'uninterrupted-dcgan' / 'final.pth'
    )
    with advance_time_per_step(1 + get_rank()):  # The ranks' clocks disagree.
        runner = helpers.train_model('dcgan', photos, out / 'timed', max_seconds=6)
    results['timed'] = runner.iter, runner.model.generator.state_dict()
    results['losses'] = compute_loss_gradients()
    results['rank_specific'] = update_rank_specific_parameters()
    torch.save(results, out / f'rank{get_rank()}.pt')


if __name__ == '__main__':
    main(*sys.argv[1:])
