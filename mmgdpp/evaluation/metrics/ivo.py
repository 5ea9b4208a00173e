"""Inference via optimization (Metz et al. 2017)."""

from typing import Any

import torch
from mmagic.registry import METRICS
from torch import Tensor

from mmgdpp.core.module_state import freeze_parameters
from mmgdpp.datasets.base import fetch_batch
from mmgdpp.evaluation.chunks import map_chunks
from mmgdpp.evaluation.metrics.base import SampleMetric
from mmgdpp.models.sampling import Sampler
from mmgdpp.utils.seeding import use_stream_seed

_BATCH_SIZE = 32


@METRICS.register_module('IvO')
@METRICS.register_module()
class InferenceViaOptimization(SampleMetric):
    """The generator's reconstruction error on real images: ``mse`` on [0, 1] pixels.

    L-BFGS optimizes the noise for each image, and the lowest error over the restarts counts.
    A generator that has dropped a mode cannot reconstruct that mode's images.

    Args:
        real_nums: The number of real images.
        restarts: The number of random initializations.
        steps: The maximum number of L-BFGS iterations from each.
        **kwargs: As for ``SampleMetric``.
    """

    default_prefix = 'ivo'
    higher_is_better = False

    def __init__(
        self, real_nums: int = 256, restarts: int = 3, steps: int = 50, **kwargs: Any
    ) -> None:
        super().__init__(real_nums, **kwargs)
        self.restarts, self.steps = restarts, steps

    def compute_values(self, sampler: Sampler) -> dict[str, float]:
        indices = self.select_real_indices(self.fake_nums)

        def compute_min_errors(start: int, stop: int) -> Tensor:
            targets = fetch_batch(self.dataset, indices[start:stop]).samples
            min_errors = []
            with use_stream_seed(self.seed, 'inversion', start):
                for batch in targets.to(sampler.model.device).split(_BATCH_SIZE):
                    errors = [self._invert_batch(sampler, batch) for _ in range(self.restarts)]
                    min_errors.append(torch.stack(errors).amin(0))
            return torch.cat(min_errors)

        with sampler.use_eval_mode(), freeze_parameters(sampler.generator):
            return {'mse': float(map_chunks(compute_min_errors, len(indices)).mean())}

    def _invert_batch(self, sampler: Sampler, targets: Tensor) -> Tensor:
        """Optimize random noise toward ``targets``, and return the errors ``[B]``."""
        noise, labels = sampler.draw_noise(len(targets))
        scale = 255 if targets.ndim == 4 else 1
        optimizer = torch.optim.LBFGS(
            [noise.requires_grad_()],
            max_iter=self.steps,
            history_size=10,
            line_search_fn='strong_wolfe',
        )

        def compute_errors() -> Tensor:
            return ((sampler.render(noise, labels) - targets) / scale).square().flatten(1).mean(1)

        def compute_loss() -> Tensor:
            optimizer.zero_grad()
            loss = compute_errors().sum()
            loss.backward()
            return loss

        optimizer.step(compute_loss)
        return compute_errors()
