import csv
import html
import io
import re
import string

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mmgdpp.report.tables import render_csv, render_latex, render_markdown
from mmgdpp.report.verdict import compare_groups

NAMES = st.text(string.punctuation + 'a1 é', min_size=1).map(str.strip).filter(bool)


@pytest.fixture(scope='module')
def build_comparison(build_group):
    def build(name):
        baseline = build_group('base', {'d/fid': [1.0, 3.0], 'd/fid_real': [0.5, 0.5]})
        return compare_groups([baseline, build_group(name, {'d/fid': [0.123456789, -2.0]})])

    return build


@pytest.mark.parametrize('name', ['=1+1', '+GDPP', '-2+3', '@SUM(A1)', ' =1', 'a,"b"'])
def test_csv_has_no_formula_and_keeps_numbers_exact(name, build_comparison):
    rows = list(csv.DictReader(io.StringIO(render_csv(build_comparison(name)))))
    assert rows[2]['variant'] == (name if name[0] == 'a' else f"'{name}")
    assert [row['d/fid'] for row in rows] == ['1.0', '3.0', '0.123456789', '-2.0']


@given(name=NAMES)
@example(name='<b>a</b> | [a](b) *a* _a_ `a` ~~a~~ &amp; a_b \\')
def test_markdown_renders_name_as_text(name, build_comparison):
    markdown = MarkdownIt().enable(['table', 'strikethrough'])
    page = markdown.render(render_markdown(build_comparison(name)))
    assert set(re.findall(r'<(\w+)', page)) == {*'p h2 table thead tbody tr th td'.split()}
    header = list(map(html.unescape, re.findall('<th>(.*)</th>', page)))
    assert header[:4] == ['Metric', 'base', name, 'Held-out real']
    assert '<td>2 ± 1.414</td>' in page and '<td>no clear difference</td>' in page


@given(name=NAMES)
@example(name=r'\input{a} 50% & $x^2$ #1 a_b ~ \\')
def test_latex_has_no_command_from_name(name, build_comparison):
    lines = render_latex(build_comparison(name)).splitlines()
    assert lines[5] == r'd/fid $\downarrow$ & 2 $\pm$ 1.414 & -0.9383 $\pm$ 1.502 & 0.5 \\'
    cell = re.fullmatch(r'Metric & base & (.*) & Held-out real \\\\', lines[3])[1]
    symbols = r'\\text(backslash|asciitilde|asciicircum|less|greater|bar)\{\}'
    remainder, escape_count = re.subn(rf'{symbols}|\\[&%$#_{{}}]|\{{[][*]\}}', '', cell)
    assert not set(remainder) & set('\\&%$#_{}~^<>|[]*')
    assert len(remainder) + escape_count == len(name)
