#pragma once

#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <tessera/dense.hpp>
#include <tessera/qr_options.hpp>
#include <tessera/runtime.hpp>
#include <tessera/sparse.hpp>

// Everything here throws InputError for a size mismatch, a NaN, an infinity or a bad option, and
// MemoryError before it starts on a factorization that cannot fit. Calls return when their work is done.
// Several ranks share the factors, and all get the results. They give the same matrices, values and
// options; or all but the first give empty matrices; or each gives its rows, by QrOptions::shares.

namespace tessera {

/// Solves min |AX - B| for a matrix of any shape and rank. It needs less memory than SparseQR, because
/// it applies Qᴴ to B on the way and does not keep Q.
template <Scalar T>
TESSERA_EXPORT LeastSquares<DenseMatrix<T>> least_squares(Runtime& runtime, SparseView<T> A,
                                                          std::type_identity_t<MatrixView<const T>> B,
                                                          const QrOptions& options = {});

template <Scalar T>
LeastSquares<std::vector<T>> least_squares(Runtime& runtime, SparseView<T> A,
                                           std::type_identity_t<std::span<const T>> b,
                                           const QrOptions& options = {}) {
  const auto solved =
      least_squares(runtime, A, MatrixView<const T>(b.data(), static_cast<Index>(b.size()), 1), options);
  return {{solved.x.values().begin(), solved.x.values().end()}, solved.summary};
}

template <Scalar T, class RightHandSide>
auto least_squares(Runtime& runtime, const SparseMatrix<T>& A, const RightHandSide& b,
                   const QrOptions& options = {}) {
  return least_squares(runtime, A.view(), b, options);
}

/// Does only the analysis of least_squares, for that many right-hand sides. The summary has the predicted
/// times and memory, even if that is more than there is, and nothing that needs the factors.
template <Scalar T>
TESSERA_EXPORT QrSummary plan_least_squares(Runtime& runtime, SparseView<T> A, Index right_hand_sides = 1,
                                            const QrOptions& options = {});

/// With an objective. The residual has the weights, and the backward error is that of the whole of it.
template <Scalar T>
TESSERA_EXPORT Accuracy measure_accuracy(SparseView<T> A, MatrixView<const T> X, MatrixView<const T> B,
                                         const Objective& objective);

/// Throws MemoryError if no matrix of this size can be factorized, however few its entries.
TESSERA_EXPORT void require_memory_for_qr(const Runtime& runtime, Index rows, Index cols);

/// Every rank calls it, and the first runs the job under OnThisRank. The others take their part in any sparse
/// QR that the job does on that thread, so a program for one process needs no other change. Its factors
/// cannot be used after it. If it throws, all ranks do.
TESSERA_EXPORT void on_first_rank(Runtime& runtime, const std::function<void()>& job);

namespace detail {
template <class T>
struct QrState;
}  // namespace detail

/// The factors of a sparse matrix, kept for many solves and for refactorizing. It copies what it needs
/// of the matrix. The runtime must be alive for every call but the destructor. Threads may share one. Their
/// solves run side by side, and any other call waits until it is alone.
template <Scalar T>
class TESSERA_EXPORT SparseQR {
 public:
  SparseQR(Runtime& runtime, SparseView<T> A, const QrOptions& options = {})
      : SparseQR(runtime, A, std::nullopt, options) {}
  SparseQR(Runtime& runtime, const SparseMatrix<T>& A, const QrOptions& options = {})
      : SparseQR(runtime, A.view(), options) {}
  /// Under the constraints C X = D, whose rows may be redundant. The rank and the null space are those of A
  /// over C, and covariances and leverages are those of the constrained solution. There are no Q and R to be
  /// had.
  template <std::convertible_to<SparseView<T>> Matrix>
  SparseQR(Runtime& runtime, SparseView<T> A, const Matrix& C, const QrOptions& options = {})
      : SparseQR(runtime, A, std::optional<SparseView<T>>(C), options) {}
  template <std::convertible_to<SparseView<T>> Matrix>
  SparseQR(Runtime& runtime, const SparseMatrix<T>& A, const Matrix& C, const QrOptions& options = {})
      : SparseQR(runtime, A.view(), C, options) {}
  SparseQR(SparseQR&& other) noexcept;
  SparseQR& operator=(SparseQR&& other) noexcept;
  ~SparseQR();

  /// The solution of min |AX - B| that the options asked for.
  DenseMatrix<T> solve(MatrixView<const T> B);
  std::vector<T> solve(std::span<const T> b);
  /// The same with C X = D, where the others take D to be zero. It has a column for each of B, or one for
  /// all. Throws InputError, naming a row, if the constraints are inconsistent.
  DenseMatrix<T> solve(MatrixView<const T> B, MatrixView<const T> D);
  std::vector<T> solve(std::span<const T> b, std::span<const T> d);
  /// Of the constraints at the solution X for B, as in ConstrainedLeastSquares.
  DenseMatrix<T> multipliers(MatrixView<const T> X, MatrixView<const T> B);
  std::vector<T> multipliers(std::span<const T> x, std::span<const T> b);

  /// Factorizes new values, given in the order of the first matrix's, and takes over what `change` sets. The
  /// rank is decided afresh, and the analysis is kept unless a singleton's pivot has become too small. Bad
  /// input leaves the old factors.
  void refactorize(std::span<const T> values, const Objective& change = {});
  /// The same for a matrix whose pattern is the first one's or a part of it.
  void refactorize(SparseView<T> A, const Objective& change = {});
  /// The same for the values that it has.
  void reweight(const Objective& change);
  /// Replaces QrOptions::stop, so that it can be used again after a cancellation.
  void set_stop(std::stop_token stop);

  Index rank() const { return summary().rank; }
  /// Later calls change it. A thread that shares the factors should take a copy instead.
  const QrSummary& summary() const;
  QrSummary copy_of_summary() const;

  // These are about A with its weights and without the damping, but see QrOptions::damped_covariance. If that
  // is not what was factorized, the first of them factorizes it too.

  /// Ascending. The other columns are a basis of the range.
  std::vector<Index> dependent_columns();
  /// A basis, with a vector for each dependent column: 1 there, and 0 at the other dependent ones.
  SparseMatrix<T> null_space();
  /// For each unknown, whether it is the same in all solutions.
  std::vector<bool> estimable();
  Condition condition();

  /// Entries (row, column) of (Aᴴ A)⁻¹. They are NaN for an unknown that is not estimable. With the basic
  /// solution, or for dependent columns among the last ones, it is the inverse on the other columns, with
  /// zeros for those. Entries are cheapest where the two columns share a row.
  std::vector<T> covariance(std::span<const std::pair<Index, Index>> entries);
  /// The square block of it for each list of columns.
  std::vector<DenseMatrix<T>> covariance_blocks(std::span<const std::vector<Index>> blocks);
  /// The diagonal blocks of that size, from the first column on. The last may be smaller.
  std::vector<DenseMatrix<T>> covariance_blocks(Index size);
  /// Of each entry of the fit X to B: the root of RSS / (m - rank) times the diagonal of that inverse, where
  /// m counts the rows that have weight. It is NaN where that is, for a dependent column, and if m is the
  /// rank.
  DenseMatrix<Real<T>> standard_errors(MatrixView<const T> X, MatrixView<const T> B);
  std::vector<Real<T>> standard_errors(std::span<const T> x, std::span<const T> b);
  /// For each row a, its entry a (Aᴴ A)⁺ aᴴ of the hat matrix, from 0 to 1.
  std::vector<Real<T>> leverages();
  /// (Aᴴ A)⁺ C. With the basic solution it is the inverse on the independent columns.
  DenseMatrix<T> solve_normal_equations(MatrixView<const T> C);
  /// The Y of least norm that minimises |Aᴴ Y - C|. With the basic solution, the rows of C at the dependent
  /// columns are ignored.
  DenseMatrix<T> solve_adjoint(MatrixView<const T> C);

  // A P = Q R, where A has its weights and, under it, the rows of the damping. Q has `rank` columns, and R
  // = [R₁ R₂] is upper trapezoidal. If A was transposed or split, the first of these factorizes it as it is.

  SparseMatrix<T> r();
  /// The column of A that each column of R stands for. The dependent ones come last.
  std::vector<Index> column_order();
  SparseMatrix<T> permutation();
  /// op(Q) X. It needs QrOptions::keep_q.
  DenseMatrix<T> multiply_q(Operation op, MatrixView<const T> X);
  /// op(R₁)⁻¹ X
  DenseMatrix<T> solve_r(Operation op, MatrixView<const T> X);

 private:
  using State = detail::QrState<T>;
  struct Ranks;
  SparseQR(Runtime& runtime, SparseView<T> A, std::optional<SparseView<T>> C, const QrOptions& options);
  /// Runs a method's body in a scope of its own, on the first rank, once all ranks agree on its operands.
  auto call(std::string_view name, const auto& operands, const auto& body, bool is_solve = false);
  void run(const std::function<void()>& body, bool is_solve);

  /// Null on all but the first rank.
  std::unique_ptr<State> state_;
  /// Null with one rank.
  std::unique_ptr<Ranks> ranks_;
};

}  // namespace tessera
