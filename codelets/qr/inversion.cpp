// Takahashi's recurrence. Z = (Rᴴ R)⁻¹ has R Z = R⁻ᴴ, which is lower triangular, so a row of Z follows by
// back substitution from the rows after it, and needs only their entries in its own front.

#include "codelets/qr/bodies.hpp"
#include "codelets/qr/front_triangle.hpp"

namespace tessera::qr {
namespace {

/// Fills the rows and columns [first, end) of Z, which are zeros, from those after them.
template <class T>
void invert_panel(const FrontTriangle<T>& R, Index first, Index end, Index cols, Rows<T> Z) {
  constexpr Index most = FrontTriangle<T>::rows_at_once;
  R.substitute(first, end, {Z.data + end, Z.stride}, cols - end);
  for (Index i = end; i < cols; ++i) {
    for (Index j = first; j < end; ++j) Z[i][j] = conjugate(Z[j][i]);
  }

  std::array<T, most * most> sums;
  const Rows<T> W{sums.data(), round_up(end - first, 64 / sizeof(T))};
  std::fill(W[0], W[end - first], T(0));
  R.subtract(first, end, end, cols, {Z.data + first, Z.stride}, W, end - first);
  for (Index j = end - 1; j >= first; --j) {
    if (!R.is_live(j)) continue;
    const T inverse = T(1) / *R.row(j, j);
    const auto entry = [&](Index column) {
      T sum = W[j - first][column - first];
      for (Index i = j + 1; i < end; ++i) sum -= *R.row(j, i) * conjugate(Z[column][i]);
      return sum * inverse;
    };
    for (Index column = j + 1; column < end; ++column) Z[column][j] = conjugate(Z[j][column] = entry(column));
    Z[j][j] = std::norm(inverse) + std::real(entry(j));
  }
}

template <class T>
void invert_front(const InverseState<T>& state, Index32 index) {
  const Fronts& fronts = *state.factors->fronts;
  const Front& front = fronts.fronts[index];
  const Index stride = inverse_stride<T>(front);
  const std::shared_ptr<T[]> values(new T[front.cols * stride]);
  const Rows<T> Z{values.get(), stride};
  std::fill(Z[0], Z[front.pivots], T(0));
  if (const std::shared_ptr<T[]> inherited = std::move(state.inherited[index])) {
    const Rows<T> above{inherited.get(), inverse_stride<T>(fronts.fronts[front.parent])};
    const std::span<const Index32> map = fronts.columns_in_parent(front);
    for (Index i = 0; i < front.border(); ++i) {
      T* const row = Z[front.pivots + i];
      std::fill_n(row, front.pivots, T(0));
      std::ranges::transform(map, row + front.pivots,
                             [source = above[map[i]]](Index j) { return source[j]; });
      std::fill(row + front.cols, row + stride, T(0));
    }
  }

  const FrontTriangle<T> R(*state.factors, front);
  for (Index end = front.pivots; end > 0; end -= R.rows_at_once)
    invert_panel(R, std::max<Index>(0, end - R.rows_at_once), end, front.cols, Z);

  for (Index k = state.first_wanted[index]; k < state.first_wanted[index + 1]; ++k)
    state.results[state.wanted[k].place] = Z[state.wanted[k].row][state.wanted[k].column];
  for (const Index32 child : fronts.children_of(front)) {
    if (state.is_needed[child]) state.inherited[child] = values;
  }
}

}  // namespace

template <class T>
void PassBody<T>::invert(In<Object<InverseState<T>>> state, Index32 first, Index32 end,
                         List<In<Token>> /*before*/, Out<Token> /*done*/) {
  for (Index32 f = end - 1; f >= first; --f) {
    if (state->is_needed[f]) invert_front(*state, f);
  }
}

#define TESSERA_INSTANTIATE(T)                                                                      \
  template void PassBody<T>::invert(In<Object<InverseState<T>>>, Index32, Index32, List<In<Token>>, \
                                    Out<Token>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
