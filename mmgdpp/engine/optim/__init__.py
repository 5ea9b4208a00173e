"""Optimizer wrappers, their stored state, schedulers, and recovery from non-finite updates."""
