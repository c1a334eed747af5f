"""Generated problems with bounds, and nonlinear ones with their Jacobians."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.spatial
from numpy.typing import NDArray

Array = NDArray[Any]


def differences(side: int, order: int = 1) -> Any:
    """Along both axes of a square image."""
    one, same = sp.csr_matrix(np.diff(np.eye(side), order, axis=0)), sp.identity(side)
    return sp.vstack([sp.kron(same, one), sp.kron(one, same)])


def bounded(side: int) -> dict[str, tuple[Any, Array, tuple[Any, Any]]]:
    """A, b and the bounds, from well to badly conditioned."""
    random, n = np.random.default_rng(0), side * side
    u, v = np.mgrid[:side, :side].reshape(2, n) / side
    image = np.clip(1.5 * np.sin(9 * u) * np.cos(13 * v) + 0.3, 0, 1)
    same, slopes, bends = sp.identity(n), differences(side), differences(side, 2)
    line = sp.diags([0.25, 0.5, 0.25], [-1, 0, 1], (side, side))
    blur, seen = sp.kron(line, line), random.random(n) < 0.02

    def fit(rows: Any, smoother: Any, noise: float, bounds: tuple[Any, Any]) -> Any:
        b = rows @ image + noise * random.standard_normal(rows.shape[0])
        return sp.vstack([rows, smoother]).tocsc(), np.r_[b, np.zeros(smoother.shape[0])], bounds

    return {
        "Denoising, within 0 and 1": fit(same, slopes, 0.2, (0, 1)),
        "Deblurring, not negative": fit(blur, 0.03 * same, 0.02, (0, np.inf)),
        "A spline through 2% of the pixels, within 0 and 1": fit(same.tocsr()[seen], bends, 0.05, (0, 1)),
    }


class PoseGraph:
    """A walk through a grid of streets, which recognises places. It starts from dead reckoning."""

    noise = np.array([0.05, 0.05, 0.005])

    def __init__(self, poses: int) -> None:
        random, half = np.random.default_rng(0), int(np.sqrt(poses) / 2)
        truth = np.zeros((poses, 3))
        for k in range(1, poses):
            heading = truth[k - 1, 2] + (np.pi / 2 * random.integers(-1, 2) if k % 5 == 1 else 0)
            while abs(place := truth[k - 1, :2] + [np.cos(heading), np.sin(heading)]).max() > half + 0.5:
                heading += np.pi / 2
            truth[k] = *place, heading
        visits = scipy.spatial.KDTree(truth[:, :2]).query_pairs(0.5, output_type="ndarray")
        closures = visits[np.sort(random.permutation(len(visits))[:poses])]
        self.edges = np.r_[np.c_[np.arange(poses - 1), np.arange(1, poses)], closures]
        self.seen = self._between(truth) + self.noise * random.standard_normal((len(self.edges), 3))
        start = np.zeros((poses, 3))
        start[1:, 2] = np.cumsum(self.seen[: poses - 1, 2])
        moves = (self.seen[: poses - 1, :2] @ [1, 1j]) * np.exp(1j * start[:-1, 2])
        start[1:, :2] = np.cumsum(np.c_[moves.real, moves.imag], axis=0)
        self.start = start.ravel()

    def _between(self, poses: Array) -> Array:
        a, b = poses[self.edges[:, 0]], poses[self.edges[:, 1]]
        c, s, (dx, dy, turn) = np.cos(a[:, 2]), np.sin(a[:, 2]), (b - a).T
        return np.asarray(np.c_[c * dx + s * dy, c * dy - s * dx, turn])

    def residuals(self, x: Array) -> Array:
        errors = self._between(x.reshape(-1, 3)) - self.seen
        errors[:, 2] = (errors[:, 2] + np.pi) % (2 * np.pi) - np.pi
        return np.asarray(np.r_[(errors / self.noise).ravel(), x[:3] / self.noise])

    def jacobian(self, x: Array) -> Any:
        ahead, left, _ = self._between(x.reshape(-1, 3)).T
        i, j = 3 * self.edges.T
        c, s, one = np.cos(x[i + 2]), np.sin(x[i + 2]), np.ones(len(i))
        values = np.c_[-c, -s, left, c, s, s, -c, -ahead, -s, c, -one, one] / self.noise.repeat([5, 5, 2])
        cols = np.c_[i, i + 1, i + 2, j, j + 1, i, i + 1, i + 2, j, j + 1, i + 2, j + 2]
        starts = np.cumsum(np.r_[0, np.tile([5, 5, 2], len(i)), 1, 1, 1])
        return sp.csr_matrix((np.r_[values.ravel(), 1 / self.noise], np.r_[cols.ravel(), 0, 1, 2], starts))

    def save(self, path: str) -> None:
        """As pose_graph.hpp reads it."""
        sizes = len(self.start) // 3, len(self.edges)
        np.savetxt(path, np.r_[sizes, self.noise, self.start, np.c_[self.edges, self.seen].ravel()])


class BundleAdjustment:
    """Cameras along a street, each with a rotation vector and a position. No camera is held."""

    focal_length = 800

    def __init__(self, cameras: int, points: int, views: int = 5) -> None:
        random, self.cameras = np.random.default_rng(0), cameras
        poses = np.c_[0.1 * random.standard_normal((cameras, 3)), np.arange(cameras), np.zeros((cameras, 2))]
        first = random.integers(cameras - views + 1, size=points)
        places = np.c_[first + views / 2, np.zeros(points), np.full(points, 10)]
        truth = np.r_[poses.ravel(), (places + random.uniform(-3, 3, (points, 3))).ravel()]
        self.camera, self.point = (first[:, None] + np.arange(views)).ravel(), np.arange(points).repeat(views)
        self.seen = self._project(truth) + random.standard_normal(2 * len(self.point))
        sizes = np.r_[np.tile([0.02] * 3 + [0.1] * 3, cameras), np.full(3 * points, 0.2)]
        self.start = truth + sizes * random.standard_normal(len(truth))
        self.cols = np.c_[
            6 * self.camera[:, None] + np.arange(6), 6 * cameras + 3 * self.point[:, None] + np.arange(3)
        ].repeat(2, axis=0)

    def _frames(self, x: Array) -> tuple[Array, Array, Array]:
        """For each view: the rotation, its left Jacobian, and the point as the camera sees it."""
        poses, places = x[: 6 * self.cameras].reshape(-1, 6), x[6 * self.cameras:].reshape(-1, 3)
        angle = np.linalg.norm(poses[:, :3], axis=1)[:, None, None]
        k = np.cross(np.eye(3), poses[:, None, :3]) / angle
        rotation = (np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k)[self.camera]
        left = np.eye(3) + (1 - np.cos(angle)) / angle * k + (1 - np.sin(angle) / angle) * k @ k
        return rotation, left, np.einsum("nij,nj->ni", rotation, places[self.point] - poses[self.camera, 3:])

    def _project(self, x: Array) -> Array:
        local = self._frames(x)[2]
        return np.asarray(self.focal_length * local[:, :2] / local[:, 2:]).ravel()

    def residuals(self, x: Array) -> Array:
        return np.asarray(self._project(x) - self.seen)

    def jacobian(self, x: Array) -> Any:
        rotation, left, local = self._frames(x)
        by_local = np.zeros((len(local), 2, 3))
        by_local[:, 0, 0] = by_local[:, 1, 1] = self.focal_length / local[:, 2]
        by_local[:, :, 2] = -self.focal_length * local[:, :2] / local[:, 2:] ** 2
        by_point, by_turn = by_local @ rotation, np.cross(local[:, None], by_local) @ left[self.camera]
        values = np.dstack([by_turn, -by_point, by_point]).ravel()
        starts = 9 * np.arange(len(self.cols) + 1)
        return sp.csr_matrix((values, self.cols.ravel(), starts), (len(self.cols), len(x)))
