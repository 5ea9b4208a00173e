import numpy as np
import pytest
from sample_data import build_mmagic_dataset

from mmgdpp import datasets
from mmgdpp.datasets.stream import stream_batches
from mmgdpp.errors import InputError


@pytest.mark.parametrize('name', ['BasicImageDataset', 'GrowScaleImgDataset'])
@pytest.mark.parametrize(
    ('content', 'cause'), [(b'', 'empty'), (b'text', 'corrupt'), (None, 'No such file')]
)
def test_unreadable_image_is_named(name, content, cause, tmp_path):
    path = tmp_path / 'a.png'
    path.write_bytes(content or b'')
    dataset = build_mmagic_dataset(name, tmp_path)
    if content is None:
        path.unlink()
    with pytest.raises(InputError, match=rf'a\.png: .*{cause}') as raised:
        datasets.fetch_batch(dataset, np.arange(1))
    assert str(next(stream_batches(dataset, 1, 0, 0))) == str(raised.value)


def test_pipeline_bug_is_not_reported_as_corruption(photos):
    dataset = build_mmagic_dataset('BasicImageDataset', photos)
    dataset.pipeline.transforms.append(lambda results: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        datasets.fetch_batch(dataset, np.arange(1))
