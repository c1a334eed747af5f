"""Compares `tessera correlate` with pandas on every file of $TESSERA_TEST_DATA/tables.

Usage: pandas_test.py PATH_TO_TESSERA
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

TOLERANCE = 1e-12


def largest_errors(tessera, path, folder):
    import numpy
    import pandas

    table = pandas.read_csv(path, sep=None, engine="python")
    table = table.select_dtypes(["number", "bool"]).astype(float)
    subprocess.run([tessera, "correlate", path, "-o", folder / "correlation", "--covariance",
                    folder / "covariance", "--statistics", folder / "statistics"],
                   check=True, stdout=subprocess.DEVNULL)

    deviations = table.std()
    statistics = pandas.DataFrame({"count": table.count(), "mean": table.mean(), "deviation": deviations})
    # A covariance is measured against its two deviations, since it may itself be near zero.
    expectations = {"correlation": (table.corr(), 1),
                    "covariance": (table.cov(), numpy.outer(deviations, deviations)),
                    "statistics": (statistics, numpy.maximum(statistics.abs().to_numpy(), 1))}
    errors = {}
    for name, (expected, scale) in expectations.items():
        actual = pandas.read_csv(folder / name, index_col=0, float_precision="round_trip")
        # This compares the names too.
        pandas.testing.assert_frame_equal(actual.isna(), expected.isna(), obj=f"{name} of {path.name}")
        errors[name] = ((actual - expected).abs() / scale).max().max()
    return errors


def main():
    data = os.environ.get("TESSERA_TEST_DATA")
    if not data:
        print("SKIPPED: TESSERA_TEST_DATA is not set")
        return 0
    paths = sorted(Path(data, "tables").glob("*"))
    if not paths:
        sys.exit(f"there are no files in {data}/tables")
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            errors = largest_errors(sys.argv[1], path, Path(folder))
            print(path.name, *(f"{name} {error:.1e}" for name, error in errors.items()), sep="  ")
            passed &= all(error <= TOLERANCE for error in errors.values())
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
