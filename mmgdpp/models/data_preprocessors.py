"""Convert a ``Batch`` to network inputs, and network outputs to samples."""

from typing import Any

import torch
from mmagic.models.data_preprocessors import DataPreprocessor
from mmagic.registry import MODELS
from mmagic.structures import DataSample
from mmengine.structures import LabelData
from torch import Tensor

from mmgdpp.datasets.base import Batch, swap_red_blue


@MODELS.register_module()
class BatchPreprocessor(DataPreprocessor):
    """MMagic's preprocessor, extended to process a ``Batch`` without copying each sample.

    Args:
        flip: Flip each training image horizontally with probability 0.5.
        **kwargs: As for ``DataPreprocessor``. The networks receive BGR unless
            ``output_channel_order`` is ``'RGB'``.
    """

    def __init__(self, flip: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.flip = flip

    def forward(self, data: Batch | dict, training: bool = False) -> dict:
        """Normalize a training batch; delegate any other input to ``DataPreprocessor``."""
        if not isinstance(data, Batch):
            if not (training and self._is_batchable(data['inputs'], data['data_samples'][0])):
                return super().forward(data, training)
            data = Batch.stack(data['data_samples'])
        inputs = self.to_inputs(data.samples)
        if self.flip:
            flip_mask = torch.rand(len(inputs), 1, 1, 1, device=inputs.device) < 0.5
            inputs = torch.where(flip_mask, inputs.flip(3), inputs)
        data_samples = DataSample(gt_img=inputs)
        if data.labels is not None:
            data_samples.gt_label = LabelData(label=data.labels[:, None].to(self.device))
        return {'inputs': {}, 'data_samples': data_samples}

    def _is_batchable(self, inputs: object, item: DataSample) -> bool:
        """Return whether a ``Batch`` can represent every field of a dataset item."""
        return (
            isinstance(inputs, dict)
            and not inputs
            and set(item.keys()) - {'gt_label'} == {'gt_img'}
        )

    def to_inputs(self, samples: Tensor) -> Tensor:
        """Move ``Batch.samples`` to the model's device, reorder channels and normalize."""
        return self._do_norm(
            self._reorder_channels(samples.to(self.device, non_blocking=True)).float()
        )

    def to_samples(self, outputs: Tensor) -> Tensor:
        """Invert ``to_inputs``: return RGB in [0, 255], ``[B, C, H, W]``, without rounding."""
        outputs = outputs.float()
        if self._enable_normalize:
            outputs = outputs * self.std + self.mean
        return self._reorder_channels(outputs).clamp(0, 255)

    def _reorder_channels(self, samples: Tensor) -> Tensor:
        return samples if self.output_channel_order == 'RGB' else swap_red_blue(samples)


@MODELS.register_module()
class PointPreprocessor(BatchPreprocessor):
    """Reshape points ``[B, D]`` to ``[B, D, 1, 1]``, which MMagic's GAN classes accept."""

    def __init__(self) -> None:
        super().__init__(mean=None, std=None)

    def to_inputs(self, samples: Tensor) -> Tensor:
        return samples.to(self.device, non_blocking=True)[:, :, None, None]

    def to_samples(self, outputs: Tensor) -> Tensor:
        return outputs.float().flatten(1)

    def destruct(self, outputs: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        """Return generated points ``[B, D]`` without clamping."""
        return self.to_samples(outputs)
