import pytest
from helpers import train_model
from hypothesis import given, settings
from hypothesis import strategies as st
from mmengine.optim import DefaultOptimWrapperConstructor
from torch import nn

from mmgdpp.engine.optim.targets import check_optimizer_targets
from mmgdpp.errors import InputError

NAMES = ['head', 'head.weight', 'body.0', 'body.1', '.bias', 'weight', 'generator.head']


@settings(max_examples=40)
@given(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True))
def test_custom_keys_are_accepted_exactly_if_mmengine_uses_each(names):
    network = nn.ModuleDict({'body': nn.Sequential(nn.Linear(1, 1)), 'head': nn.Linear(1, 1)})
    paramwise = {'custom_keys': {name: {'entry': name} for name in names}}
    wrapper = {'optimizer': {'type': 'SGD', 'lr': 1}}
    groups = DefaultOptimWrapperConstructor(wrapper, paramwise)(network).optimizer.param_groups
    if {group.get('entry') for group in groups} >= set(names):
        check_optimizer_targets(wrapper | {'paramwise_cfg': paramwise}, network)
    else:
        with pytest.raises(InputError, match='applies to no parameter'):
            check_optimizer_targets(wrapper | {'paramwise_cfg': paramwise}, network)


@pytest.mark.parametrize(
    ('options', 'expected'),
    [
        ({'paramwise_cfg': {'custom_keys': {'stem': {'lr_mult': 0}}}}, "'stem'.*output_layer"),
        ({'modules': 'decoder'}, "'decoder' matches no module"),
    ],
)
def test_training_rejects_name_without_match(options, expected, photos, tmp_path):
    with pytest.raises(InputError, match=rf'optim_wrapper\.generator.*{expected}'):
        train_model('dcgan', photos, tmp_path, {'optim_wrapper.generator': options})
