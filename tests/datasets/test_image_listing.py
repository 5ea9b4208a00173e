import unicodedata

import pytest
from sample_data import make_image, touch_files

from mmgdpp.datasets import ImageFolder
from mmgdpp.datasets.image_listing import find_images, normalize_name
from mmgdpp.datasets.storage import open_storage
from mmgdpp.errors import InputError


def test_listing_is_sorted_skips_non_images_and_follows_links(tmp_path):
    root, accented = tmp_path / 'root', unicodedata.normalize('NFD', 'é.png')
    images = ['a.png', 'a b.PNG', 'b/c/d.jpg', 'f.gif', accented]
    others = ['.DS_Store', '._a.jpg', 'Thumbs.db', 'b/notes.txt', '__MACOSX/a.png', '.git/a.png']
    touch_files(root, [*reversed(images), *others, '../elsewhere/x.png'])
    (root / 'b' / 'loop').symlink_to(root)
    (root / 'linked').symlink_to(tmp_path / 'elsewhere')
    names, skipped = find_images(open_storage(root))
    assert names == [*images[:4], 'linked/x.png', accented]
    assert skipped == {'hidden': 4, '.db': 1, '.txt': 1, 'circular links': 1}


def test_missing_or_empty_directory_is_named(tmp_path):
    with pytest.raises(InputError, match='nowhere does not exist'):
        ImageFolder(tmp_path / 'nowhere')
    touch_files(tmp_path, ['a.txt'])
    with pytest.raises(InputError, match=r'contains no images \(skipped: 1 \.txt\)'):
        ImageFolder(tmp_path)
    with pytest.raises(InputError, match='is a file'):
        ImageFolder(tmp_path / 'a.txt')


@pytest.mark.parametrize('suffix', ['CR2', 'dng', 'jxl', 'psd', 'exr', 'dcm'])
def test_unsupported_format_is_an_error_unless_ignored(suffix, tmp_path):
    touch_files(tmp_path, ['a.png', f'b.{suffix}', f'c.{suffix}'])
    message = rf"2 \.{suffix.lower()} files, such as b\.{suffix}.*suffixes=\['\.{suffix.lower()}'\]"
    with pytest.raises(InputError, match=message):
        ImageFolder(tmp_path)
    assert ImageFolder(tmp_path, ignore_suffixes=[suffix]).names == ['a.png']


@pytest.mark.parametrize('suffix', ['', '.jpg_large'])
def test_image_without_an_image_suffix_is_an_error_unless_ignored(suffix, tmp_path):
    make_image(0).save(touch_files(tmp_path, ['a.png']) / f'photo{suffix}', 'jpeg')
    with pytest.raises(InputError, match=f'photo{suffix} is an image without an image suffix'):
        ImageFolder(tmp_path)
    assert ImageFolder(tmp_path, ignore_suffixes=[suffix]).names == ['a.png']


def test_name_read_in_an_ascii_locale_is_decoded():
    assert normalize_name('café'.encode().decode('ascii', 'surrogateescape')) == 'café'
