import pytest
from helpers import train_model


def test_scale_and_transition_weight_follow_schedule_with_gdpp(photos, tmp_path):
    hub = train_model('pggan', photos, tmp_path, {'default_hooks.logger.interval': 1}).message_hub
    scales, transition_weights, losses = (
        hub.get_scalar(f'train/{key}').data[0]
        for key in ('curr_scale', 'transition_weight', 'loss_gdpp')
    )
    assert list(scales) == [4] * 2 + [8] * 4 + [16] * 6
    ramp = [1 / 32, 9 / 32, 17 / 32, 25 / 32]
    assert list(transition_weights) == pytest.approx([1, 1, *ramp, *ramp, 1, 1], abs=1e-4)
    assert len(losses) == 12 and (losses > 0).all()
