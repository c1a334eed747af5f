// The fused kernels of a batch on host threads, one job at a time, against plain Householder reflections.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include <tessera/generate.hpp>

#include "qr/cuda/batch_kernels.hpp"
#include "support/host_launcher.hpp"

namespace tessera::qr {
namespace {

/// Eliminates the job's columns in its rows, and updates the given columns.
template <class T>
void reflect(const BatchJob& job, Rows<T> front, const std::vector<Index>& columns) {
  for (int c = 0; c < std::min(job.count, job.height); ++c) {
    const Index pivot = Index{job.row_tiles[0]} * batch_tile + c;
    std::vector<T> v(job.height);
    for (int i = c; i < job.height; ++i) v[i] = front[job.row(i)][pivot];
    if (norm<T>(std::span(v).subspan(c + 1)) == 0) continue;
    v[c] += v[c] / std::abs(v[c]) * static_cast<Real<T>>(norm<T>(v));
    const auto squares = static_cast<Real<T>>(std::pow(norm<T>(v), 2));
    for (const Index j : columns) {
      T product = 0;
      for (int i = c; i < job.height; ++i) product += conjugate(v[i]) * front[job.row(i)][j];
      for (int i = c; i < job.height; ++i) front[job.row(i)][j] -= v[i] * product * (2 / squares);
    }
  }
}

template <class T>
class BatchKernels : public testing::Test {};

using Scalars = testing::Types<float, double, std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(BatchKernels, Scalars, );

TYPED_TEST(BatchKernels, FactorizeAndApplyOnAnyTilesWithRaggedEdges) {
  using T = TypeParam;
  using N = cuda::Number<T>;
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const auto below = [&](int bound) { return static_cast<Index32>(random() % bound); };
    const int tiles = 1 + static_cast<int>(seed % panel_tiles);
    BatchJob job{
        .stacked = tiles > 1 && seed / 6 % 2 == 1,
        .count = static_cast<std::uint8_t>(seed < 12 ? batch_tile : 1 + below(batch_tile)),
        .height = static_cast<std::uint8_t>(tiles * batch_tile - (seed % 4 == 0 ? 0 : below(batch_tile))),
        .row_tiles = {below(2), 3 + below(2), 6}};
    job.column_tiles[0] = seed % 2 == 0 ? 2 : 4;
    job.column_tiles[1] = seed % 2 == 0 ? 4 : -1;
    const Index32 width = 4 * batch_tile + 1 + below(batch_tile);
    const Index rows = job.row(job.height - 1) + 1, left = Index{job.row_tiles[0]} * batch_tile;
    job.panel_at = static_cast<Index32>(rows * width);

    DenseMatrix<T> array = random_dense<T>(job.panel_at + packed_panel_entries, 1, seed);
    const Rows<T> front{array.values().data(), width};
    for (int i = 1; job.stacked && i < batch_tile; ++i)
      std::fill_n(front[job.row(i)] + left, std::min<int>(i, job.count), T(0));
    DenseMatrix<T> expected = array;
    std::vector<Index> columns;
    for (Index j = 0; j < width; ++j) {
      if (j / batch_tile == job.row_tiles[0] || std::ranges::count(job.column_tiles, j / batch_tile) > 0)
        columns.push_back(j);
    }
    reflect<T>(job, {expected.values().data(), width}, columns);

    const BatchFront shape{{.width = width}};
    for (const BatchJob::Kind kind : {BatchJob::Kind::factorize, BatchJob::Kind::apply}) {
      job.kind = kind;
      test::HostLauncher::launch(nullptr, 1,
                                 cuda::BatchKernel<N>{&job, &shape, nullptr, reinterpret_cast<N*>(front.data),
                                                      nullptr, nullptr, nullptr});
    }
    for (Index k = 0; k < job.panel_at; ++k) {
      ASSERT_LE(std::abs(array(k, 0) - expected(k, 0)), 2000 * std::numeric_limits<Real<T>>::epsilon())
          << "row " << k / width << ", column " << k % width;
    }
  }
}

}  // namespace
}  // namespace tessera::qr
