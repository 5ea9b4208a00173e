from copy import deepcopy

import torch
from hypothesis import given
from hypothesis import strategies as st

from mmgdpp.utils.scores import Scores, list_differences

RECORDS = [
    {'prefix': '', 'higher_is_better': {'is': True}, 'size': 4},
    {'prefix': 'a', 'higher_is_better': {'fid': False}, 'size': 8},
    {'prefix': 'a', 'higher_is_better': {'coverage': True}, 'size': 16},
    {'prefix': 'a/b', 'higher_is_better': {'fid': False}, 'size': 32},
]


def test_key_selects_record_by_prefix_and_measure():
    scores = Scores({}, RECORDS)
    keys = ['is', 'a/fid', 'a/coverage', 'a/b/fid']
    assert [scores.get_conditions(key) for key in keys] == [{'size': x} for x in (4, 8, 16, 32)]
    assert [scores.is_higher_better(key) for key in keys] == [True, False, True, False]
    assert not any(map(scores.is_per_class, keys))
    assert scores.is_higher_better('a/fid_real') is None


@given(st.text() | st.sampled_from(['fid', 'x/fid']))
def test_class_name_does_not_affect_direction(class_name):
    scores, key = Scores({}, RECORDS), f'a/coverage/{class_name}'
    assert scores.is_higher_better(key) and scores.is_per_class(key)


def test_result_without_records_has_no_conditions():
    scores = Scores({'a/fid': 1})
    assert scores.get_conditions('a/fid') is scores.is_higher_better('a/fid') is None


def test_differences_name_both_values():
    assert list_differences({'size': 8, 'k': 5}, {'size': 32, 'k': 5}) == ['size (8 and 32)']


def test_scores_survive_torch_save_and_deepcopy(tmp_path):
    scores = Scores({'a/fid': 1.5}, RECORDS)
    torch.save(scores, tmp_path / 'scores.pt')
    for copy in (torch.load(tmp_path / 'scores.pt', weights_only=True), deepcopy(scores)):
        assert copy == scores and copy.conditions == RECORDS
    assert deepcopy(scores).is_higher_better('a/fid') is False
