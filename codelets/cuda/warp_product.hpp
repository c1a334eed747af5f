#pragma once

#include "cuda/scalar.hpp"

namespace tessera::cuda {

/// The share of one of a warp's 32 lanes in a matrix of 8 columns and 8 × `tiles` rows. It lies as PTX's
/// mma.m8n8k4 wants it, so that in double precision products go to the tensor cores.
template <class N, int tiles>
struct WarpMatrix {
  /// Calls visit(row, column, entry) for the lane's entries.
  template <class Visit>
  TESSERA_DEVICE void for_each(int lane, Visit visit) {
    for (int r = 0; r < tiles; ++r) {
      for (int s = 0; s < 2; ++s) visit(8 * r + lane / 4, 2 * (lane % 4) + s, entries[r][s]);
    }
  }

  /// Adds the sum of a(i, k) b(k, j) over k in [first, end). All lanes must call it with the same range.
  template <class A, class B>
  TESSERA_DEVICE void add_product(int lane, int first, int end, A a, B b) {
    for (int k = first; k < end; k += 4) {
      // What each lane gives the instruction.
      const auto of_a = [&](int r, int giver) {
        return k + giver % 4 < end ? a(8 * r + giver / 4, k + giver % 4) : N{};
      };
      const auto of_b = [&](int giver) { return k + giver % 4 < end ? b(k + giver % 4, giver / 4) : N{}; };
#ifdef __CUDA_ARCH__
      if constexpr (std::is_same_v<N, double>) {
        const double from_b = of_b(lane);
        for (int r = 0; r < tiles; ++r) {
          asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                       : "+d"(entries[r][0]), "+d"(entries[r][1])
                       : "d"(of_a(r, lane)), "d"(from_b));
        }
      } else
#endif
      {
        for (int t = 0; t < 4; ++t) {
          const N from_b[2] = {of_b(8 * (lane % 4) + t), of_b(8 * (lane % 4) + 4 + t)};
          for (int r = 0; r < tiles; ++r) {
            const N from_a = of_a(r, lane / 4 * 4 + t);
            for (int s = 0; s < 2; ++s) entries[r][s] = entries[r][s] + from_a * from_b[s];
          }
        }
      }
    }
  }

  N entries[tiles][2] = {};
};

}  // namespace tessera::cuda
