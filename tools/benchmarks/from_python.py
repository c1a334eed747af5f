"""from_python.py BIN A.mtx...: a solve from Python beside the C++ call, and the shortest solves."""

import ctypes
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

import tessera


def seconds_of(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def compare(folder: Path, path: str) -> None:
    """The C++ call is timed inside a library in this process, so that the two can take turns."""
    direct = ctypes.CDLL(str(folder / "bench_direct_call.so")).seconds_of_solve
    direct.restype = ctypes.c_double
    a = sp.csc_array(scipy.io.mmread(path), dtype=float)
    b = np.cos(np.arange(a.shape[0]))
    pairs: list[tuple[float, float]] = []
    end = time.monotonic() + 15
    while len(pairs) < 5 or time.monotonic() < end:
        pairs.append((seconds_of(lambda: tessera.lstsq(a, b)), direct(path.encode(), b.ctypes)))
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    name = Path(path).name.partition(".")[0]
    print(
        f"| {name} | {statistics.median(theirs for _, theirs in pairs):.3g} | {ratio:.3f} | {len(pairs)} |",
        flush=True,
    )


def main(folder: Path, paths: list[str]) -> None:
    small = sp.random(100, 50, 0.08, "csr", random_state=1) + sp.eye(100, 50)
    for name, a in ("sparse", small), ("dense", small.toarray()):
        times = [seconds_of(lambda: tessera.lstsq(a, np.ones(100))) for _ in range(1000)]
        print(f"A {name} 100 x 50 problem takes {1e3 * statistics.median(times):.2f} ms.")
    with tempfile.NamedTemporaryFile(suffix=".mtx") as file:
        scipy.io.mmwrite(file.name, small)
        times = [
            seconds_of(lambda: subprocess.check_output([folder / "tessera", "solve", file.name]))
            for _ in range(30)
        ]
    print(f"The command solves it in {1e3 * statistics.median(times):.0f} ms, from start to exit.\n")
    print("| Matrix | Seconds from C++ | Python over C++ | Turns |\n|---|---|---|---|")
    for path in paths:
        compare(folder, path)


main(Path(sys.argv[1]), sys.argv[2:])
