import shutil

import numpy as np
import pytest
from PIL import Image

from mmgdpp import datasets
from mmgdpp.errors import InputError


def test_published_layout_is_read(published, tmp_path):
    shutil.make_archive(tmp_path / 'img_align_celeba', 'zip', published / 'celeba')
    for root in (published, published / 'celeba', tmp_path):
        assert len(datasets.CelebAImages(root)) == 16


def test_pggan_crop_is_centered_at_89_121(published):
    source = np.asarray(Image.open(published / 'celeba/img_align_celeba/000001.jpg'))
    image = datasets.CelebAImages(published, 128, crop='pggan').read(np.arange(1))[0]
    assert (image.permute(1, 2, 0).numpy() == source[121 - 64 : 121 + 64, 89 - 64 : 89 + 64]).all()
    assert datasets.CelebAImages(published, 8, crop='pggan').read(np.arange(1)).shape[-1] == 8


def test_invalid_crop_is_rejected(photos):
    with pytest.raises(InputError, match=r'00\.png: .*\(178, 218\), got \(24, 24\)'):
        datasets.CelebAImages(photos, crop='pggan').full_init()
    with pytest.raises(InputError, match="'center' or 'pggan'"):
        datasets.CelebAImages(photos, crop='face')
