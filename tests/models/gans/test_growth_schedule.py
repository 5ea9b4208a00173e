import pytest

from mmgdpp.errors import InputError
from mmgdpp.models.gans.growth_schedule import GrowthSchedule


@pytest.mark.parametrize(
    ('shown_kimgs', 'stage', 'transition_weight'),
    [(0, 0, 1), (1.9, 0, 1), (2, 1, 0), (3, 1, 0.5), (5, 1, 1), (6, 2, 0), (99, 2, 1)],
)
def test_stage_and_transition_weight(shown_kimgs, stage, transition_weight):
    schedule = GrowthSchedule({'16': 1, '32': 1, 4: 2, (8, 8): 4}, 16, transition_kimgs=2)
    assert schedule.scales == [(4, 4), (8, 8), (16, 16)]
    assert schedule.get_stage(shown_kimgs) == stage
    assert schedule.get_transition_weight(shown_kimgs) == transition_weight


def test_schedule_above_image_size_is_rejected():
    with pytest.raises(InputError, match='at or below the image size'):
        GrowthSchedule({'8': 1}, 4, transition_kimgs=1)
