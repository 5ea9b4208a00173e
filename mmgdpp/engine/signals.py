"""Defer SIGINT and SIGTERM until training can stop safely."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self


class StopSignals:
    """A context manager that records SIGINT and SIGTERM. A second SIGINT interrupts at once.

    Attributes:
        received: The numbers of the signals received so far.
    """

    def __init__(self) -> None:
        self.received: list[int] = []
        self._callback: Callable[[], None] | None = None

    def __enter__(self) -> Self:
        is_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main_thread else ()
        self._previous_handlers = {n: signal.signal(n, self._handle_signal) for n in numbers}
        return self

    def __exit__(self, *exc_info: object) -> None:
        for number, handler in self._previous_handlers.items():
            signal.signal(number, handler)

    @contextmanager
    def call_on_signal(self, callback: Callable[[], None]) -> Iterator[None]:
        """Within a block, call ``callback`` once, as soon as any signal has been received."""
        self._callback = callback
        try:
            if self.received:
                self._run_callback()
            yield
        finally:
            self._callback = None

    def _handle_signal(self, number: int, frame: object) -> None:
        if number == signal.SIGINT and number in self.received:
            raise KeyboardInterrupt
        self.received.append(number)
        self._run_callback()

    def _run_callback(self) -> None:
        callback, self._callback = self._callback, None
        if callback:
            callback()
