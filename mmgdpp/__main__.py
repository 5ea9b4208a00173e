"""``python -m mmgdpp``."""

from .cli import main

main()
