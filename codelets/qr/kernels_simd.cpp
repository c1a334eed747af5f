// Compiled once for each instruction set; see codelets/simd/instruction_sets.hpp.

#include <algorithm>

#include "codelets/qr/block_factorization.hpp"
#include "codelets/qr/kernels.hpp"
#include "codelets/simd/instruction_sets.hpp"

#ifdef __SANITIZE_ADDRESS__
#define TESSERA_UNROLL  // Instrumenting the unrolled loops takes minutes.
#else
#define TESSERA_UNROLL _Pragma("GCC unroll 4")
#endif

namespace tessera::qr::TESSERA_INSTRUCTION_SET {
namespace {

template <class T>
constexpr int lanes = TESSERA_VECTOR_BYTES / sizeof(T);
template <class T>
using Wide = Pack<T, lanes<T>>;

/// Columns are swept a strip at a time, so that a strip stays in the first-level cache while every block
/// passes over it. A block's products with one strip fill the registers.
template <class T>
constexpr int strip_vectors = is_complex<T> ? 2 : 3;
template <class T>
constexpr Index strip_width = lanes<T>* strip_vectors<T>;

template <class T>
Rows<T> offset(Rows<T> rows, Index row, Index column) {
  return {rows[row] + column, rows.stride};
}

/// C ← (I - V L Vᴴ) C, or its adjoint, on `vectors` vectors of each row.
template <class T, int vectors, bool stacked>
void apply_block(const T* block, Index height, Rows<T> head, Rows<T> C, Product product) {
  const Rows<const T> L{block, block_size};
  const Rows<const T> V{block + block_size * block_size, block_size};
  Wide<T> W[block_size][vectors];

  // W = Vᴴ C
  TESSERA_UNROLL for (int r = 0; r < block_size; ++r) {
    TESSERA_UNROLL for (int k = 0; k < vectors; ++k) {
      W[r][k] = stacked ? Wide<T>::load(head[r] + k * lanes<T>) : Wide<T>::zero();
    }
  }
  for (Index i = 0; i < height; ++i) {
    Wide<T> row[vectors];
    TESSERA_UNROLL for (int k = 0; k < vectors; ++k) row[k] = Wide<T>::load(C[i] + k * lanes<T>);
    TESSERA_UNROLL for (int r = 0; r < block_size; ++r) {
      TESSERA_UNROLL for (int k = 0; k < vectors; ++k) W[r][k] = W[r][k].plus_conjugate(V[i][r], row[k]);
    }
  }

  // W ← L W, or Lᴴ W
  TESSERA_UNROLL for (int k = 0; k < vectors; ++k) {
    if (product == Product::adjoint_q) {
      TESSERA_UNROLL for (int r = block_size - 1; r >= 0; --r) {
        W[r][k] = L[r][r] * W[r][k];
        TESSERA_UNROLL for (int s = 0; s < r; ++s) W[r][k] = W[r][k].plus(L[r][s], W[s][k]);
      }
    } else {
      TESSERA_UNROLL for (int r = 0; r < block_size; ++r) {
        W[r][k] = conjugate(L[r][r]) * W[r][k];
        TESSERA_UNROLL for (int s = r + 1; s < block_size; ++s) W[r][k] =
            W[r][k].plus_conjugate(L[s][r], W[s][k]);
      }
    }
  }

  // C ← C - V W
  if (stacked) {
    TESSERA_UNROLL for (int r = 0; r < block_size; ++r) {
      TESSERA_UNROLL for (int k = 0; k < vectors; ++k) {
        (Wide<T>::load(head[r] + k * lanes<T>) - W[r][k]).store(head[r] + k * lanes<T>);
      }
    }
  }
  for (Index i = 0; i < height; ++i) {
    Wide<T> row[vectors];
    TESSERA_UNROLL for (int k = 0; k < vectors; ++k) row[k] = Wide<T>::load(C[i] + k * lanes<T>);
    TESSERA_UNROLL for (int r = 0; r < block_size; ++r) {
      TESSERA_UNROLL for (int k = 0; k < vectors; ++k) row[k] = row[k].minus(V[i][r], W[r][k]);
    }
    TESSERA_UNROLL for (int k = 0; k < vectors; ++k) row[k].store(C[i] + k * lanes<T>);
  }
}

/// The matrices of one sweep, and what can be done to a strip of them.
template <class T, bool stacked>
struct SweepOver {
  Sweep sweep;
  const Index32* stair;
  Rows<T> upper;
  Rows<T> lower;

  Rows<T> head(Index block, Index column) const {
    return offset(stacked ? upper : lower, block * block_size, column);
  }
  Rows<T> body(Index block, Index column) const {
    return offset(lower, stacked ? 0 : block * block_size, column);
  }

  /// Each block fetches four rows of the next strip: hardware does not follow a walk down a column.
  void prefetch(Index block, Index next_strip) const {
    for (Index i = block * block_size; i < (block + 1) * block_size; ++i) {
      for (Index j = next_strip + strip_width<T> - 1; j >= next_strip; j -= 64 / sizeof(T)) {
        if (stacked) __builtin_prefetch(upper[i] + j, 1, 2);
        __builtin_prefetch(lower[i] + j, 1, 2);
      }
    }
  }

  /// Applies the blocks [first, end), stored from `reflectors` on, to the columns [column, strip_end).
  template <int vectors = strip_vectors<T>>
  void apply(Index first, Index end, const T* reflectors, Index column, Index strip_end,
             Product product) const {
    if (strip_end - column <= (vectors - 1) * lanes<T>) {
      if constexpr (vectors > 1) apply<vectors - 1>(first, end, reflectors, column, strip_end, product);
      return;
    }
    for (Index block = first; block < end; ++block) {
      const Index height = sweep.block_rows(stair, block);
      if (height == 0) continue;
      if (vectors == strip_vectors<T>) prefetch(block, strip_end);
      apply_block<T, vectors, stacked>(reflectors, height, head(block, column), body(block, column), product);
      reflectors += Sweep::block_entries(height);
    }
  }

  [[gnu::noinline, gnu::flatten]] void apply_adjoint(Index first, Index end, const T* reflectors,
                                                     Index column, Index strip_end) const {
    apply(first, end, reflectors, column, strip_end, Product::adjoint_q);
  }

  /// Left-looking: a strip takes every earlier block, and then yields its own.
  void factorize(Index width, T* const reflectors, RankRule<T>* rule) const {
    T* next = reflectors;
    Index block = 0;
    for (Index strip = 0; strip < width; strip += strip_width<T>) {
      const Index strip_end = std::min(width, strip + strip_width<T>);
      if (block > 0) apply_adjoint(0, block, reflectors, strip, strip_end);
      for (; block < sweep.blocks() && block * block_size < strip_end; ++block) {
        const Index column = block * block_size;
        const int count = static_cast<int>(std::min<Index>(block_size, sweep.count - column));
        const Index height = rule != nullptr ? rule->rows + block_size : sweep.block_rows(stair, block);
        if (height == 0) continue;
        BlockFactorization<T, stacked> factorization(head(block, column), body(block, column), height, count,
                                                     next);
        factorization.run(rule, column);
        if (rule != nullptr) rule->stair[block] = rule->rows;
        // The first vector may cover the block's own columns, so their triangle is stored afterwards.
        if (column + count < strip_end) {
          apply_adjoint(block, block + 1, next, (column + count) / lanes<T> * lanes<T>, strip_end);
        }
        factorization.store_triangle(head(block, column), count);
        next += Sweep::block_entries(sweep.block_rows(stair, block));
      }
    }
  }

  void multiply(const T* reflectors, Index width, Product product) const {
    for (Index strip = 0; strip < width; strip += strip_width<T>) {
      const Index strip_end = std::min(width, strip + strip_width<T>);
      if (product == Product::adjoint_q) {
        apply_adjoint(0, sweep.blocks(), reflectors, strip, strip_end);
        continue;
      }
      const T* stored = reflectors + sweep.entries(stair);
      for (Index block = sweep.blocks() - 1; block >= 0; --block) {
        stored -= Sweep::block_entries(sweep.block_rows(stair, block));
        apply(block, block + 1, stored, strip, strip_end, Product::q);
      }
    }
  }
};

template <class T>
[[gnu::flatten]] void factorize(Sweep sweep, const Index32* stair, Rows<T> upper, Rows<T> lower, Index width,
                                T* reflectors, RankRule<T>* rule) {
  if (sweep.stacked) {
    SweepOver<T, true>{sweep, stair, upper, lower}.factorize(width, reflectors, rule);
  } else {
    SweepOver<T, false>{sweep, stair, upper, lower}.factorize(width, reflectors, nullptr);
  }
}

template <class T>
[[gnu::flatten]] void apply(Sweep sweep, const Index32* stair, const T* reflectors, Rows<T> upper,
                            Rows<T> lower, Index width, Product product) {
  if (sweep.stacked) {
    SweepOver<T, true>{sweep, stair, upper, lower}.multiply(reflectors, width, product);
  } else {
    SweepOver<T, false>{sweep, stair, upper, lower}.multiply(reflectors, width, product);
  }
}

template <class T>
[[gnu::flatten]] T dot(const T* row, Index count, const T* x) {
  Wide<T> sums[2] = {Wide<T>::zero(), Wide<T>::zero()};
  Index i = 0;
  for (; i + 2 * lanes<T> <= count; i += 2 * lanes<T>) {
    TESSERA_UNROLL for (int k = 0; k < 2; ++k) {
      sums[k] = sums[k].plus(Wide<T>::load(row + i + k * lanes<T>), Wide<T>::load(x + i + k * lanes<T>));
    }
  }
  T sum = (sums[0] + sums[1]).sum();
  for (; i < count; ++i) sum += row[i] * x[i];
  return sum;
}

/// For `height` rows and `vectors` vectors from `column` on, over the rows [first, end) of X.
template <class T, int height, int vectors>
void subtract_block(const T* const* rows, Index first, Index end, Rows<T> X, T* const* targets,
                    Index column) {
  Wide<T> sums[height][vectors];
  TESSERA_UNROLL for (int r = 0; r < height; ++r) {
    TESSERA_UNROLL for (int k = 0; k < vectors; ++k) sums[r][k] =
        Wide<T>::load(targets[r] + column + k * lanes<T>);
  }
  for (Index i = first; i < end; ++i) {
    Wide<T> x[vectors];
    TESSERA_UNROLL for (int k = 0; k < vectors; ++k) x[k] = Wide<T>::load(X[i] + column + k * lanes<T>);
    TESSERA_UNROLL for (int r = 0; r < height; ++r) {
      TESSERA_UNROLL for (int k = 0; k < vectors; ++k) sums[r][k] = sums[r][k].minus(rows[r][i], x[k]);
    }
  }
  TESSERA_UNROLL for (int r = 0; r < height; ++r) {
    TESSERA_UNROLL for (int k = 0; k < vectors; ++k) sums[r][k].store(targets[r] + column + k * lanes<T>);
  }
}

template <class T>
[[gnu::flatten]] void subtract_products(std::span<const T* const> rows, Index count, Rows<T> X,
                                        T* const* targets, Index width) {
  // So many rows of a strip stay in the second-level cache.
  constexpr Index depth = 768;
  for (Index first = 0; first < count; first += depth) {
    const Index end = std::min(count, first + depth);
    Index column = 0;
    const auto strips = [&]<int vectors>() {
      for (; column + (vectors - 1) * lanes<T> < width; column += vectors * lanes<T>) {
        Index r = 0;
        for (; r + 4 <= std::ssize(rows); r += 4)
          subtract_block<T, 4, vectors>(&rows[r], first, end, X, targets + r, column);
        for (; r < std::ssize(rows); ++r)
          subtract_block<T, 1, vectors>(&rows[r], first, end, X, targets + r, column);
      }
    };
    strips.template operator()<strip_vectors<T>>();
    strips.template operator()<1>();
  }
}

template <class T>
[[gnu::flatten]] void subtract_multiples(const T* row, Index count, const T* source, Rows<T> X) {
  if (X.stride == 1) {
    const T factor = *source;
    Index i = 0;
    for (; i + lanes<T> <= count; i += lanes<T>) {
      Wide<T>::load(X[i]).minus(factor, Wide<T>::load(row + i).conjugated()).store(X[i]);
    }
    for (; i < count; ++i) *X[i] -= conjugate(row[i]) * factor;
    return;
  }
  for (Index i = 0; i < count; ++i) {
    const T factor = conjugate(row[i]);
    for (Index column = 0; column < X.stride; column += lanes<T>) {
      Wide<T>::load(X[i] + column).minus(factor, Wide<T>::load(source + column)).store(X[i] + column);
    }
  }
}

}  // namespace

template <class T>
Kernels<T> make_kernels() {
  return {TESSERA_NAME_OF(TESSERA_INSTRUCTION_SET),
          factorize<T>,
          apply<T>,
          dot<T>,
          subtract_products<T>,
          subtract_multiples<T>};
}

#define TESSERA_INSTANTIATE(T) template Kernels<T> make_kernels();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr::TESSERA_INSTRUCTION_SET
