"""Sparse least squares, sparse products and correlation, on every core. docs/python.md is the guide."""

from ._library import Error, InputError, OutOfMemoryError, version
from ._nonlinear import least_squares
from ._products import SparseOperator
from ._qr import Condition, SparseQR, lstsq, plan
from ._runtime import calibrate, configure, info
from ._statistics import corrcoef
from ._trace import Trace, trace

__version__: str = version()
__all__ = [
    "Condition",
    "Error",
    "InputError",
    "OutOfMemoryError",
    "SparseOperator",
    "SparseQR",
    "Trace",
    "calibrate",
    "configure",
    "corrcoef",
    "info",
    "least_squares",
    "lstsq",
    "plan",
    "trace",
]
