"""Register every model, dataset, metric and hook with MMagic, and expose the Python API."""

import mmgdpp.engine
import mmgdpp.evaluation.metrics  # noqa: F401
from mmgdpp.apis.compare import compare
from mmgdpp.apis.config import load_config
from mmgdpp.apis.eval import evaluate_samples
from mmgdpp.apis.export import export_generator
from mmgdpp.apis.inference import load_model
from mmgdpp.apis.interpolate import write_interpolation
from mmgdpp.apis.sample import generate_samples, sample
from mmgdpp.apis.test import evaluate
from mmgdpp.apis.train import train

__all__ = [
    'compare',
    'evaluate',
    'evaluate_samples',
    'export_generator',
    'generate_samples',
    'load_config',
    'load_model',
    'sample',
    'train',
    'write_interpolation',
]
