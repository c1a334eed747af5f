"""compare.py BIN [TEXT]: constraints, bounds and nonlinear fits, against SciPy and Ceres."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize
import scipy.sparse as sp
import tessera
from fit_problems import BundleAdjustment, PoseGraph, bounded, differences

#: Without these SciPy would run for hours. Stopping it sooner only flatters its time.
LINEAR_LIMITS = {"lsmr_maxiter": 500}
NONLINEAR_LIMITS = {"max_nfev": 30, "tr_options": {"maxiter": 500}}


def timed(job: Callable[[], Any], turns: int = 5) -> tuple[float, Any]:
    """The least time, and a result. A job that takes five seconds runs once."""
    seconds: list[float] = []
    while len(seconds) < turns and sum(seconds) < 5:
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def compare_bounds() -> None:
    heading("50,176 unknowns", "Seconds", "Factorizations", "SciPy's time over it", "Its cost over it")
    for name, (a, b, bounds) in bounded(224).items():
        seconds, ours = timed(lambda: tessera.lstsq(a, b, bounds=bounds))
        peer_seconds, peer = timed(lambda: scipy.optimize.lsq_linear(a, b, bounds, **LINEAR_LIMITS))
        ratio = f"{2 * peer.cost / ours[1][0]:.9f}"
        row(name, seconds, ours.summary["factorizations"], peer_seconds / seconds, ratio)


def compare_constraints() -> None:
    heading("100 constraints of three entries", "Time over the plain solve's", "Flops over its")
    random = np.random.default_rng(0)
    for side in 224, 500:
        n = side * side
        a = sp.vstack([differences(side), 0.1 * sp.identity(n)]).tocsc()
        b, d = random.standard_normal(a.shape[0]), random.standard_normal(100)
        near = random.integers(n - side, size=(100, 1)) + [0, 1, side]
        for name, cols in ("neighbours", near), ("anywhere", random.integers(n, size=(100, 3))):
            c = sp.csr_matrix((random.standard_normal(300), cols.ravel(), 3 * np.arange(101)), (100, n))
            plain = timed(lambda: tessera.lstsq(a, b))[0]
            seconds, found = timed(lambda: tessera.lstsq(a, b, constraints=(c, d)))
            row(f"{side}² grid, {name}", seconds / plain, found.summary["flops"] / tessera.plan(a)["flops"])


def compare_leverages() -> None:
    heading("Leverages of 300,000 rows", "Seconds", "Over a factorization's")
    random, m = np.random.default_rng(0), 300000
    groups = [sp.csr_matrix((np.ones(m), random.integers(k, size=m), np.arange(m + 1))) for k in (20000, 300)]
    regression = sp.hstack([*groups, sp.csr_matrix(random.standard_normal((m, 4)))]).tocsc()
    grid = sp.vstack([differences(317), sp.identity(317**2)]).tocsc()
    for name, a in ("A regression on 20,300 indicators", regression), ("A 317² grid", grid):
        factorization, factors = timed(lambda: tessera.SparseQR(a, keep_q=False))
        seconds = timed(factors.leverages)[0]
        row(name, seconds, seconds / factorization)


def compare_scipy() -> None:
    heading("Fit", "Seconds", "Factorizations", "SciPy's time over it", "Its cost over it")
    problems: dict[str, Any] = {
        "10,000 poses": PoseGraph(10000),
        "100 cameras, 10,000 points": BundleAdjustment(100, 10000),
    }
    for name, p in problems.items():
        model = p.residuals, p.start, p.jacobian
        seconds, ours = timed(lambda: tessera.least_squares(*model))
        how: dict[str, Any] = {"x_scale": "jac", **NONLINEAR_LIMITS}
        peer_seconds, peer = timed(lambda: scipy.optimize.least_squares(*model, **how))
        ratio = f"{peer.cost / ours.cost:.9f}"
        row(name, seconds, ours.summary["factorizations"], peer_seconds / seconds, ratio)


def compare_ceres() -> None:
    heading(
        "From C++", "Seconds", "Ceres's time over it", "Its cost over it",
        "Seconds for all covariances", "Ceres's time over it", "Its sum of variances over it",
    )
    for poses in 3000, 10000:
        with tempfile.NamedTemporaryFile() as file:
            PoseGraph(poses).save(file.name)
            programs = (f"{sys.argv[1]}/bench_fit_{side}" for side in ("tessera", "ceres"))
            ours, peer = (np.array(subprocess.check_output([p, file.name]).split(), float) for p in programs)
        fit, cost, covariances, variances = peer / ours
        row(f"{poses:,} poses", ours[0], fit, f"{cost:.9f}", ours[2], covariances, f"{variances:.4f}")


if __name__ == "__main__":
    for compare in compare_bounds, compare_constraints, compare_leverages, compare_scipy, compare_ceres:
        if "".join(sys.argv[2:]) in compare.__name__:
            compare()
