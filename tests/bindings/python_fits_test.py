"""python_fits_test.py BIN: constraints, bounds and nonlinear fits, from Python and from the programs."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import numpy as np
import scipy.io
import scipy.optimize
import scipy.sparse as sp
import scipy.sparse.linalg
import tessera
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

BIN = Path(sys.argv.pop())
random = np.random.default_rng(0)


def by_kkt(a, b, c, d):
    system = np.block([[a.conj().T @ a, c.conj().T], [c, np.zeros((len(c), len(c)))]])
    return np.split(np.linalg.solve(system, np.concatenate([a.conj().T @ b, d])), [a.shape[1]])


class Linear(unittest.TestCase):
    def test_non_negative_fits_agree_with_dense_nnls_over_shapes_and_ranks(self):
        for seed in range(150):
            draw = np.random.default_rng(seed)
            m, n, rank = draw.integers(1, 40, 3)
            a = draw.integers(-2, 3, (m, rank)) @ (draw.integers(-2, 3, (rank, n)) * (draw.random(n) < 0.9))
            b = a @ np.maximum(draw.standard_normal(n), 0) + draw.integers(2) * draw.standard_normal(m)
            x, squares, *_ = tessera.lstsq(sp.csr_array(a), b, bounds=(0, np.inf))
            # A trace of damping keeps Lawson and Hanson's method away from dependent columns.
            other = scipy.optimize.nnls(np.r_[a, 1e-6 * np.eye(n)], np.r_[b, np.zeros(n)], 100 * n)[0]
            with self.subTest(seed):
                self.assertGreaterEqual(x.min(), 0)
                assert_allclose(a @ x, a @ other, atol=1e-7)
                assert_allclose(squares, np.sum((a @ other - b) ** 2), atol=1e-7)
                self.assertLessEqual(np.linalg.norm(x), np.linalg.norm(other) + 1e-6)

    def test_constraints_take_any_type_and_many_right_hand_sides(self):
        a, b, c, d = (random.standard_normal(shape) for shape in ((9, 5), (9, 3), (2, 5), (2, 3)))
        for rows, targets in (c, d), (c * 1j, d), (c, d * 1j):
            x, multipliers = by_kkt(a, b, rows, targets)
            found = tessera.lstsq(a, b, constraints=(sp.coo_array(rows), targets))
            assert_allclose(found[0], x, atol=1e-12)
            assert_allclose(found.multipliers, multipliers, atol=1e-11)
            qr = tessera.SparseQR(a, constraints=(rows, targets))
            assert_allclose(qr.solve(b), x, atol=1e-12)
            assert_allclose(qr.multipliers(x, b), multipliers, atol=1e-11)
            assert_allclose(qr.solve(b[:, 0], [1, 2]), by_kkt(a, b[:, 0], rows, [1, 2])[0], atol=1e-12)
        single = tessera.lstsq(a.astype("f4"), b.astype("f4"), constraints=(c, d), bounds=(None, 9))[0]
        self.assertEqual(single.dtype, "f4")
        assert_allclose(single, by_kkt(a, b, c, d)[0], atol=1e-4)

    def test_a_projection_on_the_simplex_has_its_closed_form(self):
        b = random.standard_normal(3000)
        falling = np.sort(b)[::-1]
        shift = np.max((np.cumsum(falling) - 1) / np.arange(1, len(b) + 1))
        found = tessera.lstsq(sp.identity(len(b)), b, constraints=(np.ones(len(b)), 1), bounds=(0, np.inf))
        assert_allclose(found[0], np.maximum(b - shift, 0), atol=1e-13)
        assert_array_equal(found.active, -1 * (b <= shift))
        assert_allclose(found.multipliers, shift, 1e-9)

    def test_single_precision_stays_within_bounds_that_it_cannot_hold(self):
        x = tessera.lstsq(np.eye(2, dtype="f4"), np.float32([-5, 5]), bounds=(-0.1, 0.1))[0].astype(float)
        self.assertTrue(np.all((abs(x) <= 0.1) & (abs(x) > 0.0999999)))


TIMES = np.linspace(0, 10, 50)
SEEN = 2.5 * np.exp(-1.3 * TIMES) + 0.5 + 0.05 * random.standard_normal(50) + 3 * (np.arange(50) % 9 == 4)


def decay(x, times, seen=None):
    return x[0] * np.exp(-x[1] * times) + x[2] - seen


def decay_jacobian(x, times, seen=None):
    return sp.csr_matrix(np.c_[np.exp(-x[1] * times), -x[0] * times * np.exp(-x[1] * times), times**0])


def fit(solver=tessera.least_squares, **options):
    return solver(decay, [1, 1, 1], args=(TIMES,), kwargs={"seen": SEEN}, **options)


class Nonlinear(unittest.TestCase):
    def test_results_are_scipys(self):
        def soft(z):
            return np.array([2 * np.sqrt(1 + z) - 2, (1 + z) ** -0.5, -0.5 * (1 + z) ** -1.5])

        for options in (
            {},
            {"jac": "3-point", "x_scale": [1, 2, 3], "diff_step": 1e-5, "method": "dogbox"},
            {"jac": decay_jacobian, "loss": "huber", "f_scale": 0.1, "tr_options": {"atol": 1e-14}},
            {"jac_sparsity": np.ones((50, 3)), "loss": soft, "x_scale": "jac", "tr_solver": "lsmr"},
            {"bounds": ([0, 0, 0.9], [1.5, np.inf, 5]), "loss": "cauchy"},
        ):
            with self.subTest(list(options)):
                tight = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14, **options}
                ours, theirs = fit(**tight), fit(scipy.optimize.least_squares, **tight)
                self.assertIsInstance(ours, scipy.optimize.OptimizeResult)
                self.assertLessEqual(set(theirs), set(ours))
                self.assertTrue(ours.success and ours.status > 0)
                self.assertEqual(sp.issparse(ours.jac), sp.issparse(theirs.jac))
                assert_allclose(ours.cost, theirs.cost, 1e-9)
                for name in "x", "fun", "grad", "active_mask":
                    assert_allclose(ours[name], theirs[name], atol=1e-4)
                self.assertLess(abs(ours.jac - theirs.jac).max(), 1e-4)

    def test_covariances_are_those_of_the_jacobian(self):
        found = fit(jac=decay_jacobian)
        j = decay_jacobian(found.x, TIMES).toarray()
        assert_allclose(found.factorize().covariance_blocks(3)[0], np.linalg.inv(j.T @ j))

    def test_what_is_not_supported_is_refused_by_name(self):
        operator = scipy.sparse.linalg.aslinearoperator(np.ones((50, 3)))
        for name, options in (
            ("jac", {"jac": "cs"}),
            ("LinearOperator", {"jac": lambda *_, **__: operator}),
            ("method", {"method": "newton"}),
            ("damp", {"tr_options": {"damp": 1}}),
            ("workers", {"workers": map}),
            ("loss", {"loss": "tukey"}),
            ("bounds", {"bounds": 0}),
            ("tolerence", {"tolerence": 0}),
        ):
            with self.subTest(name), self.assertRaisesRegex(ValueError, name):
                fit(**options)

    def test_callbacks_see_each_step_and_can_stop(self):
        seen = []

        def watch(intermediate_result):
            assert_array_equal(intermediate_result.fun, decay(intermediate_result.x, TIMES, SEEN))
            seen.append(threading.current_thread())
            if intermediate_result.nit == 2:
                raise StopIteration

        with contextlib.redirect_stdout(io.StringIO()) as said:
            self.assertEqual(fit(callback=watch, verbose=2).status, -2)
        self.assertEqual(seen, [threading.current_thread()] * 2)
        self.assertEqual(len(said.getvalue().splitlines()), 3)
        points = []
        assert_array_equal(fit(callback=points.append).x, points[-1])
        self.assertEqual(fit(max_nfev=2).status, 0)

    def test_exceptions_and_interrupts_reach_the_caller(self):
        with self.assertRaises(ZeroDivisionError):
            fit(jac=lambda *_, **__: 1 / 0)
        with self.assertRaises(KeyboardInterrupt):
            fit(callback=lambda _: (os.kill(os.getpid(), signal.SIGINT), threading.Event().wait(60)))
        self.assertTrue(fit().success)

    def test_an_update_finds_a_rotation_and_the_model_may_call_tessera(self):
        points, truth = random.standard_normal((6, 3)), Rotation.from_rotvec([2, -1, 0.5])

        def residuals(q):
            return (Rotation(q).apply(points) - truth.apply(points)).ravel()

        def turn(q, step):
            return (Rotation(q) * Rotation.from_rotvec(tessera.lstsq(np.eye(3), step)[0])).as_quat()

        found = tessera.least_squares(residuals, [0, 0, 0, 1], update=turn, step_size=3)
        self.assertLess((Rotation(found.x) * truth.inv()).magnitude(), 1e-7)


class Programs(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_program(self, name, *arguments, status=0):
        done = subprocess.run([BIN / name, *arguments], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout

    def solve(self, line, status=0):
        return self.run_program("tessera", "solve", "A.npy", "b.npy", *line.split(), status=status)

    def test_the_command_takes_constraints_and_bounds(self):
        arrays = dict(A=np.eye(3), b=[1, 2, 4], C=[[1, 1, 1], [2, 2, 2]], d=[1, 2], off=[1, 3])
        lower = np.array([-np.inf, 0.5, -np.inf])
        for name, values in {**arrays, "lower": lower}.items():
            np.save(self.folder / name, values)
        np.savetxt(self.folder / "lower.txt", lower)
        scipy.io.mmwrite(self.folder / "lower.mtx", lower[:, None])
        given = "--constraints C.npy --constraint-rhs d.npy -o x.npy --json"

        def result(name):
            return np.load(self.folder / name).ravel()

        self.assertEqual(json.loads(self.solve(f"{given} --multipliers m.npy"))["constraints"], 2)
        assert_allclose(result("x.npy"), [-1, 0, 2], atol=1e-14)
        assert_allclose(result("m.npy") @ [1, 2], 2)
        self.solve(f"{given} --std-errors e.npy")
        assert_allclose(result("e.npy"), np.sqrt(12 * 2 / 3), 1e-8)
        for name in "lower.txt", "lower.npy", "lower.mtx":
            summary = json.loads(self.solve(f"{given} --lower {name} --upper 1.5 --start b.npy"))
            assert_allclose(result("x.npy"), [-1, 0.5, 1.5])
            self.assertEqual((summary["on_lower_bounds"], summary["on_upper_bounds"]), (1, 1))
        for line, text in (
            ("--constraints C.npy --constraint-rhs off.npy", "inconsistent"),
            ("--constraints d.npy", "d.npy: the constraints have 1 columns"),
            ("--lower d.npy", "d.npy: the list of lower bounds has 2 rows"),
            ("--lower 1 --upper -1", "no number is within"),
            ("--lower 0 --std-errors e.npy", "excludes"),
            ("--lower lower.npy -o lower.npy", "overwrite an input"),
            ("--weights lower.txt", "lower.txt:1: value '-inf' is not finite"),
        ):
            self.assertIn(text, self.solve(line, status=2))

    def test_the_example_reads_a_graph_in_space(self):
        count, lines = 40, []
        places, turns = random.standard_normal((count, 3)), Rotation.random(count, 1)
        mixing = random.standard_normal((6, 6)) + 4 * np.eye(6)
        information = (1e4 * mixing.T @ mixing)[np.triu_indices(6)]
        for k in range(count):
            guess = places[k] + 0.1 * random.standard_normal(3)
            lines.append(["VERTEX_SE3:QUAT", 10 * k, *guess, *turns[k].as_quat()])
            for j in range(max(0, k - 5), k):
                noise, back = np.linalg.solve(100 * mixing, random.standard_normal(6)), turns[j].inv()
                turn = back * turns[k] * Rotation([*noise[3:], 1]).inv()
                place = back.apply(places[k] - places[j]) - turn.apply(noise[:3])
                lines.append(["EDGE_SE3:QUAT", 10 * j, 10 * k, *place, *turn.as_quat(), *information])
        text = "".join(" ".join(map(str, line)) + "\r\n" for line in lines)
        (self.folder / "a.g2o").write_text(text)
        self.assertRegex(self.run_program("example_pose_graph", "a.g2o"), r"that is (0\.9|1\.0)\d of what")
        (self.folder / "a.g2o").write_text(text + "EDGE_SE3:QUAT 0 5")
        said = self.run_program("example_pose_graph", "a.g2o", status=1)
        self.assertIn(f"a.g2o:{len(lines) + 1}: the edge", said)


unittest.main()
