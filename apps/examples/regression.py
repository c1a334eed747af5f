"""regression.py TABLE.csv COLUMN [GROUPS]: fits that column to the others; prints coefficients and errors.

A column of text becomes an indicator for each of its values but the first. Rows with an empty cell are left
out. As in R, a column that depends on those before it is dropped. The robust errors are HC3. If GROUPS names
a column, it is not fitted, and errors clustered by it are printed too.
"""

import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp

import tessera


def design(table: pd.DataFrame) -> tuple[list[str], sp.csc_array]:
    names, parts = ["intercept"], [sp.csc_array(np.ones((len(table), 1)))]
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            names.append(name)
            parts.append(sp.csc_array(column.to_numpy(float)[:, np.newaxis]))
        else:
            codes, levels = pd.factorize(column, sort=True)
            names += [f"{name}={level}" for level in levels[1:]]
            parts.append(sp.csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))[:, 1:])
    return names, sp.csc_array(sp.hstack(parts))


def independent_columns(a: sp.csc_array) -> list[int]:
    """Each null vector costs the last column that it reaches, and is then eliminated from the others."""
    null = tessera.SparseQR(a, keep_q=False).null_space().toarray()
    lengths = np.sqrt(a.power(2).sum(axis=0))
    null *= np.where(lengths > 0, lengths, 1)[:, np.newaxis]
    kept = list(range(a.shape[1]))
    while null.shape[1] > 0:
        null /= abs(null).max(axis=0)
        j = np.flatnonzero(abs(null).max(axis=1) > 1e-7)[-1]
        k = abs(null[j]).argmax()
        null = np.delete(null - np.outer(null[:, k], null[j] / null[j, k]), k, axis=1)
        kept.remove(j)
    return kept


def fit(table: pd.DataFrame, response: str, groups: "str | None" = None) -> pd.DataFrame:
    table = table.dropna()
    names, whole = design(table.drop(columns=[name for name in (response, groups) if name]))
    kept = independent_columns(whole)
    a, y = whole[:, kept], table[response].to_numpy(float)
    (m, n), qr = a.shape, tessera.SparseQR(a)
    x = qr.solve(y)
    residual = y - a @ x

    def sandwich(scores: sp.spmatrix) -> np.typing.NDArray[np.float64]:
        """The roots of the diagonal of inv(aᵀa) scoresᵀ scores inv(aᵀa)."""
        half = qr.solve_normal_equations((scores.T @ scores).toarray())
        return np.asarray(np.sqrt(abs(qr.solve_normal_equations(half.T).diagonal())))

    result = {"coefficient": x, "standard error": qr.standard_errors(x, y)}
    # A row with a leverage of 1 is fitted exactly, and says nothing of its own variance.
    left = 1 - qr.leverages()
    result["robust"] = sandwich(sp.diags(residual / np.where(left > 1e-8, left, np.inf)) @ a)
    if groups:
        codes, levels = pd.factorize(table[groups])
        if len(levels) < 2 or m <= n:
            raise ValueError("clustered errors need two groups, and more rows than coefficients")
        correction = np.sqrt(len(levels) / (len(levels) - 1) * (m - 1) / (m - n))
        result["clustered"] = correction * sandwich(sp.csr_array((residual, (codes, np.arange(m)))) @ a)
    return pd.DataFrame(result, kept).reindex(range(len(names))).set_axis(names)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        data = pd.read_csv(sys.argv[1])
        for wanted in sys.argv[2:]:
            if wanted not in data:
                raise ValueError(f"there is no column {wanted!r}")
        print(fit(data, *sys.argv[2:]).to_string())
    except (OSError, ValueError) as error:
        sys.exit(f"{sys.argv[1]}: {error}")
