#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>

#include <tessera/tessera.hpp>

#include "spmv_contender.hpp"

namespace bench {

using Matrix = tessera::SparseMatrix<double>;

struct Problem {
  std::string name;
  std::function<Matrix()> make;
  bool out_of_cache = false;
};

/// Rows of 8 to 40 entries, anywhere within 20,000 columns of the diagonal.
inline Matrix scattered(Index order) {
  constexpr Index reach = 20'000;
  std::mt19937_64 random(1);
  std::vector<Index> starts = {0};
  std::vector<tessera::Index32> indices;
  for (Index i = 0; i < order; ++i) {
    const Index first = std::clamp<Index>(i - reach, 0, order - 2 * reach);
    for (Index count = 8 + random() % 33; count > 0; --count)
      indices.push_back(first + random() % (2 * reach));
    std::sort(indices.begin() + starts.back(), indices.end());
    indices.erase(std::unique(indices.begin() + starts.back(), indices.end()), indices.end());
    starts.push_back(std::ssize(indices));
  }
  std::vector<double> values(indices.size());
  std::ranges::generate(values, [&] { return std::generate_canonical<double, 53>(random); });
  return tessera::adjoint(
      Matrix(order, order, std::move(starts), std::move(indices), std::move(values)).view());
}

/// The files of a folder, a stencil that fits the cache, and four matrices whose compressed rows take at
/// least ten times the cache.
inline std::vector<Problem> list_problems(const std::filesystem::path& folder, double cache_bytes) {
  std::vector<Problem> problems;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::filesystem::path name = file.path().filename();
    if (name.extension() == ".gz") name = name.stem();
    if (name.extension() != ".mtx" && name.extension() != ".rb") continue;
    std::string label = name.stem();
    std::ranges::replace_if(
        label, [](unsigned char c) { return c <= ' ' || c == '|'; }, '_');
    problems.push_back({label, [path = file.path()] { return tessera::read_sparse<double>(path); }});
  }
  std::ranges::sort(problems, {}, &Problem::name);

  problems.push_back({"stencil_28x1", [] {
                        return tessera::stencil_matrix<double>(std::array<Index, 3>{28, 28, 28}, 1);
                      }});
  const double entries = 10.2 * std::max(cache_bytes, 16e6) / 12;
  for (const Index unknowns : {1, 3}) {
    const auto side =
        static_cast<Index>(std::cbrt(entries / static_cast<double>(27 * unknowns * unknowns)) + 2);
    problems.push_back({"stencil_" + std::to_string(side) + "x" + std::to_string(unknowns),
                        [=] {
                          return tessera::stencil_matrix<double>(std::array{side, side, side}, unknowns);
                        },
                        true});
  }
  const Index order = tessera::round_up(static_cast<Index>(entries / 48), 4);
  problems.push_back({"band_4x4",
                      [=] {
                        return tessera::blocked_band<double>({order, order, 4, 4, 12});
                      },
                      true});
  problems.push_back({"scattered", [=] { return scattered(2 * order); }, true});
  return problems;
}

/// The matrix by rows and, if it is symmetric, its lower triangle too.
inline std::vector<CompressedRows> by_rows(const Matrix& A) {
  const Matrix transposed = tessera::adjoint(A.view());
  const tessera::SparseView<double> rows = transposed;
  const bool symmetric = std::ranges::equal(rows.column_starts, A.view().column_starts) &&
                         std::ranges::equal(rows.row_indices, A.view().row_indices) &&
                         std::ranges::equal(rows.values, A.values());
  std::vector<CompressedRows> forms;
  for (const bool one_triangle : {false, true}) {
    if (one_triangle && !symmetric) break;
    CompressedRows& form = forms.emplace_back(
        CompressedRows{static_cast<int>(A.rows()), static_cast<int>(A.cols()), one_triangle, {0}, {}, {}});
    for (Index i = 0; i < A.rows(); ++i) {
      for (Index k = rows.column_starts[i]; k < rows.column_starts[i + 1]; ++k) {
        if (one_triangle && rows.row_indices[k] > i) break;
        form.columns.push_back(rows.row_indices[k]);
        form.values.push_back(rows.values[k]);
      }
      form.starts.push_back(static_cast<int>(form.values.size()));
    }
  }
  return forms;
}

}  // namespace bench
