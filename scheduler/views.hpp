#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <functional>

#include <tessera/dense.hpp>

namespace tessera::sparse {

/// Throws InputError unless it is a view, and, if it is to be written, each entry has its own address.
template <class T>
void check_operand(StridedView<T> view) {
  if (detail::checked_size(view.rows(), view.cols(), sizeof(T)) == 0) return;
  if (view.data() == nullptr) throw InputError("a vector or matrix with entries has no data");
  if constexpr (!std::is_const_v<T>) {
    const Index down = std::abs(view.row_step());
    const Index across = std::abs(view.col_step());
    const bool repeats = (view.rows() > 1 && down == 0) || (view.cols() > 1 && across == 0);
    if (repeats ||
        (view.rows() > 1 && view.cols() > 1 && across / view.rows() < down && down / view.cols() < across)) {
      throw InputError(fmt::format("steps of {} and {} make the rows or columns of a {} x {} result overlap",
                                   view.row_step(), view.col_step(), view.rows(), view.cols()));
    }
  }
}

/// Whether the ranges of their addresses meet.
template <class T>
bool may_overlap(StridedView<const T> a, StridedView<const T> b) {
  if (a.rows() == 0 || a.cols() == 0 || b.rows() == 0 || b.cols() == 0) return false;
  const auto corner = [](StridedView<const T> view, bool last) {
    return &view((view.row_step() > 0) == last ? view.rows() - 1 : 0,
                 (view.col_step() > 0) == last ? view.cols() - 1 : 0);
  };
  return std::less_equal()(corner(a, false), corner(b, true)) &&
         std::less_equal()(corner(b, false), corner(a, true));
}

}  // namespace tessera::sparse
