import pytest
from mmagic.registry import MODELS

from mmgdpp.errors import InputError
from mmgdpp.models.conditioning import (
    get_class_count,
    get_class_index,
    get_class_names,
    get_generated_classes,
    name_generated_classes,
)
from mmgdpp.models.sampling import Sampler

MLP_GENERATOR = {'type': 'MLPGenerator', 'noise_size': 4}
SAGAN_GENERATOR = {'type': 'SAGANGenerator', 'output_scale': 32, 'base_channels': 8}


def build_conditional_model(class_names, generated_classes):
    classes = {'class_names': class_names, 'generated_classes': generated_classes}
    options = {'type': 'WGAN', 'generator': MLP_GENERATOR, 'num_classes': len(class_names)}
    return MODELS.build(options | classes)


@pytest.mark.parametrize(
    ('options', 'expected'),
    [
        ({'type': 'DCGAN'}, ([], [], 0)),
        ({'type': 'WGAN'}, ([], [], 0)),
        ({'type': 'WGAN', 'num_classes': 2, 'generated_classes': [1]}, (['0', '1'], [1], 2)),
        ({'type': 'SAGAN', 'num_classes': 3, 'generator': SAGAN_GENERATOR}, ([], [], 3)),
    ],
)
def test_conditioning_queries(options, expected):
    model = MODELS.build({'generator': MLP_GENERATOR, **options})
    actual = get_class_names(model), get_generated_classes(model), get_class_count(model)
    assert actual == expected


@pytest.mark.parametrize(
    ('class_names', 'number', 'expected'),
    [
        (['a', 'b'], 1, 1),
        (['1', '0'], 1, 0),
        (['1', '10', '2'], 2, 2),
        (['1', '10', '2'], 10, 1),
        (['01', '02'], 1, 0),
    ],
)
def test_number_selects_the_same_class_as_int_and_string(class_names, number, expected):
    for label in (number, str(number)):
        assert get_class_index(label, class_names) == expected
        model = build_conditional_model(class_names, name_generated_classes([label], class_names))
        assert model.generated_classes == [expected]


def test_number_is_not_an_index_if_classes_have_numeric_names():
    with pytest.raises(InputError, match=r'generated_classes: No class 0\. Use one of: 1, 2'):
        name_generated_classes([0], ['1', '2'])


def test_stored_integer_remains_an_index():
    assert build_conditional_model(['1', '2', '3'], [0, 2]).generated_classes == [0, 2]


def test_mmagic_model_takes_class_names_from_its_dataset():
    parts = {'generator': SAGAN_GENERATOR, 'data_preprocessor': {'type': 'DataPreprocessor'}}
    model = MODELS.build({'type': 'SAGAN', 'num_classes': 3, **parts})
    model.dataset_info = {'class_names': ['cats', 'dogs', 'owls']}
    assert Sampler(model, label='owls').draw_noise(2)[1].tolist() == [2, 2]
    model.dataset_info = {'class_names': ['cats', 'dogs']}
    assert get_class_names(model) == []
