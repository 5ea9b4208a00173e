"""Class conditioning for any generator, by a one-hot label appended to the noise."""

from collections.abc import Sequence
from typing import Any

import torch
from mmagic.models.base_models import BaseGAN
from mmagic.structures import DataSample
from mmagic.utils.typing import NoiseVar
from torch import Tensor

from mmgdpp.core.network_traits import NetworkTraits
from mmgdpp.errors import InputError
from mmgdpp.models.conditioning import get_class_index


class OptionallyConditionalGAN(BaseGAN):
    """A GAN whose generator is conditioned on a label if ``num_classes`` is set.

    Args:
        generator: Config of the generator.
        *args: As for MMagic's ``BaseGAN``.
        noise_size: Width of the noise. The number of generated classes is added to it.
        num_classes: C_r, the number of real classes. Training resolves ``'auto'`` from the dataset.
        class_names: Names of the real classes. Training reads them from the dataset.
        generated_classes: The C_g classes to generate, by name or index; by default all.
            The other classes are used only as negatives. An ``int`` is an index here; training
            first replaces one that names a class of the dataset by that name.
        **kwargs: As for MMagic's ``BaseGAN``.

    Raises:
        InputError: If ``num_classes`` or ``generated_classes`` is invalid.
    """

    traits = NetworkTraits(is_capturable=True)

    def __init__(
        self,
        generator: dict,
        *args: Any,
        noise_size: int | None = None,
        num_classes: int | str | None = None,
        class_names: Sequence[str] | None = None,
        generated_classes: Sequence[int | str] | None = None,
        **kwargs: Any,
    ) -> None:
        if num_classes is None and generated_classes is not None:
            raise InputError("model.generated_classes requires model.num_classes; try 'auto'.")
        if num_classes is not None and not (isinstance(num_classes, int) and num_classes >= 2):
            raise InputError(
                f'model.num_classes must be >= 2, got {num_classes!r}. '
                "`mmgdpp train` resolves 'auto' from the dataset's labels."
            )
        names = list(class_names or [])
        names += map(str, range(len(names), int(num_classes or 0)))
        selected_classes = range(len(names)) if generated_classes is None else generated_classes
        try:
            generated = sorted({_get_stored_index(label, names) for label in selected_classes})
        except InputError as error:
            raise InputError(f'model.generated_classes: {error}') from None
        if names and not generated:
            raise InputError('model.generated_classes is empty. Remove it to generate all.')
        if generated and 'style_channels' in generator and 'noise_size' not in generator:
            raise InputError(
                f'model.num_classes appends the label to the noise, but {generator["type"]} has '
                'no noise_size of its own. Remove model.num_classes, or use another generator.'
            )
        if generated:
            noise_size = (noise_size or generator.get('noise_size', 100)) + len(generated)
            generator = {**generator, 'noise_size': noise_size}
            generator.pop('num_clusters', None)  # Classes replace the clusters.

        # BaseGAN would pass an attribute called ``num_classes`` on to the discriminator.
        super().__init__(generator, *args, noise_size=noise_size, **kwargs)
        self.class_names, self.generated_classes = names, generated
        self.register_buffer('_target_labels', torch.tensor(generated or [0]), persistent=False)

    def noise_fn(
        self, noise: NoiseVar = None, num_batches: int = 1, label: int | None = None
    ) -> Tensor:
        """Sample noise whose last columns encode a generated class.

        Args:
            noise: A tensor to return unchanged, or a function that samples noise.
            num_batches: Batch size B.
            label: Index of the real class to generate; by default sampled uniformly.

        Returns:
            Tensor of shape ``[B, noise_size]``.
        """
        batch = super().noise_fn(noise, num_batches)
        class_count = len(self.generated_classes)
        if not class_count or isinstance(noise, Tensor):
            return batch
        generated_indices = torch.randint(class_count, (len(batch),), device=batch.device)
        if label is not None:
            generated_indices.fill_(self.generated_classes.index(label))
        # Scale the label to half the expected noise norm, so the ratio is the same at any width.
        one_hot = generated_indices[:, None] == torch.arange(class_count, device=batch.device)
        batch[:, -class_count:] = one_hot * (self.noise_size - class_count) ** 0.5 / 2
        return batch

    def decode_classes(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Decode the classes of ``noise`` as generated-class indices and real labels, ``[B]``."""
        generated_indices = noise[:, -len(self._target_labels) :].argmax(1)
        return generated_indices, self._target_labels[generated_indices]

    def get_real_labels(self, data_samples: DataSample) -> Tensor:
        """Return the batch's labels, ``[B]``; all 0 for an unconditional model."""
        if not self.class_names:
            return self._target_labels.expand(len(data_samples.gt_img))
        if 'gt_label' not in data_samples:
            raise InputError('model.num_classes is set, but the dataset has no labels.')
        return data_samples.gt_label.label.flatten()


def _get_stored_index(label: int | str, class_names: Sequence[str]) -> int:
    # Checkpoints hold indices also for classes with numeric names.
    is_index = isinstance(label, int) and 0 <= label < len(class_names)
    return int(label) if is_index else get_class_index(label, class_names)
