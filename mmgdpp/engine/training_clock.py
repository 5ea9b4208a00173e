"""Measure the time of training steps without synchronizing with the device."""

import time
from collections import deque
from statistics import fmean, median_low

import torch

# The first steps of a launch start data workers, select kernels, compile and capture graphs.
STARTUP_STEP_COUNT = 10
_RECENT_STEP_COUNT = 100


class HostEvent:
    """The part of ``torch.cuda.Event``'s interface that the clock uses, for work on the CPU."""

    def record(self) -> None:
        """Store the current time."""
        self._time = time.perf_counter()

    def query(self) -> bool:
        """Return True: the CPU has no queued work."""
        return True

    def synchronize(self) -> None:
        """Do nothing."""

    def elapsed_time(self, end_event: 'HostEvent') -> float:
        """Return the milliseconds from this event to ``end_event``."""
        return 1000 * (end_event._time - self._time)


class TrainingClock:
    """Sums the durations of steps. Each start-up step counts as the median start-up step.

    On a GPU, a step lasts from one CUDA event to another. It therefore includes its kernels
    whenever they run, and excludes those that were queued before it.

    Args:
        device: The device that trains.

    Attributes:
        earlier_seconds: The time of the steps before this launch.
    """

    def __init__(self, device: torch.device) -> None:
        self.earlier_seconds = 0.0
        self._is_cuda = device.type == 'cuda'
        self._pending_steps: deque[tuple] = deque()
        self._startup_durations: list[float] = []
        self._recent_durations: deque[float] = deque(maxlen=_RECENT_STEP_COUNT)
        self._seconds_after_startup = 0.0

    def start_step(self) -> None:
        """Mark the start of a step, before its batch is loaded."""
        self._start_event = self._record_event()

    def stop_step(self) -> None:
        """Mark the end of that step, and add the steps that the device has completed."""
        self._pending_steps.append((self._start_event, self._record_event()))
        self._add_completed_steps()

    def synchronize(self) -> None:
        """Wait for the device, which makes ``seconds`` exact."""
        if self._pending_steps:
            self._pending_steps[-1][1].synchronize()
        self._add_completed_steps()

    @property
    def step_seconds(self) -> float:
        """The mean duration of a recent step, or 0 until two steps have completed."""
        if len(self._recent_durations) >= STARTUP_STEP_COUNT:
            return fmean(self._recent_durations)
        return self._get_startup_step_seconds()

    @property
    def seconds(self) -> float:
        """The training time, with an estimate for the steps that the device has not completed."""
        return (
            self.earlier_seconds
            + len(self._startup_durations) * self._get_startup_step_seconds()
            + self._seconds_after_startup
            + (len(self._pending_steps) * self.step_seconds if self._pending_steps else 0)
        )

    def _get_startup_step_seconds(self) -> float:
        return median_low(self._startup_durations) if len(self._startup_durations) > 1 else 0

    def _record_event(self) -> torch.cuda.Event | HostEvent:
        event = torch.cuda.Event(enable_timing=True) if self._is_cuda else HostEvent()
        event.record()
        return event

    def _add_completed_steps(self) -> None:
        while self._pending_steps and self._pending_steps[0][1].query():
            start_event, end_event = self._pending_steps.popleft()
            duration = start_event.elapsed_time(end_event) / 1000
            if len(self._startup_durations) < STARTUP_STEP_COUNT:
                self._startup_durations.append(duration)
            else:
                self._seconds_after_startup += duration
                self._recent_durations.append(duration)
