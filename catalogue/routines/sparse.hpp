#pragma once

#include <tessera/trial.hpp>

namespace tessera::catalogue {

inline std::vector<Option> sparse_options(std::vector<std::string> names, std::vector<std::string> matrices) {
  std::vector<std::string> formats = {"auto"};
  for (const bool one_triangle : {false, true}) {
    for (const SparseFormat& format : sparse_formats(false, one_triangle)) formats.push_back(name_of(format));
  }
  names.insert(names.begin(), {"matrix", "n"});
  return options(names, {{"matrix", Option::Kind::mode, matrices.front(), matrices,
                          "A Hermitian stencil, a band of blocks, differences on a grid or a cube, or "
                          "scattered entries, with about n columns"},
                         {"mode", Option::Kind::mode, "view", {"view", "tiled"}, {}},
                         {"n", Option::Kind::size, "100000", {"1", "9", "26", "50", "101", "150"}, {}},
                         {"k", Option::Kind::size, "1", {"1", "1", "3", "9"}, {}},
                         {"block", Option::Kind::choice, "auto", formats, "The sparse format"},
                         {"batches",
                          Option::Kind::choice,
                          "auto",
                          {"auto", "yes", "no", "panels"},
                          "Whether small fronts are factorized many to a launch, as suits a GPU; or each in "
                          "panels, as a large one is there"}});
}

using Entries = std::vector<Triplet<std::complex<double>>>;

/// Three rows for each column, with a diagonal of full rank and two entries each at random.
template <class T>
SparseMatrix<T> scattered_matrix(Index n, Index seed) {
  const DenseMatrix<T> values = random_dense<T>(3 * n, 2, seed);
  const DenseMatrix<double> places = random_dense<double>(3 * n, 2, seed + 1);
  std::vector<Triplet<T>> entries;
  for (Index i = 0; i < 3 * n; ++i) {
    entries.push_back({i, i % n, T(4)});
    for (Index k = 0; k < 2; ++k)
      entries.push_back({i, static_cast<Index>((places(i, k) + 1) / 2 * n) % n, values(i, k)});
  }
  return {3 * n, n, entries};
}

/// Equal runs of rows, one for each rank while they last.
inline Partition equal_shares(const Trial& trial, Index rows) {
  return Partition(rows, divide_up(rows, trial.runtime().ranks()));
}

/// A matrix, and its entries as the references take them. With `in_shares`, only those in this rank's rows.
template <class T>
SparseMatrix<T> sparse_matrix(const Trial& trial, Entries& entries, bool in_shares = false) {
  const Index n = std::max<Index>(1, trial.size("n")), seed = trial.size("seed");
  const std::string kind = trial.text("matrix");
  const auto side =
      std::max<Index>(1, std::lround(kind == "cube" ? std::cbrt(n) : std::sqrt(kind == "grid" ? n : n / 2)));
  const std::vector<Index> sides(kind == "cube" ? 3 : 2, side);
  const std::size_t limit = trial.runtime().machine().memory_limit / 8;
  Trial::require(kind != "scattered" || 400.0 * n < limit, "there is not the memory for that matrix");
  const Index band_rows = n + seed % 2 * (n / 3), rank = trial.runtime().rank();
  const Partition shares = equal_shares(trial, kind == "band" ? band_rows : 2 * side * side);
  const RowRange kept = in_shares ? RowRange{shares.start(rank), shares.start(rank + 1)} : RowRange();
  SparseMatrix<T> A = kind == "stencil"     ? stencil_matrix<T>(sides, 2, seed, limit, kept)
                      : kind == "band"      ? blocked_band<T>({band_rows, n, 3, 2, 4}, seed, limit, kept)
                      : kind == "scattered" ? scattered_matrix<T>(n, seed)
                                            : grid_problem<T>(sides, seed, limit);
  for (Index j = 0; j < A.cols(); ++j) {
    for (Index k = 0; k < std::ssize(A.view().column(j)); ++k)
      entries.push_back({A.view().column(j)[k], j, A.view().column_values(j)[k]});
  }
  return A;
}

/// op(A) X. Only the run of rows that the entries reach is stored.
inline Trial::Entry product(const Entries& A, Operation op, Index vectors, const Trial::Entry& X) {
  const auto output = [op](const auto& entry) { return op == Operation::none ? entry.row : entry.col; };
  const Index first = A.empty() ? 0 : output(std::ranges::min(A, {}, output));
  const Index rows = A.empty() ? 0 : output(std::ranges::max(A, {}, output)) + 1 - first;
  std::vector<Exact> Y(rows * vectors);
  for (Index v = 0; v < vectors; ++v) {
    for (const auto& entry : A) {
      Exact& y = Y[output(entry) - first + v * rows];
      y = y + Exact(op == Operation::adjoint ? std::conj(entry.value) : entry.value) *
                  X(op == Operation::none ? entry.col : entry.row, v);
    }
  }
  return [=, run = std::move(Y)](Index i, Index j) {
    return i >= first && i < first + rows ? run[i - first + j * rows] : Exact();
  };
}

/// At most this many entries are in a row or a column of any of the matrices.
inline constexpr Index longest_row = 32;

inline std::optional<SparseFormat> sparse_format(const Trial& trial) {
  if (trial.text("block") == "auto") return std::nullopt;
  const SparseFormat format = parse_sparse_format(trial.text("block"));
  Trial::require(!trial.type().complex || format.block_rows == format.block_cols,
                 "complex blocks are square");
  Trial::require(!format.one_triangle || trial.text("matrix") == "stencil",
                 "one triangle needs a symmetric matrix");
  return format;
}

inline ProductOptions product_options(const Trial& trial, Index rows) {
  ProductOptions how{.right_hand_sides = std::max<Index>(1, trial.size("k")),
                     .operation = trial.operation(),
                     .format = sparse_format(trial),
                     .shares = equal_shares(trial, rows)};
  if (trial.tile()) how.bands = divide_up(rows, *trial.tile());
  return how;
}

/// Times the product, or else the conversion that comes before it.
inline void run_spmv(Trial& trial, bool converts) {
  trial.with_type([&]<class T>(T /*zero*/) {
    Entries entries;
    const SparseMatrix<T> matrix = sparse_matrix<T>(trial, entries, true);
    Runtime& runtime = trial.runtime();
    double all_entries = 0;
    for (const Index theirs : runtime.gather(matrix.entries())) all_entries += static_cast<double>(theirs);
    const Operation op = trial.operation();
    const ProductOptions how = product_options(trial, matrix.rows());
    std::optional<SparseOperator<T>> A;
    const auto convert = [&] { A.emplace(runtime, matrix, how); };
    converts ? trial.run(0, convert, 2 * all_entries * (sizeof(T) + sizeof(Index32))) : convert();

    const Index k = converts ? 1 : trial.size("k"), m = op == Operation::none ? A->rows() : A->cols();
    // With a tile size, vectors are cut with no regard to the matrix.
    const auto cut = [&](bool as_rows) {
      return runtime.ranks() == 1 || trial.tile()
                 ? std::nullopt
                 : std::optional(as_rows ? A->partition() : A->col_partition());
    };
    const Operand& X = trial.operand(
        {.name = "X", .rows = A->rows() + A->cols() - m, .cols = k, .partition = cut(op != Operation::none)});
    const Coefficient alpha = converts ? Coefficient{1} : trial.coefficient("alpha"),
                      beta = trial.coefficient("beta");
    const Operand& Y = trial.operand({.name = "Y",
                                      .rows = m,
                                      .cols = k,
                                      .output = true,
                                      .unread = beta.is_zero(),
                                      .partition = cut(op == Operation::none)});
    const auto multiply = [&] {
      if (!trial.tiled()) return A->multiply(alpha.host<T>(), X.view<T>(), beta.host<T>(), Y.view<T>(), op);
      auto x = X.owner<T>(), y = Y.owner<T>();
      A->submit_multiply(alpha.host<T>(), x, beta.host<T>(), y, op);
    };
    converts ? multiply() : trial.run(all_entries * k, multiply, A->summary().bytes);

    const Trial::Entry own = product(entries, op, k, std::cref(X));
    trial.expect(Y, longest_row, [&](Index i, Index j) {
      const std::vector<Exact> parts = runtime.gather(own(i, j));
      return alpha * sum(runtime.ranks(), [&](Index rank) { return parts[rank]; }) +
             scaled(beta, [&] { return Y(i, j); });
    });
  });
}

inline Routine spmv() {
  return {"spmv", "Y = alpha op(A) X + beta Y, where A is sparse and X has k columns",
          sparse_options({"mode", "k", "trans-a", "alpha", "beta", "pad", "block"}, {"stencil", "band"}),
          [](Trial& trial) { run_spmv(trial, false); }};
}

inline Routine spconvert() {
  return {"spconvert", "Plans and converts a sparse matrix for products",
          sparse_options({"block"}, {"stencil", "band"}), [](Trial& trial) { run_spmv(trial, true); }};
}

inline void run_spnorm(Trial& trial) {
  Entries entries;
  std::vector<double> sums;
  trial.with_type([&]<class T>(T /*zero*/) {
    const SparseMatrix<T> matrix = sparse_matrix<T>(trial, entries);
    const SparseOperator<T> A(trial.runtime(), matrix, product_options(trial, matrix.rows()));
    std::vector<Real<T>> found;
    trial.run(
        0.5 * matrix.entries(), [&] { found = A.absolute_row_sums(); }, A.summary().bytes);
    sums.assign(found.begin(), found.end());
  });

  std::vector<Exact> wanted(sums.size());
  for (const auto& [row, col, value] : entries) wanted[row] = wanted[row] + std::abs(value);
  trial.expect(
      "the sums", std::ssize(sums), 1, longest_row, [&](Index i, Index /*column*/) { return Exact(sums[i]); },
      [&](Index i, Index /*column*/) { return wanted[i]; });
}

inline Routine spnorm() {
  return {"spnorm", "The absolute row sums of a sparse matrix",
          sparse_options({"block"}, {"stencil", "band"}), run_spnorm};
}

inline void run_sptrsv(Trial& trial) {
  const std::optional<SparseFormat> format = sparse_format(trial);
  Trial::require(!format || (format->layout == Layout::blocks && !format->one_triangle),
                 "a triangle is stored in whole blocks");
  const Operation op = trial.operation();
  const Index k = trial.size("k");
  Entries entries;
  const Operand* X = nullptr;
  trial.with_type([&]<class T>(T /*zero*/) {
    const SparseMatrix<T> matrix = sparse_matrix<T>(trial, entries);
    const SparseTriangle<T> A(trial.runtime(), matrix, trial.triangle(), Diagonal::stored, format);
    X = &trial.operand({.name = "X", .rows = matrix.rows(), .cols = k, .output = true});
    auto x = X->owner<T>();
    trial.run(
        0.5 * matrix.entries() * k,
        [&] { trial.tiled() ? A.submit_solve(x, op) : A.solve(X->view<T>(), op); },
        0.5 * matrix.entries() * sizeof(T));
  });

  const bool lower = trial.triangle() == Triangle::lower;
  std::erase_if(entries,
                [&](const auto& entry) { return lower ? entry.row < entry.col : entry.row > entry.col; });
  trial.expect("op(A) times the solution", X->rows(), k, longest_row,
               product(entries, op, k, [&](Index i, Index j) { return X->after(i, j); }), std::cref(*X));
}

inline Routine sptrsv() {
  return {"sptrsv", "X = op(A)^-1 X, for a triangle of a sparse matrix",
          sparse_options({"mode", "k", "triangle", "trans-a", "pad", "block"}, {"stencil"}), run_sptrsv};
}

/// A batch comes to the host only if it has a dependent column. This is the rank with the last one twice.
template <class T>
Index rank_with_a_copy(Runtime& runtime, const SparseMatrix<T>& A, QrOptions how) {
  std::vector<Triplet<T>> wider;
  const SparseView<T> view = A.view();
  for (Index j = 0; j <= A.cols(); ++j) {
    const Index source = std::min(j, A.cols() - 1);
    for (Index e = view.column_starts[source]; e < view.column_starts[source + 1]; ++e)
      wider.push_back({view.row_indices[e], j, view.values[e]});
  }
  how.solution = Solution::basic;
  return SparseQR<T>(runtime, SparseMatrix<T>(A.rows(), A.cols() + 1, wider), how).rank();
}

inline void run_spqr(Trial& trial) {
  const Index k = trial.size("k");
  QrOptions how;
  if (trial.text("batches") != "auto") how.batches = trial.text("batches") == "yes";
  if (trial.text("batches") == "panels" || trial.device() == Device::cuda) how.device = Device::cuda;
  if (trial.tile()) how.tile_size = round_up(std::min<Index>(*trial.tile(), 1 << 16), 4);
  Entries entries;
  const Operand* B = nullptr;
  Operand* X = nullptr;
  trial.with_type([&]<class T>(T /*zero*/) {
    const SparseMatrix<T> A = sparse_matrix<T>(trial, entries);
    B = &trial.operand({.name = "B", .rows = A.rows(), .cols = k});
    X = &trial.operand({.name = "X", .rows = A.cols(), .cols = k, .output = true, .unread = true});
    const MatrixView<const T> b(B->view<T>().data(), A.rows(), k);
    // Solving with kept factors is checked, and solving in one call is timed too.
    SparseQR<T> factors(trial.runtime(), A, how);
    const DenseMatrix<T> kept = factors.solve(b);
    trial.run(
        factors.summary().flops / (is_complex<T> ? 8 : 2),
        [&] { X->assign(least_squares(trial.runtime(), A, b, how).x); },
        1.0 * factors.summary().r_entries * sizeof(T));
    const double largest = norm(kept.values());
    trial.expect(*X, A.rows(), [&](Index i, Index j) { return Exact(kept(i, j)).among(largest); });
    if (constexpr Index few = 2000; how.batches != true || A.cols() > few) return;
    const Index rank = rank_with_a_copy(trial.runtime(), A, how);
    trial.expect(
        "the rank", 1, 1, 1,
        [&](Index /*row*/, Index /*column*/) { return Exact(static_cast<double>(rank)); },
        [&](Index /*row*/, Index /*column*/) { return Exact(static_cast<double>(A.cols())); });
  });

  // The residual is orthogonal to the columns of A.
  const Index m = B->rows(), n = X->rows();
  const Trial::Entry fit =
      product(entries, Operation::none, k, [&](Index i, Index j) { return X->after(i, j); });
  const Trial::Entry gradient =
      product(entries, Operation::adjoint, k, [&](Index i, Index j) { return (*B)(i, j) - fit(i, j); });
  long double largest = 0;
  for (Index place = 0; place < n * k; ++place)
    largest = std::max(largest, gradient(place % n, place / n).magnitude);
  trial.expect(
      "A' (B - A X)", n, k, m, [&](Index i, Index j) { return gradient(i, j).among(largest); },
      [](Index /*row*/, Index /*column*/) { return Exact(); });
}

inline Routine spqr() {
  return {"spqr", "Minimises |A X - B|, where A is sparse and B has k columns",
          sparse_options({"k", "batches"}, {"grid", "stencil", "cube", "scattered"}), run_spqr};
}

inline void run_spcov(Trial& trial) {
  QrOptions how;
  if (trial.tile()) how.tile_size = round_up(std::min<Index>(*trial.tile(), 1 << 16), 4);
  Entries entries;
  std::vector<std::pair<Index, Index>> wanted;
  std::vector<Exact> found, solved;
  trial.with_type([&]<class T>(T /*zero*/) {
    const SparseMatrix<T> A = sparse_matrix<T>(trial, entries);
    SparseQR<T> factors(trial.runtime(), A, how);
    for (Index j = 0; j < A.cols(); ++j) wanted.emplace_back(j, j);
    std::vector<T> diagonal;
    trial.run(
        factors.summary().flops / (is_complex<T> ? 8 : 2), [&] { diagonal = factors.covariance(wanted); },
        1.0 * factors.summary().r_entries * sizeof(T));

    // Entry j is the squared norm of row j of the pseudoinverse, which is R⁻¹ Qᴴ.
    const std::vector<Index> order = factors.column_order();
    DenseMatrix<T> rows(A.cols(), std::min<Index>(A.cols(), 16));
    for (Index k = 0; k < rows.cols(); ++k) rows(k * A.cols() / rows.cols(), k) = 1;
    rows = factors.solve_r(Operation::adjoint, rows);
    for (Index k = 0; k < rows.cols(); ++k) {
      found.emplace_back(diagonal[order[k * A.cols() / rows.cols()]]);
      solved.emplace_back(std::pow(norm<T>(rows.view().column(k)), 2));
    }
  });
  trial.expect(
      "the variances", std::ssize(found), 1, std::ssize(entries),
      [&](Index i, Index /*column*/) { return found[i]; },
      [&](Index i, Index /*column*/) { return solved[i]; });
}

inline Routine spcov() {
  return {"spcov", "The diagonal of the inverse of A' A, from the factors of a sparse A",
          sparse_options({}, {"grid", "stencil", "cube", "scattered"}), run_spcov};
}

}  // namespace tessera::catalogue
