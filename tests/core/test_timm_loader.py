import pytest
import timm
import torch
from safetensors.torch import save_file

from mmgdpp.core.gdpp.backbone import TimmBackbone
from mmgdpp.core.timm_loader import load_timm_model
from mmgdpp.errors import InputError


def write_weights(directory, name, **options):
    save_file(timm.create_model(name, **options).state_dict(), directory / 'model.safetensors')
    return directory / 'model.safetensors'


@pytest.mark.parametrize('features_only', [None, True])
@pytest.mark.parametrize(
    ('name', 'options'),
    [('test_convnext', {}), ('test_vit', {'depth': 7}), ('test_vit', {'depth': 5})],
)
def test_weights_of_another_network_are_rejected(name, options, features_only, tmp_path):
    weights = write_weights(tmp_path, name, **options)
    with pytest.raises(InputError, match=r"not a weights file of 'test_vit'.*timm/test_vit"):
        load_timm_model('test_vit', weights=weights, features_only=features_only)


@pytest.mark.parametrize('class_count', [0, 7])
def test_classifier_may_have_any_class_count(class_count, tmp_path):
    weights = write_weights(tmp_path, 'test_resnet', num_classes=class_count)
    actual = load_timm_model('timm/test_resnet', weights=weights).state_dict()
    torch.testing.assert_close(actual, timm.models.load_state_dict(str(weights)), rtol=0, atol=0)


def test_weights_file_cannot_run_code(tmp_path):
    class FileCreator:
        def __reduce__(self):
            return open, (str(tmp_path / 'created'), 'w')

    torch.save({'conv1.weight': FileCreator()}, tmp_path / 'model.pth')
    with pytest.raises(InputError, match='not a weights file'):
        load_timm_model('test_resnet', weights=tmp_path / 'model.pth')
    assert not (tmp_path / 'created').exists()


@pytest.mark.parametrize(('name', 'input_size'), [('test_vit', 40), ('test_convnext', 22)])
def test_every_pixel_has_a_gradient(name, input_size, tmp_path):
    backbone = TimmBackbone(name, (1, 2), input_size, write_weights(tmp_path, name))
    images = torch.rand(2, 3, input_size, input_size, requires_grad=True)
    backbone(images)[-1].square().sum().backward()
    assert images.grad.abs().sum((0, 1)).all()
