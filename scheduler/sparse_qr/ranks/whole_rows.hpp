#pragma once

#include <tessera/qr_options.hpp>
#include <tessera/runtime.hpp>
#include <tessera/sparse.hpp>

namespace tessera::qr {

/// Brings operands that the ranks give by rows to the first, which analyses the matrix and refines solutions.
/// It keeps what the results point to.
template <class T>
class WholeRows {
 public:
  WholeRows() = default;
  WholeRows(Runtime& runtime, const std::optional<Partition>& shares) : runtime_(&runtime), shares_(shares) {}

  bool is_by_rows() const { return shares_.has_value(); }

  // Without shares, these return their argument. With them every rank calls them, and the others get
  // something empty. If one rank's part is bad, all throw InputError.

  SparseView<T> gather(SparseView<T> A);
  StridedView<const T> gather(StridedView<const T> B);
  MatrixView<const T> gather(MatrixView<const T> B);
  const Objective& gather(const Objective& objective);
  const QrOptions& gather(const QrOptions& options);

 private:
  Runtime* runtime_ = nullptr;
  std::optional<Partition> shares_;
  SparseMatrix<T> matrix_;
  DenseMatrix<T> right_hand_sides_;
  QrOptions options_;
};

}  // namespace tessera::qr
