"""The mathematics of both methods. This package imports only torch."""
