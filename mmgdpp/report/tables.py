"""Write a comparison as CSV, Markdown and LaTeX. Names stay literal text in each format."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from mmgdpp.utils.fileio import write_atomically

from .metric_rows import MetricRow
from .statistics import CONFIDENCE_LEVEL, format_mean_and_std
from .verdict import Comparison, describe_excluded_runs, get_final_metrics

TABLE_NAMES = ('results.csv', 'results.md', 'results.tex')
DIRECTION_ARROWS = {'higher': ' ↑', 'lower': ' ↓', None: ''}

# Characters with a meaning anywhere in a line, the start of an autolink, and an underscore that is
# not inside a word.
_MARKDOWN_SPECIALS = re.compile(
    r'[\\`*\[\]<>|~&$#@{}]|:(?=\S)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])', re.IGNORECASE
)
_LATEX_ESCAPES = str.maketrans(
    {character: f'\\{character}' for character in '&%$#_{}'}
    | {character: f'{{{character}}}' for character in '[]*'}  # Otherwise arguments of \\.
    | {
        '\\': r'\textbackslash{}',
        '~': r'\textasciitilde{}',
        '^': r'\textasciicircum{}',
        '<': r'\textless{}',
        '>': r'\textgreater{}',
        '|': r'\textbar{}',
        '±': r'$\pm$',
        '↑': r'$\uparrow$',
        '↓': r'$\downarrow$',
    }
)


def write_tables(comparison: Comparison, output_directory: Path) -> None:
    """Write the files of ``TABLE_NAMES`` to ``output_directory``."""
    renderers = (render_csv, render_markdown, render_latex)
    for name, render in zip(TABLE_NAMES, renderers, strict=True):
        with write_atomically(output_directory / name) as file:
            file.write(render(comparison).encode())


def render_csv(comparison: Comparison) -> str:
    """Return one row for each run, with metric values at full precision."""
    runs = [(group.name, run) for group in comparison.groups for run in group.runs]
    metrics = [get_final_metrics(run, comparison.source) for _, run in runs]
    keys = sorted(set().union(*metrics))
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator='\n')
    columns = ['variant', 'seed', 'status', 'steps', 'wall_seconds', 'train_seconds']
    writer.writerow([*columns, *map(escape_csv, keys)])
    for (name, run), values in zip(runs, metrics, strict=True):
        step_count = run.max_iters if run.status == 'finished' else run.last_step
        cells = [escape_csv(name), run.seed, run.status, step_count]
        seconds = [round(run.wall_seconds, 3), round(run.train_seconds, 3)]
        writer.writerow([*cells, *seconds, *map(values.get, keys)])
    return buffer.getvalue()


def render_markdown(comparison: Comparison) -> str:
    """Return the table of means, and a table of differences for each verdict."""
    parts = [f'{_build_caption(comparison)}\n', format_markdown_table(_build_summary(comparison))]
    for verdict in comparison.verdicts:
        header = ['Metric', f'Difference ({CONFIDENCE_LEVEL:.0%} interval)', 'Verdict']
        rows = [[_label_row(f.row), str(f.difference), f.assessment] for f in verdict.findings]
        parts += [f'## {escape_markdown(verdict.title)}\n', format_markdown_table([header, *rows])]
        parts.append(escape_markdown(' '.join([*verdict.notes, verdict.settings_note])) + '\n')
    return '\n'.join(parts)


def render_latex(comparison: Comparison) -> str:
    """Return the table of means as a ``tabular`` that needs no package."""
    table = _build_summary(comparison)
    header, *rows = (' & '.join(map(escape_latex, row)) + r' \\' for row in table)
    begin = rf'\begin{{tabular}}{{l{"r" * (len(table[0]) - 1)}}}'
    lines = [f'% {_build_caption(comparison)}', begin, r'\hline', header, r'\hline', *rows]
    return '\n'.join([*lines, r'\hline', r'\end{tabular}', ''])


def format_markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows of literal text, of which the first is the header."""
    header, *lines = (f'| {" | ".join(map(escape_markdown, row))} |' for row in rows)
    return '\n'.join([header, '|---' * len(rows[0]) + '|', *lines, ''])


def escape_csv(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{text}" if text.lstrip().startswith(tuple('=+-@＝＋－＠')) else text


def escape_markdown(text: str) -> str:
    """Replace markup characters with character references, which every dialect supports."""
    # Brackets around two numbers are an interval, and cannot form a link.
    if re.fullmatch(r'[-+.\de]+ \[[-+.\de]+, [-+.\de]+\]', text):
        return text
    return _MARKDOWN_SPECIALS.sub(lambda match: f'&#{ord(match[0])};', text)


def escape_latex(text: str) -> str:
    """Replace the characters that LaTeX interprets."""
    return text.translate(_LATEX_ESCAPES)


def _build_caption(comparison: Comparison) -> str:
    return f'Mean and standard deviation over seeds of the {comparison.source} metrics.'


def _label_row(row: MetricRow) -> str:
    return row.label + DIRECTION_ARROWS[row.direction]


def _build_summary(comparison: Comparison) -> list[list[str]]:
    """Return the cells of a table with one column for each group and one row for each metric."""
    header, seed_counts = ['Metric'], ['Seeds']
    for group in comparison.groups:
        excluded = describe_excluded_runs(group)
        header.append(group.name)
        seed_counts.append(f'{len(group.runs)} ({excluded})' if excluded else str(len(group.runs)))
    table = [[*header, 'Held-out real']]
    for row in comparison.rows:
        table.append(
            [_label_row(row), *map(format_mean_and_std, (*row.values, row.reference_values))]
        )
    table.append([*seed_counts, ''])
    has_references = any(row.reference_values for row in comparison.rows)
    return table if has_references else [cells[:-1] for cells in table]
