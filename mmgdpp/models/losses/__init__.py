"""Registered losses."""

from .gdpp_loss import GDPPLoss

__all__ = ['GDPPLoss']
