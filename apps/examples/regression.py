"""regression.py TABLE.csv COLUMN: fits that column to the others; prints coefficients and standard errors.

A column of text becomes an indicator for each of its values but the first. Rows with an empty cell are left
out.
"""

import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp

import tessera


def fit(table: pd.DataFrame, response: str) -> pd.DataFrame:
    table = table.dropna()
    names, parts = ["intercept"], [sp.csc_array(np.ones((len(table), 1)))]
    for name, column in table.drop(columns=response).items():
        if pd.api.types.is_numeric_dtype(column):
            names.append(name)
            parts.append(sp.csc_array(column.to_numpy(float)[:, np.newaxis]))
        else:
            codes, levels = pd.factorize(column, sort=True)
            names += [f"{name}={level}" for level in levels[1:]]
            parts.append(sp.csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))[:, 1:])

    y = table[response].to_numpy(float)
    qr = tessera.SparseQR(sp.hstack(parts))
    x = qr.solve(y)
    # A coefficient that the data cannot tell from others has NaN for its error.
    return pd.DataFrame({"coefficient": x, "standard error": qr.standard_errors(x, y)}, names)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        data = pd.read_csv(sys.argv[1])
        if sys.argv[2] not in data:
            raise ValueError(f"there is no column {sys.argv[2]!r}")
        print(fit(data, sys.argv[2]).to_string())
    except (OSError, ValueError) as error:
        sys.exit(f"{sys.argv[1]}: {error}")
