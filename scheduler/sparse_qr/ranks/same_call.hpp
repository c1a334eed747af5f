#pragma once

// The check that all ranks ask sparse QR for the same thing.

#include <tuple>

#include <tessera/constraints.hpp>
#include <tessera/sparse_qr.hpp>

namespace tessera::qr {

/// A hash of an operand. It is zero for a matrix with no rows or no columns, which stands for the first
/// rank's.
class Digest {
 public:
  std::size_t value = 0;

  template <class T>
  void add(const T& item) {
    if constexpr (std::ranges::range<T>) {
      add(std::ranges::size(item));
      if constexpr (std::is_trivially_copyable_v<std::ranges::range_value_t<T>>) {
        add_bytes(std::as_bytes(std::span(item)));
      } else {
        for (const auto& each : item) add(each);
      }
    } else {
      static_assert(std::is_scalar_v<T>);
      add_bytes(std::as_bytes(std::span(&item, 1)));
    }
  }
  template <class T>
  void add(const std::optional<T>& item) {
    add_all(item.has_value(), item.value_or(T{}));
  }
  template <class T>
  void add(const MatrixView<const T>& B) {
    for (Index j = 0; j < B.cols() && B.rows() > 0; ++j) add(B.column(j));
  }
  template <class T>
  void add(const SparseView<T>& A) {
    if (A.rows > 0 && A.cols > 0) add_all(A.rows, A.column_starts, A.row_indices, A.values);
  }
  template <class T>
  void add(const StridedView<const T>& B) {
    for (Index j = 0; j < B.cols(); ++j) {
      for (Index i = 0; i < B.rows(); ++i) add_bytes(std::as_bytes(std::span(&B(i, j), 1)));
    }
  }
  template <class T>
  void add(const Constraints<T>& constraints) {
    add_all(constraints.C, constraints.D, constraints.bounds.lower, constraints.bounds.upper,
            constraints.start);
  }
  template <class... Items>
  void add(const std::tuple<Items...>& items) {
    std::apply([&](const auto&... each) { add_all(each...); }, items);
  }
  void add(const std::pair<Index, Index>& entry) { add_all(entry.first, entry.second); }
  void add(const Objective& objective);
  void add(const QrOptions& options);

 private:
  void add_all(const auto&... items) { (add(items), ...); }
  void add_bytes(std::span<const std::byte> bytes);
};

/// Of the call's name, and of up to three operands.
using Digests = std::array<std::size_t, 4>;
void check_same_digests(Runtime& runtime, const Digests& digests);

template <class T>
bool is_empty(SparseView<T> A) {
  return A.rows == 0 || A.cols == 0;
}

/// Throws InputError on every rank if one makes another call than the first, or gives other operands. It
/// would take the answer to another problem for its own. A rank that gave no matrix has no problem of its
/// own.
template <class... Operands>
void check_same_call(Runtime& runtime, std::string_view name, const std::tuple<Operands...>& operands,
                     bool gave_no_matrix) {
  if (runtime.ranks() == 1) return;
  const auto digest_of = [](const auto& operand) {
    Digest digest;
    digest.add(operand);
    return digest.value;
  };
  const bool is_exempt = gave_no_matrix && runtime.rank() > 0;
  std::apply(
      [&](const auto&... each) {
        check_same_digests(runtime, {digest_of(name), (is_exempt ? 0 : digest_of(each))...});
      },
      operands);
}

}  // namespace tessera::qr
