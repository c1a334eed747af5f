"""The result of a nonlinear fit."""

from typing import Any

import scipy.optimize

from ._qr import SparseQR


class Fit(scipy.optimize.OptimizeResult):  # type: ignore[misc]
    """SciPy's result, with Tessera's own summary as `summary`."""

    def factorize(self, **options: Any) -> SparseQR:
        """Factors of the Jacobian at the solution, for covariances, leverages and the rank."""
        return SparseQR(self.jac, **{"keep_q": False, **options})
