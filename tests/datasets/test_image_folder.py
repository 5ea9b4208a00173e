import shutil
import tracemalloc

import numpy as np
import pytest
from helpers import find_mismatched_keys, load_final_checkpoint, train_model
from PIL import Image
from sample_data import CLASSES, make_image

from mmgdpp import datasets
from mmgdpp.errors import InputError


@pytest.mark.parametrize('cache_gb', [0, 1])
def test_pixels_and_labels_match_the_files(cache_gb, photos):
    dataset, indices = (
        datasets.ImageFolder(photos, 24, cache_gb=cache_gb),
        np.array([17, 0, 17, 47]),
    )
    assert dataset.classes == list(CLASSES)
    for _ in range(2):
        batch = datasets.fetch_batch(dataset, indices)
        assert batch.labels.tolist() == [1, 0, 1, 2]
        assert (
            batch.samples[0].permute(1, 2, 0).numpy() == Image.open(photos / 'dogs/01.png')
        ).all()


def test_formats_nesting_and_hidden_files_do_not_change_training(photos, tmp_path):
    messy = shutil.copytree(photos, tmp_path / 'my phôtos 写真')
    for index, path in enumerate(sorted(messy.rglob('*.png'))):
        suffix, options = [('.BMP', {}), ('.Tiff', {}), ('.webp', {'lossless': True})][index % 3]
        nested = path.parent / 'summer 2020' / 'raw'
        nested.mkdir(parents=True, exist_ok=True)
        Image.open(path).convert('RGBA').save(nested / (path.stem + suffix), **options)
        path.rename(nested / f'._{path.name}')
    for name in ('.DS_Store', 'Thumbs.db', 'cats/notes.txt'):
        (messy / name).write_text('x')
    train_model('ldgan-cond', photos, tmp_path / 'clean')
    train_model('ldgan-cond', messy, tmp_path / 'messy', {'log_level': 'INFO'})
    assert not find_mismatched_keys(
        load_final_checkpoint(tmp_path / 'clean'), load_final_checkpoint(tmp_path / 'messy')
    )
    log = next((tmp_path / 'messy').glob('*/*.log')).read_text()
    assert log.count('Found 48 images') == 1 and 'Skipped: 49 hidden' in log and '1 .txt' in log


@pytest.mark.parametrize('kind', ['dcgan', 'pggan'])
def test_corrupt_image_or_empty_directory_fails_before_training(kind, photos, tmp_path):
    directory = shutil.copytree(photos, tmp_path / 'data')
    (directory / 'dogs/03.png').write_bytes((directory / 'dogs/03.png').read_bytes()[:200])
    with pytest.raises(InputError, match=r'03\.png: .*truncated'):
        train_model(kind, directory, tmp_path / 'run', max_iters=1)
    (tmp_path / 'empty').mkdir()
    with pytest.raises(InputError, match='empty contains no images'):
        train_model(kind, tmp_path / 'empty', tmp_path / 'run')


def test_startup_check_allocates_no_batch(photos):
    dataset = datasets.ImageFolder(photos, 512)
    tracemalloc.start()  # The cache is a memory map, which is not traced.
    dataset.full_init()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 6 * 3 * 512**2


def test_memory_error_is_not_reported_as_corruption(photos, monkeypatch):
    def raise_memory_error(*args):
        raise MemoryError

    monkeypatch.setattr('PIL.ImageOps.fit', raise_memory_error)
    with pytest.raises(InputError, match=r'^Out of memory .*00\.png. Lower cache_gb'):
        datasets.ImageFolder(photos).full_init()


@pytest.mark.parametrize('is_terminal', [False, True])
def test_progress_bar_is_shown_only_on_a_terminal(is_terminal, photos, capsys, monkeypatch):
    monkeypatch.setattr('sys.stderr.isatty', lambda: is_terminal)
    datasets.ImageFolder(photos, 8).full_init()
    assert ('Decoding' in capsys.readouterr().err) == is_terminal


@pytest.mark.parametrize(
    ('option', 'value'),
    [
        ('channels', 2),
        ('size', 0),
        ('size', (8, 0)),
        ('size', (8, 8, 3)),
        ('cache_gb', 'all'),
        ('value_range', (1, 1)),
        ('value_range', 4095),
        ('ignore_suffixes', True),
    ],
)
def test_invalid_option_is_named(option, value, photos):
    with pytest.raises(InputError, match=f'^{option} must be'):
        datasets.ImageFolder(photos, **{option: value})


def test_read_source_size_returns_header_dimensions(published):
    assert datasets.CelebAImages(published, 8).read_source_size(0) == (178, 218)


@pytest.mark.parametrize('suffix', ['png', 'jpg', 'tif', 'webp', 'avif'])
def test_rectangular_size_is_a_center_crop_of_the_upright_image(suffix, tmp_path):
    upright, exif = make_image(0, (48, 16)), Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / f'a.{suffix}', exif=exif.tobytes(), quality=98)
    dataset = datasets.ImageFolder(tmp_path, (16, 24))
    pixels = dataset.read(np.arange(1))[0].permute(1, 2, 0).int().numpy()
    assert np.abs(pixels - np.asarray(upright)[:, 12:36]).mean() < 2.5
    assert dataset.read_source_size(0) == (48, 16)


def test_description_counts_upscaled_and_cropped_images(tmp_path, monkeypatch):
    for index, size in enumerate([(32, 16), (8, 4), (20, 10), (32, 32), (64, 256)]):
        Image.new('RGB', size).save(tmp_path / f'{index}.png')
    assert datasets.ImageFolder(tmp_path, (16, 32)).describe() == [
        'Resizing 5 of 5 images to 32x16 upscales 2 (the smallest is 8x4) and crops 2 '
        '(by 69% of their area on average).'
    ]
    monkeypatch.setattr('mmgdpp.datasets.image_folder._DESCRIBED_FILES', 2)
    (line,) = datasets.ImageFolder(tmp_path, 4).describe()
    assert line.startswith('Resizing a random 2 of 5 images to 4x4 upscales none')


def test_description_counts_copies(photos, tmp_path):
    root = shutil.copytree(photos, tmp_path / 'photos')
    shutil.copytree(photos / 'cats', root / 'cats (copy)')
    assert datasets.ImageFolder(root).describe()[1] == '16 of 64 files are exact copies of another.'
