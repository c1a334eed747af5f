#pragma once

// The kernels of the BLAS codelets that call no library. CPU and CUDA bodies run the same source.

#include "blas/options.hpp"
#include "blas/rotations.hpp"
#include "cuda/entries.hpp"

namespace tessera::blas {

using cuda::Coefficient;
using cuda::Entries;
using cuda::Pieces;

template <class N>
struct ScaleKernel {
  using Element = N;
  Scaling scaling;
  Coefficient<N> factor;
  Entries<N> x;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Pieces pieces{x.rows};
    const Index j = pieces.column(block);
    const N by = factor.get();
    if (by == cuda::from_real<N>(RealOf<N>{1})) return;
    const bool clears = scaling.zero_clears && by == N{};
    const auto update = [&](Index i) { x(i, j) = clears ? N{} : x(i, j) * by; };
    if (-j >= scaling.first_diagonal && x.rows - 1 - j <= scaling.last_diagonal)
      return pieces.for_each_row(block, update);
    pieces.for_each_row(block, [&](Index i) {
      if (i - j >= scaling.first_diagonal && i - j <= scaling.last_diagonal) update(i);
    });
  }
};

/// target ← factor source on some diagonals, but only if alpha is 0. A factor of 0 leaves the source unread.
template <class N>
struct IfZeroKernel {
  using Element = N;
  Coefficient<N> alpha;
  Scaling scaling;
  Coefficient<N> factor;
  Entries<const N> source;
  Entries<N> target;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    if (!(alpha.get() == N{})) return;
    const Pieces pieces{target.rows};
    const Index j = pieces.column(block);
    const N by = factor.get();
    const bool copies = by == cuda::from_real<N>(RealOf<N>{1});
    pieces.for_each_row(block, [&](Index i) {
      if (i - j < scaling.first_diagonal || i - j > scaling.last_diagonal) return;
      target(i, j) = by == N{} ? N{} : copies ? source(i, j) : source(i, j) * by;
    });
  }
};

template <class N>
struct AxpyKernel {
  using Element = N;
  Coefficient<N> alpha;
  Entries<const N> x;
  Entries<N> y;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const N by = alpha.get();
    if (by == N{}) return;
    const Pieces pieces{y.rows};
    const Index j = pieces.column(block);
    pieces.for_each_row(block, [&](Index i) { y(i, j) = y(i, j) + by * x(i, j); });
  }
};

/// A block takes `height` rows, eight columns at a time, so a transposing copy uses whole cache lines.
template <class N>
struct CopyKernel {
  using Element = N;
  using R = RealOf<N>;
  static constexpr int width = 8;
  Copying copying;
  Entries<const N> source;
  /// One for each column of the source, if there are any.
  Entries<const R> scales;
  /// Its columns past those of the source become zeros.
  Entries<N> target;

  TESSERA_SHARED Index height() const { return source.row_step == 1 ? 256 : 32; }

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const Index top = block.index() * height();
    const Index bottom = cuda::smaller(target.rows, top + height());
    for (Index left = 0; left < target.cols; left += width) {
      R factors[width];
      for (int c = 0; c < width; ++c) {
        const R scale = scales.data != nullptr && left + c < source.cols ? scales(left + c) : 1;
        factors[c] = copying.divided ? 1 / scale : scale;
      }
      const auto entry = [&](Index i, int c) {
        return (copying.conjugated ? cuda::adjoint_of(source(i, left + c)) : source(i, left + c)) *
               factors[c];
      };
      const auto copy_whole_rows = [&](Index step) {
        for (Index i = top + block.thread(); i < bottom; i += Block::threads) {
          N row[width];
          for (int c = 0; c < width; ++c) row[c] = entry(i, c);
          for (int c = 0; c < width; ++c) (&target(i, left))[c * step] = row[c];
        }
      };
      if (left + width <= source.cols && bottom - 1 - left <= copying.last_diagonal) {
        // With a constant step the addresses fit in registers.
        target.col_step == 1 ? copy_whole_rows(1) : copy_whole_rows(target.col_step);
        continue;
      }
      for (Index i = top + block.thread(); i < bottom; i += Block::threads) {
        for (int c = 0; c < width && left + c < target.cols; ++c)
          target(i, left + c) =
              left + c < source.cols && i - left - c <= copying.last_diagonal ? entry(i, c) : N{};
      }
    }
  }
};

/// One thread's work on single numbers.
template <class N>
struct FoldKernel {
  using Element = N;
  enum class Fold { set, add, add_norm } step;
  Coefficient<N> term;
  N* total;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    if (block.thread() != 0) return;
    const N value = term.get();
    if (step == Fold::add_norm) {
      // Unlike hypot, this keeps a NaN beside an infinity.
      const RealOf<N> a = cuda::real_part(*total), b = cuda::real_part(value);
      *total = cuda::from_real<N>(std::isnan(a + b) ? a + b : std::hypot(a, b));
    } else {
      *total = step == Fold::set ? value : *total + value;
    }
  }
};

template <class N>
struct RotgKernel {
  using Element = N;
  N* a;
  N* b;
  RealOf<N>* c;
  N* s;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    if (block.thread() == 0) make_rotation(*a, *b, *c, *s);
  }
};

template <class N>
struct RotKernel {
  using Element = N;
  Coefficient<RealOf<N>> cosine;
  Coefficient<N> sine;
  Entries<N> x;
  Entries<N> y;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const RealOf<N> c = cosine.get();
    const N s = sine.get();
    Pieces{x.rows}.for_each_row(block, [&](Index i) {
      const N u = x(i), v = y(i);
      x(i) = u * c + s * v;
      y(i) = v * c - cuda::adjoint_of(s) * u;
    });
  }
};

template <class R>
struct RotmgKernel {
  using Element = R;
  R* d1;
  R* d2;
  R* x1;
  Coefficient<R> y1;
  Entries<R> parameters;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    if (block.thread() != 0) return;
    const ModifiedRotation<R> h = make_modified_rotation(*d1, *d2, *x1, y1.get());
    const R values[] = {h.flag, h.h11, h.h21, h.h12, h.h22};
    for (int k = 0; k < 5; ++k) parameters(k) = values[k];
  }
};

template <class R>
struct RotmKernel {
  using Element = R;
  Entries<const R> parameters;
  Entries<R> x;
  Entries<R> y;

  template <class Block>
  TESSERA_DEVICE void operator()(Block& block) const {
    const R flag = parameters(0);
    if (flag == -2) return;
    const R h11 = flag == 0 ? 1 : parameters(1), h21 = flag > 0 ? -1 : parameters(2);
    const R h12 = flag > 0 ? 1 : parameters(3), h22 = flag == 0 ? 1 : parameters(4);
    Pieces{x.rows}.for_each_row(block, [&](Index i) {
      const R u = x(i), v = y(i);
      x(i) = h11 * u + h12 * v;
      y(i) = h21 * u + h22 * v;
    });
  }
};

}  // namespace tessera::blas
