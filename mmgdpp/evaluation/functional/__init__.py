"""Metric formulas on tensors. Memory is linear in the number of samples.

Inputs may be on any device. All float64 arithmetic runs on the CPU, because MPS has none.
"""

from .diversity import compute_kernel_spectrum, compute_ndb, compute_vendi_score, fit_kmeans
from .fid import compute_fid, compute_frechet_distance
from .kid import compute_kid
from .modes import compute_class_kl, compute_mixture_metrics
from .neighborhoods import NeighborhoodMetrics, compare_neighborhoods, find_nearest_neighbors
from .pixels import downsample_images, extract_pixel_features
from .wasserstein import compute_sliced_wasserstein

__all__ = [
    'NeighborhoodMetrics',
    'compare_neighborhoods',
    'compute_class_kl',
    'compute_fid',
    'compute_frechet_distance',
    'compute_kernel_spectrum',
    'compute_kid',
    'compute_mixture_metrics',
    'compute_ndb',
    'compute_sliced_wasserstein',
    'compute_vendi_score',
    'downsample_images',
    'extract_pixel_features',
    'find_nearest_neighbors',
    'fit_kmeans',
]
