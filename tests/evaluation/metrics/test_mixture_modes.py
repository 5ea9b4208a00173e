import pytest
from replay import build_replay_model, evaluate_metric


def test_real_points_cover_every_mode():
    ring = {'type': 'GaussianMixture', 'name': 'ring', 'length': 100_000}
    cfg = {'type': 'MixtureModes', 'fake_nums': 20000}
    values = evaluate_metric(cfg, build_replay_model(ring), ring)
    assert (values['modes'], values['high_quality']) == (8, pytest.approx(98.9, abs=0.3))
