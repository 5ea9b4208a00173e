from types import SimpleNamespace

import pytest
import torch

from mmgdpp.engine.training_clock import TrainingClock


def test_queued_kernels_are_counted_without_synchronization(monkeypatch):
    device = SimpleNamespace(queued_until=0, now=0, wait_count=0)

    class QueuedEvent:
        def __init__(self, enable_timing):
            assert enable_timing

        def record(self):
            self.time = device.queued_until

        def query(self):
            return self.time <= device.now

        def synchronize(self):
            device.now, device.wait_count = self.time, device.wait_count + 1

        def elapsed_time(self, end_event):
            assert end_event.query()
            return 1000 * (end_event.time - self.time)

    monkeypatch.setattr(torch.cuda, 'Event', QueuedEvent)
    clock = TrainingClock(torch.device('cuda'))
    for step in range(50):
        clock.start_step()
        device.queued_until += 2 if step < 49 else 3
        clock.stop_step()
        device.queued_until += 7  # Validation.
        device.now = device.queued_until - 90  # The host is ten steps ahead.
    assert (clock.seconds, device.wait_count) == (100, 0)
    clock.synchronize()
    assert (clock.seconds, device.wait_count) == (101, 1)


@pytest.mark.gpu
def test_step_includes_its_kernels_and_no_earlier_ones():
    clock, matrix = TrainingClock(torch.device('cuda')), torch.ones(4096, 4096, device='cuda')
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    torch.mm(matrix, matrix)
    events[0].record()
    for _ in range(50):
        torch.mm(matrix, matrix)
        clock.start_step()
        torch.mm(matrix, matrix)
        clock.stop_step()
    events[1].record()
    events[1].synchronize()
    clock.synchronize()
    assert clock.seconds == pytest.approx(events[0].elapsed_time(events[1]) / 2000, rel=0.3)
