import pytest
import torch
from torch_fidelity import metric_fid, metric_isc, metric_kid, metric_prc

from mmgdpp.evaluation.measures import compute_held_out_measures, compute_measures


def test_float32_measures_match_torch_fidelity():
    mixing = torch.randn(8, 96)
    fake, real = (
        (scale * torch.randn(1100, 8) @ mixing + 0.1 * torch.randn(1100, 96)).relu()
        for scale in (0.8, 1)
    )
    names = ['fid', 'kid', 'is', 'precision', 'recall']
    actual = compute_measures(fake, real, names, 3, lambda features: features[:, :10])
    statistics = map(metric_fid.fid_features_to_statistics, (fake, real))
    expected = {
        **metric_fid.fid_statistics_to_metric(*statistics, verbose=False),
        **metric_kid.kid_features_to_metric(fake, real, verbose=False),
        **metric_isc.isc_features_to_metric(fake[:, :10]),
        **metric_prc.prc_features_to_metric(fake, real, verbose=False),
    }
    keys = [metric_fid.KEY_METRIC_FID, metric_kid.KEY_METRIC_KID_MEAN]
    keys += [metric_isc.KEY_METRIC_ISC_MEAN, 'precision', 'recall']
    assert [actual[name] for name in names] == pytest.approx([expected[k] for k in keys], rel=1e-4)


@pytest.mark.parametrize('counts', [(300, 2000), (2000, 300)])
def test_coverage_is_unaffected_by_unequal_counts_and_row_order(counts):
    fake, real = (x[x[:, 0].argsort()] for x in (torch.randn(count, 4) for count in counts))
    assert compute_measures(fake, real, ['coverage'])['coverage'] == pytest.approx(0.97, abs=0.03)


def test_held_out_reference_matches_independent_sample():
    real = torch.randn(1000, 48)
    values = compute_held_out_measures(
        real[real[:, 0].argsort()], 1000, 1000, ['coverage', 'fid', 'vendi']
    )
    assert values['held_out_nums'] == 500
    assert values['coverage_real'] == pytest.approx(0.965, abs=0.03)
    expected = compute_measures(torch.randn(1000, 48), real, ['fid', 'vendi'])
    assert values['fid_real'] == pytest.approx(expected['fid'], rel=0.15)
    assert values['vendi_real'] == pytest.approx(expected['vendi'], rel=0.005)
    assert compute_held_out_measures(real, 100, 900, ['fid'])['held_out_nums'] == 100
    assert compute_held_out_measures(real[:3], 100, 3, ['fid']) == {}
