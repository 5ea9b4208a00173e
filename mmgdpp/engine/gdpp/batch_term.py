"""The base of the GDPP terms that compare a generated batch with a real one."""

from abc import abstractmethod
from typing import Any

from torch import Tensor

from mmgdpp.core.gdpp.batch_kernel import BatchKernel
from mmgdpp.core.gdpp.loss import sum_terms
from mmgdpp.core.gdpp.loss_weight import LossWeight
from mmgdpp.engine.step import GeneratorStep, GeneratorTerm


class BatchTerm(GeneratorTerm):
    """GDPP on two batches of features, which a subclass provides.

    Args:
        weight: The term's weight.
        source: The name of the features, for the start-up summary.
        **options: As for ``BatchKernel``.
    """

    name, loss_name = 'gdpp', 'loss_gdpp'

    def __init__(self, weight: LossWeight, source: str, **options: Any) -> None:
        self.weight, self.kernel, self._source = weight, BatchKernel(**options), source

    @abstractmethod
    def compute_features(self, step: GeneratorStep) -> tuple[Tensor, Tensor]:
        """Return the generated and the real features, ``[B, …]``."""

    def compute_loss(self, step: GeneratorStep) -> Tensor:
        terms = self.kernel.compute_terms(*self.compute_features(step))
        step.log_vars |= {f'gdpp_{name}': term.detach() for name, term in terms.items()}
        return sum_terms(terms)

    def describe(self) -> str:
        return f'{self.kernel.form} on {self._source}'
