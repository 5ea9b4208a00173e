import pytest
from PIL import Image

from mmgdpp.evaluation.sources import open_files


@pytest.mark.parametrize(
    ('file_size', 'expected_shape'),
    [((1024, 1024), (3, 1024, 1024)), ((2048, 600), (3, 600, 2048)), ((1600, 1200), (3, 512, 683))],
)
def test_only_files_above_1024_pixels_are_reduced(file_size, expected_shape, tmp_path):
    for index in range(2):
        Image.new('RGB', file_size).save(tmp_path / f'{index}.jpg')
    assert open_files(tmp_path).infer_shape() == expected_shape
