"""Nonlinear least squares, with the arguments and the result of scipy.optimize.least_squares."""

import ctypes
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from ._library import Handle, InputError, as_numbers, call, from_values, to_values
from ._matrices import Array, Dense, Matrix, Sparse, as_matrix
from ._qr import bound_options
from ._runtime import Errands, interruptibly, runtime

if TYPE_CHECKING:
    from ._fit import Fit

ref = ctypes.byref
_DOUBLE = np.dtype(float)
_OK, _CANCELLED, _FAILED = 0, 3, 4
_Numbers = ctypes.POINTER(ctypes.c_double)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "residuals": (_Numbers, _Numbers),
    "jacobian": (_Numbers, ctypes.POINTER(Sparse)),
    "update": (_Numbers, _Numbers, _Numbers),
    "loss": (_Numbers, ctypes.c_int64, _Numbers),
    "callback": (_Numbers, ctypes.c_void_p),
}
_FUNCTIONS = {
    name: ctypes.CFUNCTYPE(ctypes.c_int, *types, ctypes.c_void_p) for name, types in _SIGNATURES.items()
}

#: SciPy's status for each termination, and what it means.
_TERMINATIONS = {
    "gradient_tolerance": (1, "The gradient is within `gtol`."),
    "cost_tolerance": (2, "The cost has settled within `ftol`."),
    "step_tolerance": (3, "The steps have become shorter than `xtol`."),
    "max_evaluations": (0, "The function has been evaluated `max_nfev` times."),
    "not_finite": (-1, "Even the shortest step led to a NaN or an infinity."),
    "callback": (-2, "The callback has stopped the fit."),
}


class _Model(ctypes.Structure):
    """tessera_model."""

    _fields_ = [
        *((name, ctypes.c_int64) for name in ("residual_count", "step_size")),
        ("pattern", ctypes.POINTER(Sparse)),
        *_FUNCTIONS.items(),
        ("user", ctypes.c_void_p),
    ]


def _real_vector(values: ArrayLike, name: str, size: "int | None" = None) -> Array:
    array = np.atleast_1d(as_numbers(values))
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a vector of real numbers, not {array.dtype} of shape {array.shape}")
    if size not in (None, len(array)):
        raise InputError(f"{name} has {len(array)} entries, and must have {size}")
    return np.asarray(array, float)


def _real_matrix(values: Matrix, name: str) -> Matrix:
    if hasattr(values, "matvec"):
        raise InputError(f"{name} is a LinearOperator, which is not supported; give a sparse matrix")
    matrix = as_matrix(values if scipy.sparse.issparse(values) else np.atleast_2d(values))
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must have real numbers, not {matrix.dtype}")
    return matrix


def _over(pointer: Any, size: int) -> Array:
    return np.ctypeslib.as_array(pointer, (size,)) if size > 0 else np.empty(0)


def _check_choices(method: str, tr_solver: object, tr_options: Mapping[str, Any], workers: object) -> None:
    """Steps are exact, so the choice among SciPy's methods and the limits of its LSMR change nothing."""
    if method not in ("trf", "dogbox", "lm"):
        raise InputError(f"`method` is 'trf', 'dogbox' or 'lm', not {method!r}")
    if tr_solver not in (None, "exact", "lsmr"):
        raise InputError(f"`tr_solver` is None, 'exact' or 'lsmr', not {tr_solver!r}")
    for name in set(tr_options) - {"regularize", "atol", "btol", "conlim", "maxiter"}:
        raise InputError(f"{name!r} in `tr_options` is not supported")
    if workers not in (None, 1):
        raise InputError("`workers` is not supported")


def _tell(callback: Callable[..., object], so_far: "Fit") -> int:
    try:
        if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
            callback(intermediate_result=so_far)
        else:
            callback(so_far.x)
    except StopIteration:
        return _CANCELLED
    return _OK


def least_squares(
    fun: Callable[..., ArrayLike],
    x0: ArrayLike,
    jac: "str | Callable[..., Matrix]" = "2-point",
    bounds: Any = (-np.inf, np.inf),
    method: str = "trf",
    ftol: "float | None" = 1e-8,
    xtol: "float | None" = 1e-8,
    gtol: "float | None" = 1e-8,
    x_scale: "str | ArrayLike | None" = None,
    loss: "str | Callable[[Array], ArrayLike]" = "linear",
    f_scale: float = 1.0,
    diff_step: "ArrayLike | None" = None,
    tr_solver: "str | None" = None,
    tr_options: "Mapping[str, Any] | None" = None,
    jac_sparsity: "Matrix | None" = None,
    max_nfev: "int | None" = None,
    verbose: int = 0,
    args: Sequence[object] = (),
    kwargs: "Mapping[str, object] | None" = None,
    callback: "Callable[..., object] | None" = None,
    workers: object = None,
    *,
    update: "Callable[[Array, Array], ArrayLike] | None" = None,
    step_size: "int | None" = None,
    **options: Any,
) -> "Fit":
    """Finds a local minimum of half the sum of loss(fun(x) ** 2), as scipy.optimize.least_squares does.

    update(x, step) takes the place of x + step, for steps of step_size entries. The other options are
    loss_block and those of SparseQR. docs/constrained-and-nonlinear.md has the differences from SciPy.
    """
    from ._fit import Fit  # SciPy's optimize is slow to import.

    _check_choices(method, tr_solver, tr_options or {}, workers)
    if not callable(jac) and jac not in ("2-point", "3-point"):
        raise InputError(f"`jac` is '2-point', '3-point' or a function; {jac!r} is not supported")
    if isinstance(x_scale, str) and x_scale != "jac":
        raise InputError(f"`x_scale` is 'jac' or positive numbers, not {x_scale!r}")
    if verbose not in (0, 1, 2):
        raise InputError(f"`verbose` is 0, 1 or 2, not {verbose!r}")
    start = _real_vector(x0, "`x0`")
    values = to_values(
        {
            **bound_options(bounds),
            "cost_tolerance": ftol or 0,
            "step_tolerance": xtol or 0,
            "gradient_tolerance": gtol or 0,
            "scales": None if isinstance(x_scale, str) else x_scale,
            "loss": None if callable(loss) else loss,
            "loss_scale": f_scale,
            "differences": "central" if jac == "3-point" else None,
            "difference_steps": diff_step,
            "max_evaluations": max_nfev,
            **options,
        }
    )

    n = len(start)
    steps = n if step_size is None else operator.index(step_size)
    latest = _real_vector(fun(start.copy(), *args, **(kwargs or {})), "the result of `fun`")
    known, m = start, len(latest)
    is_sparse = jac_sparsity is not None
    kept: "Sparse | None" = None

    def evaluate(x: Array) -> Array:
        nonlocal latest, known
        if not np.array_equal(known, x):
            known = x.copy()
            latest = _real_vector(fun(known.copy(), *args, **(kwargs or {})), "the result of `fun`", m)
        return latest

    def residuals(x: Any, place: Any) -> None:
        _over(place, m)[:] = evaluate(_over(x, n))

    def jacobian(x: Any, place: Any) -> None:
        nonlocal kept, is_sparse
        assert callable(jac)
        matrix = _real_matrix(jac(_over(x, n).copy(), *args, **(kwargs or {})), "the result of `jac`")
        is_sparse = scipy.sparse.issparse(matrix)
        place[0] = kept = Sparse.over(matrix, _DOUBLE)

    def move(x: Any, step: Any, place: Any) -> None:
        assert update is not None
        moved = update(_over(x, n).copy(), _over(step, steps).copy())
        _over(place, n)[:] = _real_vector(moved, "the result of `update`", n)

    def rho(z: Any, count: int, place: Any) -> None:
        assert callable(loss)
        rows = np.asarray(loss(_over(z, count).copy()), float)
        if rows.shape != (3, count):
            raise InputError(f"the result of `loss` has shape {rows.shape}, and must have {(3, count)}")
        _over(place, 3 * count)[:] = rows.T.ravel()

    def report(x: Any, address: int) -> int:
        found = from_values(ctypes.c_void_p(address))
        if verbose == 2:
            line = "step {iterations:4}: cost {cost:.6e}, length {step_norm:.2e}, optimality {optimality:.2e}"
            print(line.format(**found))
        if callback is None:
            return _OK
        so_far = Fit(cost=found["cost"], nit=found["iterations"], nfev=found["evaluations"])
        so_far.x = _over(x, n).copy()
        so_far.fun = evaluate(so_far.x).copy()
        return _tell(callback, so_far)

    errands = Errands()

    def for_c(name: str, function: Callable[..., "int | None"]) -> object:
        def run(*arguments: object) -> int:
            status = errands.run(lambda: function(*arguments[:-1]) or _OK)
            return _FAILED if status is None else status

        return _FUNCTIONS[name](run)

    model = _Model(m, steps)
    model.residuals = for_c("residuals", residuals)
    if callable(jac):
        model.jacobian = for_c("jacobian", jacobian)
    if update is not None:
        model.update = for_c("update", move)
    if callable(loss):
        model.loss = for_c("loss", rho)
    if callback is not None or verbose == 2:
        model.callback = for_c("callback", report)
    if jac_sparsity is not None:
        model.pattern = ctypes.pointer(Sparse.over(_real_matrix(jac_sparsity, "`jac_sparsity`"), _DOUBLE))

    first, x, r, j, summary = Dense.over(start, _DOUBLE), Dense(), Dense(), Sparse(), Handle()

    def solve() -> tuple[Array, Array, Matrix]:
        results = ref(x), ref(r), ref(j), summary.place
        call("nonlinear_least_squares", runtime(), ref(model), ref(first), values, *results)
        return x.take(1), r.take(1), j.take()

    solution, final_residuals, final_jacobian = interruptibly(float("inf"), solve, errands)
    found = from_values(summary)
    status, message = _TERMINATIONS[found["termination"]]
    if verbose:
        line = "The cost went from {initial_cost:.4e} to {cost:.4e} in {evaluations} evaluations."
        print(message, line.format(**found))
    return Fit(
        x=solution,
        cost=found["cost"],
        fun=final_residuals,
        jac=scipy.sparse.csr_matrix(final_jacobian) if is_sparse else final_jacobian.toarray(),
        grad=found.pop("gradient"),
        optimality=found["optimality"],
        active_mask=found.pop("active"),
        nfev=found["evaluations"],
        njev=found["jacobians"],
        nit=found["iterations"],
        status=status,
        message=message,
        success=found["converged"],
        summary=found,
    )
