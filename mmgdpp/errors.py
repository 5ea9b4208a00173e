"""Exceptions that the command line reports as a message, without a traceback."""


class InputError(ValueError):
    """An invalid config, file or argument. The message names it and states the remedy.

    API parameters are written in backquotes, as in `work_dir`. The command line replaces each
    with the corresponding flag.
    """


class WeightsUnavailableError(InputError):
    """Pretrained weights are not cached, and could not be downloaded."""


class DivergedError(RuntimeError):
    """Training or sampling produced non-finite values."""
