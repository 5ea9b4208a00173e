"""Feature extractors for distribution metrics."""

import hashlib
import io
import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgdpp.core.downloads import fetch_url
from mmgdpp.core.timm_loader import find_pretrained_cfg, load_timm_model
from mmgdpp.datasets.base import AnyDataset, fetch_batch
from mmgdpp.errors import InputError
from mmgdpp.evaluation.classifier import load_dataset_classifier
from mmgdpp.evaluation.conditions import DIGEST_LENGTH
from mmgdpp.evaluation.functional import extract_pixel_features
from mmgdpp.utils.device import get_device

DINOV2_MODELS = {
    'dinov2': 'vit_small_patch14_dinov2.lvd142m',
    'dinov2_base': 'vit_base_patch14_dinov2.lvd142m',
    'dinov2_large': 'vit_large_patch14_dinov2.lvd142m',
    'dinov2_giant': 'vit_giant_patch14_dinov2.lvd142m',
}
_DINOV2_INPUT_SIZE = 98
# From this size, features follow FD-DINOv2 (Stein et al. 2023). Smaller grids need antialiasing.
_DINOV2_PUBLISHED_INPUT_SIZE = 224
_DINOV2_PATCH_SIZE = 14
_INCEPTION_INPUT_SIZE = 299
_CPU_BATCH_SIZE = 32
_GPU_BATCH_PIXELS = 2**23  # 93 images for Inception, and 873 for the default DINOv2.
_MAX_HALF_PRECISION_ERROR = 5e-3  # Half a unit in the third digit of 1.00.


class Extractor(nn.Module):
    """Maps samples as in ``Batch`` to features ``[B, D]``. The base class returns pixels.

    Attributes:
        uses_half_precision: Whether ``extract_features`` runs under float16 autocast.
    """

    uses_half_precision = False

    def forward(self, samples: Tensor) -> Tensor:
        """Compute the features of samples that are on the extractor's device."""
        return extract_pixel_features(samples)

    @torch.no_grad()
    def extract_features(self, samples: Tensor) -> Tensor:
        """Compute float32 CPU features of samples on any device."""
        samples = samples.to(get_device())
        if self.uses_half_precision:
            features = self._extract_half_precision(samples)
            if features.isfinite().all():  # float16 overflows above 65,504.
                return features
        return self(samples).float().cpu()

    @torch.no_grad()
    def select_precision(self) -> None:
        """Use half precision if that leaves the features of test images unchanged to 3 digits."""
        noise = torch.rand(4, 3, 8, 8, generator=torch.Generator().manual_seed(0))
        images = F.interpolate(255 * noise, 64, mode='bilinear').byte().to(get_device())
        expected = self(images).float().cpu()
        error = (self._extract_half_precision(images) - expected).norm() / expected.norm()
        self.uses_half_precision = bool(error <= _MAX_HALF_PRECISION_ERROR)

    def _extract_half_precision(self, samples: Tensor) -> Tensor:
        with torch.autocast(samples.device.type, torch.float16):
            return self(samples).float().cpu()

    def compute_logits(self, features: Tensor) -> Tensor:
        """Map features ``[B, D]`` to class logits, for the Inception Score."""
        raise InputError(
            "The measure 'is' needs class scores. Set `features` to 'inception', 'classifier' "
            'or a timm classifier.'
        )

    def check_measures(self, measures: Collection[str], samples: Tensor) -> None:
        """Raise ``InputError`` unless ``measures`` can be computed for data like ``samples``."""
        if 'near_copies' in measures and samples.ndim == 2:
            raise InputError("Near copies need images. Remove 'near_copies' from `measures`.")
        if 'is' in measures:
            self.compute_logits(self.extract_features(samples).to(get_device()))

    @cached_property
    def weights_digest(self) -> str:
        """A hash of the weights, without a position embedding: resizing it rounds by machine."""
        digest = hashlib.sha256()
        for name, tensor in self.state_dict().items():
            if not name.endswith('.pos_embed'):
                digest.update(_to_bytes(tensor))
        return digest.hexdigest()

    @cached_property
    def fingerprint(self) -> bytes:
        """A hash of the layers, the preprocessing options, the weights and the precision."""
        digest = hashlib.sha256(
            f'{self!r} {self.weights_digest} {self.uses_half_precision}'.encode()
        )
        for name, tensor in self.state_dict().items():
            if name.endswith('.pos_embed'):
                digest.update(_to_bytes(tensor))
        return digest.digest()


def _split_batches(images: Tensor, input_size: int) -> tuple[Tensor, ...]:
    """Split images into batches that fill a GPU, or that fit in a CPU's cache."""
    gpu_batch_size = max(1, _GPU_BATCH_PIXELS // input_size**2)
    return images.split(gpu_batch_size if images.is_cuda else _CPU_BATCH_SIZE)


def _to_bytes(tensor: Tensor) -> bytes:
    return tensor.detach().cpu().float().contiguous().numpy().tobytes()


class _ClassifierExtractor(Extractor):
    def __init__(self, dataset: AnyDataset) -> None:
        super().__init__()
        self.network = load_dataset_classifier(dataset)[0]

    def forward(self, samples: Tensor) -> Tensor:
        return self.network.extract_features(samples).view(len(samples), -1)

    def compute_logits(self, features: Tensor) -> Tensor:
        return self.network.head(features[:, : self.network.head.in_features])


class _InceptionExtractor(Extractor):
    """torch-fidelity's port of the TensorFlow network, with its resizing and normalization."""

    def __init__(self, weights: str | Path | None) -> None:
        from torch_fidelity import feature_extractor_inceptionv3 as inception

        super().__init__()
        path = Path(weights).expanduser() if weights else fetch_url(inception.URL_INCEPTION_V3)
        file = io.BytesIO()  # torch-fidelity would unpickle arbitrary objects from the path.
        try:
            torch.save(torch.load(path, map_location='cpu', weights_only=True), file)
            file.seek(0)
            self.network = inception.FeatureExtractorInceptionV3('inception', ['2048'], file)
        except Exception as error:  # Deserialization raises many exception types.
            raise InputError(
                f"`weights` {path} is not a weights file of 'inception' ({type(error).__name__}). "
                f'Pass a copy of {inception.URL_INCEPTION_V3}.'
            ) from error

    def forward(self, samples: Tensor) -> Tensor:
        batches = _split_batches(samples.expand(-1, 3, -1, -1), _INCEPTION_INPUT_SIZE)
        return torch.cat([self.network(images)[0] for images in batches])

    def compute_logits(self, features: Tensor) -> Tensor:
        return features @ self.network.fc.weight.T  # The published score omits the bias.


class _TimmExtractor(Extractor):
    def __init__(self, name: str, input_size: int | None, weights: str | Path | None) -> None:
        import timm

        super().__init__()
        self.network = load_timm_model(name, input_size, weights)
        if name in DINOV2_MODELS.values() and (input_size or 0) >= _DINOV2_PUBLISHED_INPUT_SIZE:
            trained = load_timm_model(name, None, weights).pos_embed.data
            grid_side = self.network.patch_embed.grid_size[0]
            self.network.pos_embed.data = _resize_positions(trained, grid_side)
        data_config = timm.data.resolve_model_data_config(self.network)
        self.input_size = input_size or data_config['input_size'][-1]
        self.interpolation = data_config['interpolation']
        self.mean = nn.Buffer(255 * torch.tensor(data_config['mean'])[:, None, None])
        self.std = nn.Buffer(255 * torch.tensor(data_config['std'])[:, None, None])

    def extra_repr(self) -> str:
        return f'input_size={self.input_size}, interpolation={self.interpolation}'

    def forward(self, samples: Tensor) -> Tensor:
        return torch.cat([self._embed_images(x) for x in _split_batches(samples, self.input_size)])

    def _embed_images(self, images: Tensor) -> Tensor:
        antialias = self.interpolation != 'nearest'
        images = F.interpolate(
            images.float(), self.input_size, mode=self.interpolation, antialias=antialias
        )
        maps = self.network.forward_features((images.clamp(0, 255) - self.mean) / self.std)
        return self.network.forward_head(maps, pre_logits=True)

    def compute_logits(self, features: Tensor) -> Tensor:
        if not self.network.num_classes:
            return super().compute_logits(features)
        return self.network.get_classifier()(features)


def _resize_positions(embedding: Tensor, target_side: int) -> Tensor:
    """Resize a position embedding ``[1, 1 + S * S, D]`` as DINOv2's own code does.

    Unlike timm, it does not antialias, and it adds 0.1 to the target side in the scale factor.
    """
    side = math.isqrt(embedding.shape[1] - 1)
    if side == target_side:
        return embedding
    grid = embedding[:, 1:].transpose(1, 2).unflatten(2, (side, side))
    grid = F.interpolate(grid, scale_factor=(target_side + 0.1) / side, mode='bicubic')
    return torch.cat([embedding[:, :1], grid.flatten(2).transpose(1, 2)], 1)


class _ModuleExtractor(Extractor):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.network = module

    def forward(self, samples: Tensor) -> Tensor:
        return self.network(samples / 255 if samples.ndim == 4 else samples).flatten(1)


@dataclass
class ExtractorSpec:
    """A validated choice of extractor, which loads nothing until ``build``.

    Attributes:
        features: ``'pixels'``, ``'classifier'``, ``'inception'``, a key of ``DINOV2_MODELS``,
            a timm model name, or a module or its config.
        input_size: The side to which a timm model's inputs are resized. Defaults to 98 for the
            keys of ``DINOV2_MODELS``, and otherwise to the model's training size.
        weights: A local weights file of a pretrained network, used instead of a download.

    Raises:
        InputError: If ``features`` is unknown, or another option does not apply to it.
    """

    features: str | dict | nn.Module
    input_size: int | None = None
    weights: str | Path | None = None

    def __post_init__(self) -> None:
        if not self.is_pretrained:
            if self.input_size or self.weights:
                raise InputError('`input_size` and `weights` apply only to pretrained `features`.')
            return
        if self.input_size is not None and self.input_size < 1:
            raise InputError(f'`input_size` must be >= 1, got {self.input_size}.')
        if self.features == 'inception':
            if self.input_size not in (None, _INCEPTION_INPUT_SIZE):
                raise InputError(
                    f"`input_size` is fixed at 299 for 'inception', got {self.input_size}."
                )
            self.input_size = _INCEPTION_INPUT_SIZE
        elif self.features in DINOV2_MODELS:
            self.input_size = self.input_size or _DINOV2_INPUT_SIZE
        elif pretrained_cfg := find_pretrained_cfg(self.model_name):
            self.input_size = self.input_size or pretrained_cfg.input_size[-1]
        elif ':' not in self.model_name:  # As in 'hf-hub:owner/name'.
            raise InputError(
                f"Unknown `features` {self.model_name!r}. Choose from 'pixels', 'classifier', "
                f"'inception', {str(list(DINOV2_MODELS))[1:-1]} and the names in "
                'timm.list_pretrained().'
            )
        if 'dinov2' in self.model_name and (self.input_size or 0) % _DINOV2_PATCH_SIZE:
            raise InputError(
                f'`input_size` must be a multiple of 14 for DINOv2, got {self.input_size}.'
            )

    @property
    def is_pretrained(self) -> bool:
        """Whether ``features`` names a published network."""
        return isinstance(self.features, str) and self.features not in ('pixels', 'classifier')

    @property
    def model_name(self) -> str:
        """The timm name of a pretrained network, or ``'inception'``."""
        name = str(self.features).removeprefix('timm/')
        return DINOV2_MODELS.get(name, name)

    @property
    def name(self) -> str:
        """The extractor's part of metric keys, such as ``pixels`` or ``dinov2_98px``."""
        kind = self.features['type'] if isinstance(self.features, dict) else self.features
        name = kind if isinstance(kind, str) else getattr(kind, '__name__', type(kind).__name__)
        return name.rpartition('/')[2] + (f'_{self.input_size}px' if self.input_size else '')

    def describe(self, extractor: Extractor) -> dict[str, str | None]:
        """Return the conditions that identify ``extractor``, which ``build`` returned."""
        digest = extractor.weights_digest[:DIGEST_LENGTH] if extractor.state_dict() else None
        return {'extractor': self.name, 'extractor_digest': digest}

    def build(self, dataset: AnyDataset) -> Extractor:
        """Load, download or train the extractor.

        Args:
            dataset: The real data, on which ``'classifier'`` is trained.

        Raises:
            WeightsUnavailableError: If a download fails.
            InputError: If ``weights`` cannot be loaded.
        """
        features = self.features
        if features == 'pixels':
            extractor = Extractor()
        elif features == 'classifier':
            extractor = _ClassifierExtractor(dataset)
        elif isinstance(features, str):
            if fetch_batch(dataset, np.arange(1)).samples.ndim == 2:
                raise InputError("Pretrained `features` need images. For points, use 'pixels'.")
            extractor = self._load_pretrained()
        elif isinstance(features, dict):
            from mmagic.registry import MODELS

            extractor = _ModuleExtractor(MODELS.build(features))
        else:
            extractor = _ModuleExtractor(features)
        extractor.to(get_device()).eval()
        if self.is_pretrained and get_device() == 'cuda':
            extractor.select_precision()
        return extractor

    def _load_pretrained(self) -> Extractor:
        if self.features == 'inception':
            return _InceptionExtractor(self.weights)
        return _TimmExtractor(self.model_name, self.input_size, self.weights)
