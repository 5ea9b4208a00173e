"""Write an animation that interpolates between samples."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from mmgdpp.apis.inference import check_model_output_path
from mmgdpp.apis.sample import to_pil_image
from mmgdpp.errors import InputError
from mmgdpp.models.latents import interpolate_noise
from mmgdpp.models.sampling import Sampler, quantize_samples
from mmgdpp.utils.file_signatures import IMAGE_SIGNATURE_FIELDS, SIGNATURE
from mmgdpp.utils.fileio import write_atomically
from mmgdpp.utils.outputs import check_output_file

MAX_ANIMATION_PIXELS = 500_000_000
MAX_FRAMES = 100_000
_FRAME_MILLISECONDS = 40


def write_interpolation(
    model: nn.Module,
    count: int,
    out: str | Path,
    seed: int = 0,
    label: int | str | None = None,
    truncation: float = 1.0,
    frames: int = 25,
    overwrite: bool = False,
) -> None:
    """Write a looping animation through the first ``count`` samples, at 25 frames per second.

    Args:
        model: An image model, as from ``load_model``.
        count: The number of keyframes.
        out: A ``.gif`` or a lossless ``.webp`` file.
        seed: The seed of the noise.
        label: The class of every frame, for a conditional model; by default the first sample's.
        truncation: From 0 to 1, as for ``sample``.
        frames: The number of frames from one keyframe to the next.
        overwrite: Let ``out`` replace a file that mmgdpp did not write.

    Raises:
        InputError: If an argument is invalid, the animation is too large, or ``out`` would
            destroy another file or add to the training data.
    """
    if count < 2 or frames < 1:
        raise InputError(f'`count` must be >= 2 and `frames` >= 1, got {count} and {frames}.')
    path = check_model_output_path(model, out)
    suffix = path.suffix.lower()
    if suffix not in ('.gif', '.webp'):
        raise InputError(f'`out` must be a .gif or a .webp file for an animation, got {out}.')
    check_output_file(path, overwrite=overwrite)
    sampler = Sampler(model, seed=seed, label=label, truncation=truncation)
    if len(sampler.shape) == 1:
        raise InputError('This model generates points, and an animation requires images.')
    max_frames = min(MAX_FRAMES, MAX_ANIMATION_PIXELS // sampler.shape[1:].numel())
    if count * frames > max_frames:
        raise InputError(
            f'{count * frames} frames exceed the limit of {max_frames} for this image size. '
            'Lower `count` or `frames`.'
        )
    images = map(to_pil_image, _iter_frames(sampler, count, frames))
    first, *others = tqdm(
        images, 'Interpolating', count * frames, unit='frame', leave=False, disable=None
    )
    with write_atomically(path) as file:
        first.save(
            file,
            suffix[1:],
            save_all=True,
            append_images=others,
            duration=_FRAME_MILLISECONDS,
            loop=0,
            lossless=True,
            **{IMAGE_SIGNATURE_FIELDS[suffix]: SIGNATURE.encode()},
        )


def _iter_frames(sampler: Sampler, count: int, frames: int) -> Iterator[Tensor]:
    inputs, labels = sampler.draw_inputs(count)
    keyframes = inputs[:, : sampler.encoder.noise_size]
    weights = torch.arange(frames, device=inputs.device) / frames
    layer_noise = sampler.get_stored_layer_noise()  # Random noise would flicker.
    for start, end in zip(keyframes, keyframes.roll(-1, 0), strict=True):
        for noise in interpolate_noise(start, end, weights).split(sampler.batch_size):
            batch_labels = None if labels is None else labels[:1].expand(len(noise))
            with torch.no_grad(), sampler.use_eval_mode():
                images = sampler.render(
                    sampler.encoder(noise, batch_labels), batch_labels, layer_noise
                )
            yield from quantize_samples(images)
