"""Small datasets in the layouts of user directories and of published datasets."""

import io
import pickle
import struct

import lmdb
import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

CLASSES = ('cats', 'dogs', 'owls')
SCENES = (
    'bedroom bridge church_outdoor classroom conference_room dining_room kitchen living_room '
    'restaurant tower'
).split()


def make_image(seed, size=(24, 24), tint=(0, 0, 0)):
    """Return a smooth random RGB image."""
    coarse = np.random.default_rng(seed).integers(0, 128, (3, 3, 3)) + np.array(tint)
    return Image.fromarray(coarse.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def read_image(path, size, **options):
    """Read the file ``path`` through an ``ImageFolder`` on its directory, as ``[H, W, C]``."""
    from mmgdpp.datasets import ImageFolder

    dataset = ImageFolder(path.parent, size, **options)
    return (
        dataset.read(np.array([dataset.names.index(path.name)]))[0].permute(1, 2, 0).int().numpy()
    )


def touch_files(root, names):
    """Create empty files at the relative paths ``names``."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def write_photos(root):
    """Write 48 images in three class directories, with one tint for each class."""
    for label, name in enumerate(CLASSES):
        (root / name).mkdir(parents=True)
        for index in range(16):
            tint = 127 * np.eye(3)[label]
            make_image(16 * label + index, tint=tint).save(root / name / f'{index:02}.png')
    return root


def build_mmagic_dataset(name, root, channel_order='bgr'):
    """Build MMagic's ``BasicImageDataset`` or ``GrowScaleImgDataset`` on the images in ``root``."""
    from mmagic.registry import DATASETS

    load = {'type': 'LoadImageFromFile', 'key': 'gt', 'channel_order': channel_order}
    if name == 'GrowScaleImgDataset':
        options = {'data_roots': {'16': str(root)}, 'len_per_stage': -1}
    else:
        options = {'data_root': str(root), 'data_prefix': {'gt': ''}, 'recursive': True}
    pipeline = [load, {'type': 'PackInputs'}]
    return DATASETS.build({'type': name, '_scope_': 'mmagic', 'pipeline': pipeline, **options})


def write_published(root):
    """Write small versions of MNIST, CIFAR-10, CelebA and LSUN."""
    _write_mnist(root / 'MNIST' / 'raw')
    _write_cifar(root / 'cifar-10-batches-py')
    faces = root / 'celeba' / 'img_align_celeba'
    faces.mkdir(parents=True)
    for index in range(16):
        make_image(index, (178, 218)).save(faces / f'{index + 1:06}.jpg')
    for label, scene in enumerate(SCENES):
        with (
            lmdb.open(str(root / f'{scene}_train_lmdb')) as database,
            database.begin(write=True) as transaction,
        ):
            for index in range(8):
                buffer = io.BytesIO()
                make_image(8 * label + index, (96, 72)).save(buffer, 'webp')
                transaction.put(f'{index:040x}'.encode(), buffer.getvalue())
    return root


def _write_mnist(directory):
    """Write scikit-learn's digits, upsampled to 28x28, in MNIST's format."""
    digits = load_digits()
    small = (digits.images * 255 / 16).astype(np.uint8)
    images = np.stack([np.asarray(Image.fromarray(image).resize((28, 28))) for image in small])
    directory.mkdir(parents=True)
    for name, rows in (('train', slice(1500)), ('t10k', slice(1500, None))):
        count = len(images[rows])
        (directory / f'{name}-images-idx3-ubyte').write_bytes(
            struct.pack('>4i', 2051, count, 28, 28) + images[rows].tobytes()
        )
        (directory / f'{name}-labels-idx1-ubyte').write_bytes(
            struct.pack('>2i', 2049, count) + digits.target[rows].astype(np.uint8).tobytes()
        )


def _write_cifar(directory):
    directory.mkdir()
    (directory / 'batches.meta').write_bytes(pickle.dumps({'label_names': list('abcdefghij')}))
    for number, name in enumerate([f'data_batch_{n}' for n in range(1, 6)] + ['test_batch']):
        images = [make_image(10 * number + i, (32, 32), (127, 0, 0)) for i in range(10)]
        data = np.stack([np.asarray(image).transpose(2, 0, 1).ravel() for image in images])
        (directory / name).write_bytes(pickle.dumps({'data': data, 'labels': list(range(10))}))
