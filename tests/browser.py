"""Load a page in headless Chromium."""

import json
import os
import re
import subprocess
from urllib.parse import unquote

CHROMIUM_FLAGS = (
    '--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking '
    '--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom'
).split() + ['--no-sandbox'] * (os.geteuid() == 0)
# The pages forbid scripts, so this one loads them at a phone's and a laptop's width.
INSPECTION_PAGE = """<body onload="
    document.body.textContent = encodeURIComponent(JSON.stringify(
        [...document.querySelectorAll('iframe')].map(({contentDocument: page}) => ({
            title: page.title,
            italic_count: page.querySelectorAll('i').length,
            headings: [...page.querySelectorAll('h2')].map(element => element.innerText),
            verdicts: [...page.querySelectorAll('.verdict')].map(element => element.innerText),
            statements: [...page.querySelectorAll('.statement')].map(element => element.innerText),
            overflows: [page.documentElement, ...page.querySelectorAll('.scroll')].map(
                element => element.scrollWidth - element.clientWidth),
            image_widths: [...page.images].map(image => image.naturalWidth)}))))">
    <iframe src="r.html" width="360"></iframe><iframe src="r.html" width="1280"></iframe></body>"""


def inspect_page(directory):
    """Return what a phone and a laptop show of ``directory/r.html``."""
    (path := directory / 'inspect.html').write_text(INSPECTION_PAGE)
    command = ['chromium', *CHROMIUM_FLAGS, f'--user-data-dir={directory}/profile', path.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(unquote(re.search('">([^<]*)</body>', dom)[1]))
