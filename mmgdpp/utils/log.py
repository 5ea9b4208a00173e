"""Logging for modules that also work without MMEngine."""

import logging
import sys


def log_message(message: str, level: int = logging.INFO) -> None:
    """Write to the current run's log if MMEngine is in use, and otherwise to standard error."""
    if mmengine := sys.modules.get('mmengine'):
        mmengine.print_log(message, 'current', level)
    else:
        print(message, file=sys.stderr)
