"""corrcoef.py ROWS COLS ORDER prints the seconds that numpy.corrcoef takes on a random matrix."""

import sys
import time
from pathlib import Path

import numpy


def main(rows: int, cols: int, order: str) -> None:
    if "libopenblas" not in Path("/proc/self/maps").read_text():
        sys.exit("this NumPy does not use OpenBLAS")
    table = numpy.random.default_rng(1).uniform(-1, 1, (rows, cols))
    if order == "F":
        table = numpy.asfortranarray(table)
    numpy.corrcoef(table[:500], rowvar=False)  # It starts the threads.
    start = time.perf_counter()
    numpy.corrcoef(table, rowvar=False)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
