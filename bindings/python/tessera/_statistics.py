"""Correlation."""

import ctypes

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._library import InputError, call, to_values
from ._matrices import Array, Dense, as_array, scalar_type
from ._runtime import interruptibly, runtime


def corrcoef(
    x: ArrayLike,
    y: "ArrayLike | None" = None,
    rowvar: bool = True,
    *,
    pairwise: bool = False,
    dtype: DTypeLike = np.float64,
) -> Array:
    """Pearson's correlations between the rows of x and y, or their columns, as numpy.corrcoef gives them.

    With pairwise, a NaN is a missing value, and each pair uses the observations that have both, as in pandas.
    """
    parts = [as_array(part, "the data") for part in (x, y) if part is not None]
    parts = [part[:, np.newaxis] if part.ndim == 1 else part.T if rowvar else part for part in parts]
    if scalar_type(np.dtype(dtype), *(part.dtype for part in parts)).kind == "c":
        raise InputError("only real data can be correlated")
    if len(parts[0]) != len(parts[-1]):
        raise InputError(f"x has {len(parts[0])} observations, and y has {len(parts[-1])}")
    data = Dense.over(parts[0] if y is None else np.hstack(parts), scalar_type(np.dtype(dtype)))

    def correlate() -> Array:
        result = Dense()
        call(
            "correlate",
            runtime(),
            ctypes.byref(data),
            to_values({"pairwise": pairwise}),
            ctypes.byref(result),
            None,
            None,
        )
        return result.take().squeeze()

    return interruptibly(data.rows * data.cols / 100, correlate)
