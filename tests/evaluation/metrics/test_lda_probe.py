import pytest
from replay import build_conditional_digit_model, evaluate_metric


def test_probe_of_replayed_and_untrained_models():
    cfg = {'type': 'LDAProbe', 'fake_nums': 1500, 'steps': 25}
    untrained, perfect = (
        evaluate_metric(cfg, build_conditional_digit_model(replay)) for replay in (False, True)
    )
    assert perfect['mixed'] == pytest.approx(perfect['real'], rel=0.3)
    assert abs(perfect['extra']) < 0.05 < untrained['extra']
