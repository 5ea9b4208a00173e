"""Run a table of ``tools/tables.py`` as a comparison, and write it in its published form.

    python tools/reproduce.py grid --jobs 2

Each run trains on one thread. Repeating the command resumes the unfinished runs. Besides the
files of ``mmgdpp compare``, OUT/TABLE gets results.json (each seed's values), table.md (mean ±
standard deviation) and plot.png.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from experiments import Experiment, Table
from mmengine import Config
from plots import write_plot
from tables import TABLES

from mmgdpp import plugin
from mmgdpp.apis.compare import compare
from mmgdpp.apis.variants import build_baseline
from mmgdpp.engine.config.resolution import set_data_root
from mmgdpp.errors import InputError
from mmgdpp.report.runs import Run, RunGroup
from mmgdpp.report.statistics import format_mean_and_std
from mmgdpp.report.tables import format_markdown_table
from mmgdpp.report.verdict import describe_excluded_runs
from mmgdpp.utils.fileio import write_json


def load_experiment(experiment: Experiment, data_directory: Path) -> Config:
    """Load a row's config. The test uses the validation metrics, unless the row sets its own."""
    name = experiment.config if '::' in experiment.config else f'mmgdpp::{experiment.config}'
    cfg = plugin.load_config(name, experiment.options)
    if experiment.data is not None:  # After the options, which may replace the datasets.
        set_data_root(cfg, str(data_directory / experiment.data))
    if 'test_evaluator.metrics' not in experiment.options:
        cfg.update(test_dataloader=cfg.val_dataloader, test_evaluator=cfg.val_evaluator)
    if experiment.test_data:
        cfg.test_dataloader.dataset.data_root = str(data_directory / experiment.test_data)
    return build_baseline(cfg) if experiment.is_baseline else cfg


def get_run_values(run: Run) -> dict[str, float]:
    """Return a finished run's metric values, and its ``'steps'`` and ``'seconds'``."""
    length = {'steps': run.max_iters, 'seconds': run.train_seconds}
    return {**run.test_metrics, **length} if run.status == 'finished' else {}


def format_table(table: Table, groups: list[RunGroup]) -> str:
    """Return the Markdown table. A row's name counts its runs that did not finish."""
    rows = [['', *table.columns]]
    for group in groups:
        excluded, results = describe_excluded_runs(group), list(map(get_run_values, group.runs))
        cells = [
            format_mean_and_std([result[key] for result in results if key in result], format_spec)
            for key, format_spec in table.columns.values()
        ]
        rows.append([f'{group.name} ({excluded})' if excluded else group.name, *cells])
    return format_markdown_table(rows)


def reproduce_table(table: Table, output_directory: Path, data_directory: Path, jobs: int) -> str:
    """Train the missing runs, write all files, and return the Markdown table."""
    configs = {
        name: load_experiment(row, data_directory) for name, row in table.experiments.items()
    }
    if table.start:
        start_directory = output_directory.with_name(f'{output_directory.name}-start')
        start_config = load_experiment(table.start, data_directory)
        compare({'start': start_config}, start_directory, [0], threads=1)
        for config in configs.values():
            config.load_from = str(start_directory / 'start/seed-0/final.pth')
    groups = compare(
        configs, output_directory, table.seeds, jobs=jobs, threads=1, max_seconds=table.max_seconds
    ).groups
    results = {g.name: {run.seed: get_run_values(run) for run in g.runs} for g in groups}
    write_json(output_directory / 'results.json', results)
    (output_directory / 'table.md').write_text(text := format_table(table, groups), 'utf-8')
    write_plot(table, groups, output_directory / 'plot.png')
    return text


def main() -> None:
    """Parse the arguments and reproduce one table."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument('table', choices=TABLES)
    parser.add_argument('--data', type=Path, default=Path('data'), help='holds MNIST, flowers64, …')
    parser.add_argument('--out', type=Path, default=Path('work_dirs/tables'))
    parser.add_argument('--jobs', type=int, default=1, help='concurrent runs')
    parser.add_argument('--seeds', type=int, nargs='+', help="default: the published table's")
    parser.add_argument('--rows', nargs='+', metavar='NAME', help='default: all rows')
    parser.add_argument('--max-seconds', type=float, help='give every run this training time')
    args = parser.parse_args()
    table = TABLES[args.table]
    if set(args.rows or ()) - table.experiments.keys():
        parser.error(f'--rows must be among {list(table.experiments)}')
    table = replace(
        table,
        experiments={name: table.experiments[name] for name in args.rows or table.experiments},
        seeds=tuple(args.seeds or table.seeds),
        max_seconds=args.max_seconds or table.max_seconds,
    )
    try:
        print(reproduce_table(table, args.out / args.table, args.data, args.jobs))
    except InputError as error:
        sys.exit(str(error).replace('`work_dir`', '--out'))


if __name__ == '__main__':
    main()
