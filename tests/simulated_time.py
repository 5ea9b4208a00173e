"""A simulated clock, which makes runs with ``max_seconds`` deterministic."""

from contextlib import contextmanager
from unittest.mock import patch

from mmgdpp.engine.loops import ResumableLoop


class SimulatedClock:
    def __init__(self):
        self.seconds = 0

    def perf_counter(self):
        return self.seconds

    def advance(self, seconds):
        self.seconds += seconds


@contextmanager
def advance_time_per_step(step_seconds, first_step_seconds=None):
    """Within a block, the training clock advances only in each step's update."""
    clock, call_train_step = SimulatedClock(), ResumableLoop._call_train_step

    def call_timed_step(loop, *args):
        clock.advance(step_seconds if loop.iter else first_step_seconds or step_seconds)
        return call_train_step(loop, *args)

    with (
        patch('mmgdpp.engine.training_clock.time', clock),
        patch.object(ResumableLoop, '_call_train_step', call_timed_step),
    ):
        yield clock
