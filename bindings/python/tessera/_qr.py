"""Sparse least squares."""

import copy
import ctypes
import operator
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from ._library import Error, Handle, InputError, call, from_values, number_in, to_values
from ._matrices import (
    INDEX,
    OPERATIONS,
    Array,
    Dense,
    DType,
    Matrix,
    Sparse,
    as_array,
    as_matrix,
    by_parts,
    scalar_type,
)
from ._runtime import created_on_runtime, interruptibly, runtime

ref = ctypes.byref


def _warn_if_doubtful(summary: Handle) -> None:
    if not number_in(summary, b"rank_is_doubtful"):
        return
    if number_in(summary, b"row_sizes_hide_rank"):
        cause = "some rows are so large that they hide others; give their sizes as weights instead"
    else:
        cause = "the singular values have no clear gap, so the solution is truncated at the tolerance"
    warnings.warn(f"the rank is doubtful: {cause}", RuntimeWarning, 3)


class Solution(tuple[Array, Array, int, None]):
    """NumPy's four results. With constraints or bounds it has these too."""

    multipliers: Array
    active: Array
    summary: dict[str, Any]


class _Constraints(ctypes.Structure):
    """tessera_constraints."""

    _fields_ = [("c", ctypes.POINTER(Sparse)), ("d", ctypes.POINTER(Dense)), ("start", ctypes.POINTER(Dense))]


def bound_options(bounds: Any) -> dict[str, Any]:
    """Of a pair, in which None is no bound, or of SciPy's Bounds."""
    try:
        lower, upper = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    except (TypeError, ValueError):
        raise InputError("`bounds` must be a pair: the lower ones and the upper ones") from None
    return {"lower": lower, "upper": upper}


def _targets(d: ArrayLike, rows: int) -> Array:
    return as_array(np.full(rows, d) if np.ndim(d) == 0 else d, "d")


def _split(constraints: Any) -> tuple[Matrix, Array]:
    """The matrix and the right-hand side, from a pair or from the matrix alone."""
    is_pair = isinstance(constraints, (tuple, list)) and len(constraints) == 2
    is_pair = is_pair and (isinstance(constraints, tuple) or np.ndim(constraints[0]) == 2)
    c, d = constraints if is_pair else (constraints, 0)
    c = as_matrix(c if scipy.sparse.issparse(c) or np.ndim(c) != 1 else [c])
    return c, _targets(d, c.shape[0])


def _with_kinds(dtype: DType, *arrays: Matrix) -> DType:
    """Constraints can make a problem complex, but take on its precision."""
    kinds = [scalar_type(array.dtype).kind for array in arrays]
    return scalar_type(dtype, np.dtype("c8" if "c" in kinds else "f4"))


def lstsq(
    a: Matrix,
    b: ArrayLike,
    rcond: "float | None" = None,
    *,
    constraints: Any = None,
    bounds: Any = None,
    start: "ArrayLike | None" = None,
    **options: Any,
) -> Solution:
    """Minimises |a @ x - b|, with the least |x| if there are many solutions, as numpy.linalg.lstsq does.

    Returns x; the sum of squared residuals for each column of b, which is empty unless a is tall and of full
    rank; the rank; and None in place of singular values. The rank counts the singular values over rcond
    times the largest, once the columns have norm 1. The options are those of SparseQR.

    With constraints=(c, d) it keeps c @ x = d, and with bounds=(lower, upper) it keeps x between them.
    start is then a guess at x. The result also has multipliers, active and summary, and always the squares.
    """
    a, right = as_matrix(a), as_array(b, "b")
    dtype = scalar_type(a.dtype, right.dtype)
    if rcond is not None and not rcond < 0:
        options["tolerance"] = rcond
    x, summary = Dense(), Handle()
    results = [x]
    is_constrained = constraints is not None or bounds is not None
    arguments: tuple[object, ...]
    if is_constrained:
        c, d = _split(np.zeros((0, a.shape[1])) if constraints is None else constraints)
        dtype = _with_kinds(dtype, c, d)
        given = _Constraints(ctypes.pointer(Sparse.over(c, dtype)), ctypes.pointer(Dense.over(d, dtype)))
        if start is not None:
            given.start = ctypes.pointer(Dense.over(as_array(start, "the start"), dtype))
        values = to_values({**options, **({} if bounds is None else bound_options(bounds))})
        name, results = "constrained_least_squares", [x, Dense(), Dense()]
        arguments = (ref(Sparse.over(a, dtype)), ref(Dense.over(right, dtype)), ref(given), values)
    elif scipy.sparse.issparse(a) or options:
        name = "least_squares"
        arguments = (ref(Sparse.over(a, dtype)), ref(Dense.over(right, dtype)), to_values(options))
    else:
        name, arguments = "dense_least_squares", (ref(Dense.over(a, dtype)), ref(Dense.over(right, dtype)))

    def solve() -> list[Array]:
        call(name, runtime(), *arguments, *map(ref, results), summary.place)
        return [result.take(right.ndim) for result in results]

    entries = (a.size + right.size) / (100 if name == "dense_least_squares" else 1)
    solution, *others = interruptibly(entries + (c.size if is_constrained else 0), solve)
    _warn_if_doubtful(summary)
    rank = int(number_in(summary, b"rank"))
    squares: ArrayLike = []
    has_squares = is_constrained or rank == a.shape[1] < a.shape[0]
    if has_squares and right.ndim == 1:
        squares = np.square([number_in(summary, b"residual_norm")])
    elif has_squares:
        weights = options.get("weights")
        each = np.abs(a @ solution - right) ** 2
        squares = each.sum(axis=0) if weights is None else np.ravel(weights) @ each
    found = Solution((solution, np.asarray(squares, solution.real.dtype), rank, None))
    if is_constrained:
        (found.multipliers, found.active), found.summary = others, from_values(summary)
    return found


def plan(a: Matrix, right_hand_sides: int = 1, **options: Any) -> dict[str, Any]:
    """Only analyses a, as lstsq would. Returns the flops, the entries of R, and predicted bytes and times."""
    a, summary = as_matrix(a), Handle()
    matrix, count = Sparse.over(a, scalar_type(a.dtype)), ctypes.c_int64(operator.index(right_hand_sides))
    values = to_values(options)
    interruptibly(
        a.size + sum(a.shape),
        lambda: call("plan_least_squares", runtime(), ref(matrix), count, values, summary.place),
    )
    return from_values(summary)


class Condition(NamedTuple):
    """Estimates of the condition number of the independent columns, from below."""

    as_given: float
    unit_columns: float


def _indices(values: ArrayLike, name: str) -> Array:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"{name} must be integers")
    return array.astype(INDEX)


class SparseQR:
    """The factors of a sparse matrix of any shape and rank, kept for many solves and for refactorizing.

    The options are ordering, solution, weights, damping, damping_scales, tolerance, absolute_tolerance,
    last_columns, keep_q, dense_row_length, expected_factorizations, tile_size, batches, device, ranks,
    damped_covariance and progress; docs/sparse-qr.md describes them.
    With constraints=(c, d), or only c, every solution has c @ x = d.
    Threads may share one, and their solves run side by side.
    """

    def __init__(self, a: Matrix, *, constraints: Any = None, **options: Any) -> None:
        a = as_matrix(a)
        self.shape: tuple[int, int] = a.shape
        self.dtype: DType = scalar_type(a.dtype)
        self._entries: int = a.size + sum(a.shape)
        self._process = os.getpid()
        self._targets: "Array | None" = None
        rows = None
        if constraints is not None:
            c, d = _split(constraints)
            self.dtype, self._targets = _with_kinds(self.dtype, c), d.copy()
            self._entries += c.size
            rows = ref(Sparse.over(c, self.dtype))
            self._constraint_count: int = c.shape[0]
        matrix, values = Sparse.over(a, self.dtype), to_values(options)
        self._handle = created_on_runtime("qr_create_constrained", self._entries, ref(matrix), rows, values)
        self._pattern = a.copy() if scipy.sparse.issparse(a) else scipy.sparse.coo_matrix(a)
        self._stored, self._pattern.data = len(self._pattern.data), None

    def _call(self, name: str, *arguments: object, entries: "float | None" = None) -> None:
        # In a child of fork, a thread that is gone may hold the library's lock.
        if os.getpid() != self._process:
            raise Error(
                "these factors were made before this process was forked, and it has no workers for them"
            )
        size = self._entries if entries is None else entries
        interruptibly(size, lambda: call("qr_" + name, self._handle, *arguments))

    def _dense(
        self, name: str, *arguments: object, dimensions: int = 1, entries: "float | None" = None
    ) -> Array:
        result = Dense()
        try:
            self._call(name, *arguments, ref(result), entries=entries)
        finally:
            array = result.take(dimensions)  # An interrupt may come after the result, which has to be freed.
        return array

    def _sparse(self, name: str) -> Matrix:
        result = Sparse()
        self._call(name, ref(result))
        return result.take()

    def _apply(self, name: str, values: ArrayLike, *arguments: object) -> Array:
        x = as_array(values, "the right-hand side")
        # A solve with small factors is too brief to be worth interrupting.
        entries = number_in(self._summary(), b"r_entries") * x.size / max(len(x), 1) / 500

        def apply(part: Array) -> Array:
            operand = ref(Dense.over(part, self.dtype))
            return self._dense(name, *arguments, operand, dimensions=x.ndim, entries=entries)

        return by_parts(apply, x, self.dtype)

    def _summary(self) -> Handle:
        summary = Handle()
        self._call("summary", summary.place, entries=0)
        return summary

    def _of_pair(self, name: str, x: Array, y: Array) -> Array:
        """For a call that is linear in both together."""
        if scalar_type(x.dtype, y.dtype).kind == "c" != self.dtype.kind:
            return np.asarray(self._of_pair(name, x.real, y.real) + 1j * self._of_pair(name, x.imag, y.imag))
        operands = ref(Dense.over(x, self.dtype)), ref(Dense.over(y, self.dtype))
        return self._dense(name, *operands, dimensions=x.ndim)

    def solve(self, b: ArrayLike, d: "ArrayLike | None" = None) -> Array:
        """The solution of min |a @ x - b|, for a vector or for each column of a matrix.

        d takes the place of the constraints' right-hand side, for this solve.
        """
        if self._targets is not None:
            targets = self._targets if d is None else _targets(d, self._constraint_count)
            x = self._of_pair("solve_constrained", as_array(b, "the right-hand side"), targets)
        elif d is None:
            x = self._apply("solve", b)
        else:
            raise InputError("there is a d, but these factors have no constraints")
        _warn_if_doubtful(self._summary())
        return x

    def multipliers(self, x: ArrayLike, b: ArrayLike) -> Array:
        """Of the constraints at the solution x for b: aᴴ (b - a x) = cᴴ multipliers."""
        return self._of_pair("multipliers", as_array(x, "x"), as_array(b, "b"))

    def refactorize(
        self,
        a: "Matrix | None" = None,
        *,
        weights: "ArrayLike | None" = None,
        damping: "float | None" = None,
        damping_scales: "ArrayLike | None" = None,
    ) -> None:
        """Takes new values or a new objective, with no new analysis.

        The values are a matrix within the first one's pattern, or a vector in the order of its data.
        """
        matrix = None
        if a is not None:
            if not scipy.sparse.issparse(a) and np.ndim(a) == 1:
                values, a = as_array(a, "the values"), copy.copy(self._pattern)
                if len(values) != self._stored:
                    raise InputError(f"the matrix has {self._stored} entries, not {len(values)}")
                a.data = values
            a = as_matrix(a)
            if scalar_type(a.dtype).kind == "c" != self.dtype.kind:
                raise InputError("the first matrix was real, and this one is complex")
            matrix = ref(Sparse.over(a, self.dtype))
        self._call(
            "refactorize",
            matrix,
            to_values({"weights": weights, "damping": damping, "damping_scales": damping_scales}),
        )

    @property
    def rank(self) -> int:
        return int(number_in(self._summary(), b"rank"))

    @property
    def summary(self) -> dict[str, Any]:
        """The rank, whether it is doubtful, the ordering, flops, memory and times."""
        return from_values(self._summary())

    def dependent_columns(self) -> Array:
        """Ascending. The other columns are a basis of the range."""
        return self._dense("dependent_columns")

    def null_space(self) -> Matrix:
        """A sparse basis, with a column for each dependent one."""
        return self._sparse("null_space")

    def estimable(self) -> Array:
        """For each unknown, whether it is the same in all solutions."""
        return self._dense("estimable").astype(bool)

    def condition(self) -> Condition:
        as_given, unit_columns = ctypes.c_double(), ctypes.c_double()
        self._call("condition", ref(as_given), ref(unit_columns))
        return Condition(as_given.value, unit_columns.value)

    def covariance(self, rows: ArrayLike, cols: ArrayLike) -> Array:
        """Those entries of inv(aᴴ a), as inverse[rows, cols] would give them; NaN where not estimable."""
        pairs = np.stack(np.broadcast_arrays(_indices(rows, "rows"), _indices(cols, "cols")), axis=-1)
        return self._dense("covariance", ref(Dense.over(pairs.reshape(-1, 2), INDEX))).reshape(
            pairs.shape[:-1]
        )

    def covariance_blocks(self, blocks: "int | Iterable[Sequence[int]]") -> list[Array]:
        """The diagonal blocks of that size, or the square block for each list of columns."""
        if not isinstance(blocks, Iterable):
            size, n = operator.index(blocks), self.shape[1]
            if size < 1:
                raise InputError(f"a block has at least 1 column, not {size}")
            blocks = (range(first, min(first + size, n)) for first in range(0, n, size))
        lists = list(blocks)
        sizes = np.array([len(block) for block in lists], INDEX)
        columns = _indices([j for block in lists for j in block], "columns")
        values = self._dense(
            "covariance_blocks", ref(Dense.over(columns, INDEX)), ref(Dense.over(sizes, INDEX))
        )
        return [flat.reshape(k, k).T for k, flat in zip(sizes, np.split(values, np.cumsum(sizes * sizes)))]

    def standard_errors(self, x: ArrayLike, b: ArrayLike) -> Array:
        """Of each entry of the fit x to b. It is NaN for an unknown that is not estimable."""
        fit, right = as_array(x, "x"), as_array(b, "b")
        if scalar_type(fit.dtype, right.dtype).kind == "c" != self.dtype.kind:
            raise InputError("the matrix is real, and the fit is complex")
        return self._dense(
            "standard_errors",
            ref(Dense.over(fit, self.dtype)),
            ref(Dense.over(right, self.dtype)),
            dimensions=fit.ndim,
        )

    def leverages(self) -> Array:
        """The diagonal of the hat matrix a @ pinv(a)."""
        return self._dense("leverages")

    def solve_normal_equations(self, c: ArrayLike) -> Array:
        """pinv(aᴴ a) @ c"""
        return self._apply("solve_normal_equations", c)

    def solve_adjoint(self, c: ArrayLike) -> Array:
        """pinv(aᴴ) @ c"""
        return self._apply("solve_adjoint", c)

    def r(self) -> Matrix:
        """In a[:, column_order()] = Q R, where Q has rank columns."""
        return self._sparse("r")

    def column_order(self) -> Array:
        return self._dense("column_order")

    def permutation(self) -> Matrix:
        """The same order as a matrix: a @ permutation() = Q R."""
        n = self.shape[1]
        return scipy.sparse.csc_array((np.ones(n, self.dtype), self.column_order(), np.arange(n + 1)), (n, n))

    def multiply_q(self, x: ArrayLike, trans: Literal["N", "T", "H"] = "N") -> Array:
        """Q @ x, or with Q's transpose or conjugate transpose."""
        return self._apply("multiply_q", x, _operation(trans))

    def solve_r(self, x: ArrayLike, trans: Literal["N", "T", "H"] = "N") -> Array:
        """Solves with the first rank columns of R, or with their transpose or conjugate transpose."""
        return self._apply("solve_r", x, _operation(trans))


def _operation(trans: str) -> int:
    if trans not in OPERATIONS:
        raise InputError(f"trans is 'N', 'T' or 'H', not {trans!r}")
    return OPERATIONS[trans]
