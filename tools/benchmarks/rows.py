"""The rows of docs/speed.md. Each is compared with the first one of its group."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from .evaluation import time_fidelity_evaluation, time_mmgdpp_evaluation
from .plain_loop import time_plain_step
from .runners import time_mmagic_step, time_mmgdpp_step, time_training_command
from .workloads import Workload

# A function that returns seconds, and its argument.
Row = tuple[Callable[[Any], Any], Workload | int]

_NO_GDPP = {'default_hooks.gdpp': None}
_GRAPH = {'cuda_graph': True}  # For the models whose graphs are opt-in.


def _build_rows(group: str, workload: Workload, **references: Row) -> dict[str, Row]:
    rows: dict[str, Row] = {
        'shipped': (time_mmgdpp_step, workload),
        'no_gdpp': (time_mmgdpp_step, workload.override(_NO_GDPP)),
    }
    return {f'{group}/{name}': row for name, row in (rows | references).items()}


def _build_stylegan2_rows(size: int, batch_size: int) -> dict[str, Row]:
    options = {'size': size, 'width': 32, 'train_dataloader.batch_size': batch_size}
    workload = Workload('stylegan2-gdpp_folder', options | _GRAPH)
    return _build_rows(
        f'stylegan2_{size}',
        workload,
        no_gdpp=(time_mmgdpp_step, workload.override(_NO_GDPP | {'default_hooks.augment': None})),
        mmagic=(time_mmagic_step, replace(workload, steps=range(4, 20))),
    )


_DCGAN = Workload('dcgan-gdpp_folder', {'width': 128, 'train_dataloader.batch_size': 64})
_PROJECTED = Workload('projected-gdpp_folder', _GRAPH)
GPU_ROWS = {
    **_build_rows(
        'dcgan',
        _DCGAN,
        plain=(time_plain_step, _DCGAN.override(_NO_GDPP)),
        mmagic=(time_mmagic_step, replace(_DCGAN, steps=range(10, 110))),
    ),
    **_build_rows(
        'projected',
        _PROJECTED,
        plain_graph=(partial(time_plain_step, use_graph=True), _PROJECTED.override(_NO_GDPP)),
    ),
    **_build_stylegan2_rows(64, batch_size=64),
    **_build_stylegan2_rows(256, batch_size=16),
    'eval/shipped': (time_mmgdpp_evaluation, 50_000),
    'eval/torch_fidelity': (time_fidelity_evaluation, 50_000),
}

_DIGITS, _GRID = Workload('dcgan-gdpp_digits'), Workload('mlp-gdpp_grid')
CPU_ROWS = {
    **_build_rows('grid', _GRID, plain=(time_plain_step, _GRID), mmagic=(time_mmagic_step, _GRID)),
    **_build_rows(
        'digits', _DIGITS, plain=(time_plain_step, _DIGITS), mmagic=(time_mmagic_step, _DIGITS)
    ),
    # None of these steps measures GDPP's weight.
    **_build_rows('pretrained', Workload('dcgan-gdpp_folder', steps=range(32, 63))),
    'first_command/shipped': (time_training_command, _DIGITS),
}
