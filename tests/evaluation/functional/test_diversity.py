import pytest
import torch
from replay import sample_mixture

from mmgdpp.evaluation.functional import compute_ndb, compute_vendi_score


@pytest.mark.parametrize('distinct_count', [1, 4, 16])
def test_vendi_score_counts_orthogonal_samples(distinct_count):
    features = torch.eye(16)[torch.arange(32) % distinct_count]
    assert compute_vendi_score(features, torch.zeros(16)) == pytest.approx(distinct_count, rel=1e-4)


def test_ndb_detects_mode_dropping():
    real = sample_mixture('ring', 10000)[1]
    assert compute_ndb(sample_mixture('ring', 10000)[1], real) <= 12
    assert compute_ndb(sample_mixture('ring', 10000, 4)[1], real) >= 95
    assert compute_ndb(real, real) == 0
