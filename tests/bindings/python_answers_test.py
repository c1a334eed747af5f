"""The package's answers, against NumPy's dense ones."""

import itertools
import pickle
import runpy
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal

import tessera

random = np.random.default_rng(1)


def matrix(rows, cols, dtype=float, deficient=False):
    a = random.integers(-9, 10, (rows, cols)) * (random.random((rows, cols)) < 0.6) + 20 * np.eye(rows, cols)
    if np.dtype(dtype).kind == "c":
        a = a + 1j * np.roll(a, 1, 0) / 4
    if deficient:
        a[:, -1] = a[:, 0] + a[:, 1]
        a[-1] = a[0]
    return a.astype(dtype)


class Inference(unittest.TestCase):
    def test_leverages_and_solves_are_the_pseudoinverses(self):
        for dtype in (float, complex):
            a, c = matrix(12, 5, dtype, deficient=True), random.random((5, 2))
            qr, inverse = tessera.SparseQR(sp.csr_array(a)), np.linalg.pinv(a, 1e-10)
            assert_allclose(qr.leverages(), (a @ inverse).diagonal().real, atol=1e-12)
            assert_allclose(qr.solve_normal_equations(c), inverse @ inverse.conj().T @ c, atol=1e-12)
            assert_allclose(qr.solve_adjoint(c[:, 0]), inverse.conj().T @ c[:, 0], atol=1e-12)
            damped = tessera.SparseQR(a, damping=2, damped_covariance=True).covariance_blocks(5)[0]
            assert_allclose(damped, np.linalg.inv(a.conj().T @ a + 4 * np.eye(5)), atol=1e-12)

    def test_a_plan_has_what_the_factorization_reports(self):
        a = sp.csc_array(matrix(30, 20))
        planned = tessera.plan(a, ordering="amd")
        self.assertEqual(planned["flops"], tessera.SparseQR(a, ordering="amd").summary["flops"])
        self.assertNotIn("rank", planned)
        shares = tessera.plan(a, ordering="amd", ranks=3)["r_entries_by_rank"]
        self.assertEqual((len(shares), shares.sum()), (3, planned["r_entries"]))
        with self.assertRaisesRegex(tessera.InputError, "right-hand sides"):
            tessera.plan(a, -1)

    def test_the_regression_example_drops_from_the_right_and_has_dense_sandwich_errors(self):
        fit = runpy.run_path(str(Path(__file__).parents[2] / "apps/examples/regression.py"))["fit"]
        m, group = 60, np.arange(60) % 7
        u, v, y = random.standard_normal((3, m))
        table = pd.DataFrame({"u": u, "same": 1e6, "v": v, "sum": 1e3 * (u + v), "y": y, "g": group})
        result = fit(table, "y", "g")
        self.assertEqual(list(result.dropna().index), ["intercept", "u", "v"])
        a = np.c_[np.ones(m), u, v]
        inverse = np.linalg.pinv(a)
        residual = y - a @ inverse @ y
        robust = np.linalg.norm(inverse * residual / (1 - (a @ inverse).diagonal()), axis=1)
        sums = (inverse * residual) @ np.eye(7)[group]
        clustered = np.linalg.norm(sums, axis=1) * np.sqrt(7 / 6 * (m - 1) / (m - 3))
        assert_allclose(result.dropna()[["robust", "clustered"]], np.c_[robust, clustered], rtol=1e-9)


class Lstsq(unittest.TestCase):
    def expect_numpys(self, a, b, dense=None):
        ours = tessera.lstsq(a, b)
        single = ours[0].dtype.char in "fF"
        theirs = np.linalg.lstsq(a if dense is None else dense, b, rcond=1e-5 if single else None)
        self.assertEqual(ours[2], theirs[2])
        for mine, expected in zip(ours[:2], theirs[:2]):
            self.assertEqual((mine.shape, mine.dtype), (expected.shape, expected.dtype))
            assert_allclose(mine, expected, rtol=1e-3 if single else 1e-9, atol=1e-4 if single else 1e-11)

    def test_every_shape_rank_and_type(self):
        types = ["f8", "f4", "c16", "c8", "i2"]
        for shape, deficient, of_a, of_b in itertools.product(
            [(9, 5), (5, 9), (6, 6)], [False, True], types, types
        ):
            with self.subTest(shape=shape, deficient=deficient, of_a=of_a, of_b=of_b):
                a, b = matrix(*shape, of_a, deficient), matrix(shape[0], 3, of_b)
                self.expect_numpys(sp.csc_array(a), b, a)
                self.expect_numpys(a, b[:, 0])

    def test_every_format_and_stride(self):
        a, b = matrix(12, 6), matrix(24, 6)
        for name, kind in itertools.product(
            ["csc", "csr", "coo", "bsr", "dia", "dok", "lil"], ["array", "matrix"]
        ):
            self.expect_numpys(getattr(sp, f"{name}_{kind}")(a), b[::-2, 1::2], a)
        self.expect_numpys(a[::-1, ::2], np.broadcast_to(1.0, (12, 2)))
        self.expect_numpys(a.astype(">f8").tolist(), b[:12].astype(">f8"))
        self.expect_numpys(sp.csr_array(a != 0), np.frombuffer(b"x" + b[0:2].tobytes(), offset=1), a != 0)
        packed = np.zeros(12, [("value", "f8"), ("flag", "i1")])
        packed["value"] = b[:12, 0]
        self.expect_numpys(a, packed["value"])
        assert_allclose(tessera.lstsq(a, sp.csc_array(b[:12]))[0], tessera.lstsq(a, b[:12])[0])

    def test_unsorted_repeated_entries_are_summed_and_left_alone(self):
        a = sp.csc_array(([1.0, 5, 2, 3], [2, 0, 2, 1], [0, 3, 4]), (3, 2))
        a.indices, a.indptr = a.indices.astype(np.int64), a.indptr.astype(np.int32)
        self.expect_numpys(a, [1, 2, 3], [[5, 0], [0, 3], [3, 0]])
        assert_array_equal(a.indices, [2, 0, 2, 1])

    def test_empty_problems(self):
        for rows, cols, sides in (0, 0, 1), (3, 0, 2), (0, 3, 1), (3, 2, 0):
            a = np.eye(rows, cols)
            self.expect_numpys(a, np.ones((rows, sides)))
            self.expect_numpys(sp.csc_array(a), np.ones((rows, sides)), a)

    def test_rcond_and_options(self):
        a = np.array([[1, 1], [1, 1 + 1e-6], [1, 1]])
        self.assertEqual([tessera.lstsq(a, [1, 2, 3], rcond)[2] for rcond in (None, -1, 1e-4)], [2, 2, 1])
        a, b, w = matrix(9, 4), matrix(9, 2), np.arange(9.0)
        ours, theirs = tessera.lstsq(a, b, weights=w), np.linalg.lstsq(
            w[:, None] ** 0.5 * a, w[:, None] ** 0.5 * b, None
        )
        assert_allclose(ours[0], theirs[0])
        assert_allclose(ours[1], theirs[1])

    def test_a_doubtful_rank_warns(self):
        with self.assertWarnsRegex(RuntimeWarning, "doubtful"):
            tessera.lstsq(1 / np.add.outer(np.arange(1, 41), np.arange(30)), np.ones(40))
        with self.assertWarnsRegex(RuntimeWarning, "give their sizes as weights"):
            tessera.lstsq(sp.csc_array([[1e15, 1e15], [1, 0], [0, 1]]), np.ones(3))

    def test_bad_input_is_refused_with_its_cause(self):
        short = sp.csr_array(np.eye(3))
        short.indices = short.indices[:1]
        for a, b, options, cause in [
            (np.eye(3), [1, 2], {}, "3"),
            (np.eye(2), [1, np.nan], {}, "row 1"),
            (np.ones(3), [1], {}, "1 dimensions"),
            (np.eye(1), ["a"], {}, "not one of numbers"),
            (np.eye(1), np.ma.masked_all(1), {}, "masked"),
            (np.eye(1), [1], {"order": "amd"}, "'order' is no option"),
            (short, [1, 2, 3], {}, "too short"),
            (np.eye(1), [1], {"weights": [1j]}, "real number"),
            (np.eye(1), [1], {"ordering": "a\0"}, "null"),
        ]:
            with self.assertRaisesRegex(np.linalg.LinAlgError, cause):
                tessera.lstsq(a, b, **options)


class Factors(unittest.TestCase):
    def test_the_factors_multiply_back(self):
        for dtype, shape in itertools.product([float, complex], [(9, 6), (5, 7)]):
            a = matrix(*shape, dtype, deficient=True)
            qr = tessera.SparseQR(sp.csr_array(a))
            r = qr.r().toarray()
            self.assertEqual(len(r), np.linalg.matrix_rank(a))
            assert_allclose(qr.multiply_q(r), a @ qr.permutation(), atol=1e-12)
            assert_allclose(qr.multiply_q(a[:, qr.column_order()], "H"), r, atol=1e-12)
            x = matrix(len(r), 2, complex)
            for trans, triangle in zip("NTH", [r[:, : len(r)], r[:, : len(r)].T, r[:, : len(r)].T.conj()]):
                assert_allclose(qr.solve_r(triangle @ x, trans), x, atol=1e-11)
            null = qr.null_space()
            self.assertEqual(null.shape[1], shape[1] - qr.rank)
            assert_allclose(a @ null, 0, atol=1e-11)

    def test_rank_and_covariance(self):
        a, b = matrix(12, 5, deficient=True), matrix(12, 1)[:, 0]
        qr = tessera.SparseQR(a, last_columns=[1], solution="basic")
        assert_array_equal(qr.dependent_columns(), [1])
        assert_array_equal(qr.summary["dependent_columns"], [1])
        assert_array_equal(qr.estimable(), [False, False, True, True, False])
        kept = [0, 2, 3, 4]
        self.assertAlmostEqual(qr.condition().as_given / np.linalg.cond(a[:, kept]), 0.75, delta=0.2501)
        inverse = np.zeros((5, 5))
        inverse[np.ix_(kept, kept)] = np.linalg.inv(a[:, kept].T @ a[:, kept])
        assert_allclose(qr.covariance([[0], [3]], [2, 4, 1]), inverse[[[0], [3]], [2, 4, 1]])
        assert_allclose(qr.covariance_blocks(3)[1], inverse[3:, 3:])
        assert_allclose(qr.covariance_blocks([[2], [4, 0]])[1], inverse[np.ix_([4, 0], [4, 0])])
        x = qr.solve(b)
        errors = np.sqrt(np.sum((a @ x - b) ** 2) / 8 * inverse.diagonal())
        assert_allclose(qr.standard_errors(x, b), np.where(np.arange(5) == 1, np.nan, errors))
        assert_array_equal(np.isnan(tessera.SparseQR(a).standard_errors(x, b)), ~qr.estimable())
        self.assertRaisesRegex(tessera.InputError, "5", qr.covariance, 5, 0)
        self.assertRaises(TypeError, pickle.dumps, qr)

    def test_complex_blocks_are_not_transposed(self):
        a = matrix(6, 3, complex)
        assert_allclose(tessera.SparseQR(a).covariance_blocks(3)[0], np.linalg.inv(a.conj().T @ a))

    def test_refactorizing_takes_the_values_alone(self):
        a, b = matrix(9, 4), matrix(9, 1)
        for form in sp.csc_matrix, sp.csr_array, sp.coo_matrix:
            first = form(a)
            qr = tessera.SparseQR(first)
            first.data *= np.arange(1, first.nnz + 1)
            qr.refactorize(first.data)
            assert_allclose(qr.solve(b), np.linalg.lstsq(first.toarray(), b, rcond=None)[0])
            self.assertRaisesRegex(tessera.InputError, "entries, not", qr.refactorize, first.data[1:])
        self.assertRaisesRegex(tessera.InputError, "drops stored zeros", qr.refactorize, np.ones((9, 4)))

    def test_an_exception_in_progress_ends_the_call(self):
        def progress(phase, _):
            if phase == "factorize":
                raise KeyError("enough")

        for size in 5, 300_000:
            a = sp.diags([1.0, 3.0], [0, -1], (size + 1, size))
            self.assertRaisesRegex(KeyError, "enough", tessera.SparseQR, a, progress=progress)
            self.assertEqual(tessera.SparseQR(a).rank, size)

    def test_a_table_of_mixed_and_nullable_columns(self):
        table = pd.DataFrame({"x": [0.5, 1, 4, 2], "flag": [True, False, True, True], "n": [1, 5, 2, 3]})
        a, b = table.to_numpy(float), pd.Series([1, 2, 3, 5], dtype="Int64")
        table = table.astype({"n": "Int64"})
        assert_allclose(tessera.lstsq(table, b)[0], np.linalg.lstsq(a, b.to_numpy(float), rcond=None)[0])
        table.loc[1, "n"] = pd.NA
        self.assertRaisesRegex(tessera.InputError, "NaN in row 1", tessera.lstsq, table, b)

    def test_refactorizing_keeps_the_analysis(self):
        a, b, phases = matrix(9, 4), matrix(9, 1, complex), []
        qr = tessera.SparseQR(
            sp.coo_array(a), damping=0, keep_q=False, progress=lambda phase, _: phases.append(phase)
        )
        self.assertGreater(qr.summary["analyse_predicted_seconds"], 0)
        qr.refactorize(sp.csr_array(2 * a))
        qr.refactorize(damping=3, damping_scales=[1, 2, 3, 4])
        assert_allclose(qr.solve(b), np.linalg.solve(4 * a.T @ a + np.diag([9, 36, 81, 144]), 2 * a.T @ b))
        self.assertEqual((phases.count("analyse"), qr.summary["analyse_seconds"]), (1, 0))
        self.assertRaisesRegex(tessera.InputError, "complex", qr.refactorize, 1j * a)


class Products(unittest.TestCase):
    def test_they_match_dense_ones(self):
        for of_a, of_x in itertools.product(["f8", "c16", "f4", "i4"], ["f8", "c16"]):
            a, x = matrix(7, 5, of_a), matrix(10, 7, of_x)
            op = tessera.SparseOperator(sp.csr_array(a))
            for ours, theirs in (op, a), (op.H, a.conj().T), (op.T, a.T):
                for given in (
                    x[: theirs.shape[1], ::2],
                    x[::-1, 0][: theirs.shape[1]],
                    x[: theirs.shape[1], :1],
                ):
                    assert_allclose(ours @ given, theirs @ given, rtol=1e-6)
            op.update(3 * a)
            assert_allclose(op @ x[:5], 3 * a @ x[:5], rtol=1e-6)

    def test_scipys_solvers_take_it(self):
        a = sp.diags([-1.0, 3.0, -1.0], [-1, 0, 1], (500, 500))
        op, x = tessera.SparseOperator(sp.tril(a), symmetry="symmetric", format="slices"), random.random(500)
        self.assertEqual(op.summary["format"], "slices")
        for solve in scipy.sparse.linalg.lsqr, lambda op, b: scipy.sparse.linalg.cg(op, b, atol=0):
            assert_allclose(solve(op, a @ x)[0], x, atol=1e-3)


class Others(unittest.TestCase):
    def test_corrcoef_is_numpys(self):
        x, y = random.random((4, 30)), random.integers(0, 9, (2, 30))
        for arguments in (
            (x,),
            (x, y),
            (x[0], y[0]),
            (x[0],),
            (x.T[::2], None, False),
            (x.T.astype("f4"), y.T, False),
        ):
            ours, theirs = tessera.corrcoef(*arguments), np.corrcoef(*arguments)
            self.assertEqual((ours.shape, ours.dtype), (theirs.shape, theirs.dtype))
            assert_allclose(ours, theirs, atol=1e-13)
        x[0, :5] = np.nan
        assert_allclose(tessera.corrcoef(x, pairwise=True)[0, 1], np.corrcoef(x[:2, 5:])[0, 1])
        self.assertRaisesRegex(tessera.InputError, "real", tessera.corrcoef, 1j * y)

    def test_a_trace_shows_its_page_and_keeps_its_title_as_text(self):
        with tessera.trace(title='"></iframe><script>') as run:
            tessera.lstsq(sp.csc_array(matrix(9, 5)), np.ones(9))
        self.assertIn("qr.factorize_subtree", str(run))
        page = run._repr_html_()
        self.assertIn("qr.factorize_subtree", page)
        self.assertEqual((page.count("<"), page.count('"')), (2, 8))

    def test_calibration_is_stored_in_the_configured_profile(self):
        with tempfile.TemporaryDirectory() as folder:
            tessera.configure(threads=1, profile=Path(folder, "profile.json"))
            self.addCleanup(tessera.configure)
            self.assertEqual([tessera.info()[name] for name in ("threads", "calibrated")], [1, False])
            tessera.calibrate(only="blas.rotg/")
            self.assertIn("blas.rotg", Path(folder, "profile.json").read_text())
            self.assertRaisesRegex(tessera.InputError, "threads", tessera.configure, threads=0)
            held = tessera.SparseQR(np.eye(2))
            self.assertRaisesRegex(tessera.Error, "using the runtime", tessera.configure)
            del held

    def test_a_memory_limit_raises_memory_error(self):
        tessera.configure(memory_limit=1e5)
        self.addCleanup(tessera.configure)
        self.assertRaisesRegex(MemoryError, "needs", tessera.lstsq, sp.eye(10_000), np.ones(10_000))


if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    unittest.main(warnings=False)
