"""Render samples as an image grid or a scatter plot."""

import io
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor
from torchvision.utils import make_grid

_MIN_FONT_SIZE = 12
_MAX_NAME_LENGTH = 24


def render_image_grid(
    images: Tensor, columns: int | None = None, min_size: int = 0, row_names: Sequence[str] = ()
) -> Image.Image:
    """Tile images into one RGB image.

    Args:
        images: uint8 CPU tensor of shape ``[N, C, H, W]``.
        columns: The number of columns. Defaults to a square grid.
        min_size: Enlarge by an integer factor until each tile is at least this wide.
        row_names: Text to write to the left of each row, such as its class name.
    """
    grid = make_grid(images, columns or math.ceil(math.sqrt(len(images))), 1, pad_value=128)
    image = Image.fromarray(grid.permute(1, 2, 0).contiguous().numpy())
    scale = max(1, math.ceil(min_size / images.shape[-1]))
    image = image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)
    return _add_row_names(image, row_names) if row_names else image


def _add_row_names(grid: Image.Image, names: Sequence[str]) -> Image.Image:
    import matplotlib

    row_height = grid.height / len(names)
    font_size = round(max(_MIN_FONT_SIZE, row_height / 4))
    font = ImageFont.truetype(f'{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf', font_size)
    names = [' '.join(name.encode(errors='replace').decode().split()) for name in names]
    names = [x if len(x) <= _MAX_NAME_LENGTH else f'{x[: _MAX_NAME_LENGTH - 1]}…' for x in names]
    margin = math.ceil(max(map(font.getlength, names))) + font_size
    image = ImageOps.expand(grid, (margin, 0, 0, 0), 'white')
    for row, name in enumerate(names):
        position = margin - font_size / 2, (row + 0.5) * row_height
        ImageDraw.Draw(image).text(position, name, 'black', font, anchor='rm')
    return image


def render_scatter_plot(fake: Tensor, real: Tensor | None = None) -> Image.Image:
    """Plot generated points over real ones.

    Args:
        fake: CPU tensor of shape ``[N, D]``. For D > 2, the points are projected onto the first
            two principal components of ``real``, or of ``fake`` if ``real`` is None.
        real: CPU tensor of shape ``[M, D]``.
    """
    from matplotlib.figure import Figure

    if fake.shape[1] > 2:
        points = fake if real is None else real
        components = torch.linalg.svd(points - points.mean(0), full_matrices=False).Vh[:2].T
        fake, real = fake @ components, None if real is None else real @ components
    elif fake.shape[1] == 1:
        fake, real = F.pad(fake, (0, 1)), None if real is None else F.pad(real, (0, 1))
    figure = Figure((4, 4), layout='tight')
    axes = figure.subplots()
    if real is not None:
        axes.scatter(real[:, 0], real[:, 1], s=40, c='#f0b060', linewidths=0, label='real')
    axes.scatter(
        fake[:, 0], fake[:, 1], s=3, c='#1f4e9c', linewidths=0, alpha=0.5, label='generated'
    )
    axes.set_aspect('equal', 'datalim')
    axes.legend(loc='lower center', bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format='png', dpi=100)
    return Image.open(buffer)
