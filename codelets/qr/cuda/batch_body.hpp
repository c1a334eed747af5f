#pragma once

// The bodies that factorize a batch and a large front. codelets.hpp says what their parameters are.

#include <optional>

#include "qr/cuda/batch_kernels.hpp"
#include "qr/cuda/dense_reflector.hpp"

namespace tessera::qr::cuda {

/// Zeros the fronts, and puts their entries of A in place.
template <class T>
void start_fronts(const auto& worker, Index entries, In<Index32> places, In<T> values, T* array) {
  using Fill = FillKernel<Number<T>>;
  for (const Fill fill : {Fill{entries, nullptr, nullptr, numbers(array)},
                          Fill{values.size(), places.data(), numbers(values.data()), numbers(array)}})
    worker.launch(Pieces{fill.count}.blocks(), fill);
}

template <class T>
void list_pivots(const auto& worker, Index count, In<BatchFront> fronts, Out<T> r, Out<Real<T>> sizes,
                 Out<T> projected) {
  worker.launch(count, PivotKernel<Number<T>>{fronts.data(), numbers(r.data()), sizes.data(),
                                              numbers(projected.data())});
}

template <class T>
struct FactorizeBatch {
  static constexpr const char* name = "qr.factorize_batch";

  static Work work(const BatchRounds& rounds, auto&&... /*others*/) { return rounds.work; }

  static void run(auto worker, const BatchRounds& rounds, In<BatchFront> fronts, In<BatchJob> jobs,
                  In<Index32> maps, In<Index32> places, In<T> values, Out<T> r, Out<T> reflectors,
                  Out<T> contribution, Out<Real<T>> sizes, Out<T> projected, Scratch<T> array) {
    start_fronts(worker, rounds.front_entries, places, values, array.data());
    for (Index round = 0, first = 0; round < rounds.count; first = rounds.ends[round++]) {
      worker.launch(rounds.ends[round] - first,
                    BatchKernel<Number<T>>{jobs.data() + first, fronts.data(), maps.data(),
                                           numbers(array.data()), numbers(r.data()),
                                           numbers(reflectors.data()), numbers(contribution.data())});
    }
    list_pivots(worker, fronts.size(), fronts, r, sizes, projected);
  }
};

template <class T>
struct FactorizeFront {
  using N = Number<T>;
  static constexpr const char* name = "qr.factorize_front";

  static Work work(const FrontPanels& panels, auto&&... /*others*/) { return panels.work; }

  static void run(auto worker, const FrontPanels& panels, In<BatchFront> fronts, In<ChildBand> bands,
                  In<Index32> maps, In<Index32> places, In<T> values, List<In<T>> contributions, Out<T> r,
                  Out<T> reflectors, Out<T> contribution, Out<Real<T>> sizes, Out<T> projected,
                  Scratch<T> array) {
    const FrontSize& front = panels.front;
    const Rows<T> A{array.data(), panels.stride};
    start_fronts(worker, front.rows * A.stride, places, values, A.data);
    for_each_list_of_tiles<const N>(contributions, [&](TileList<const N> tiles) {
      worker.launch(panels.child_rows, ChildRowsKernel<N>{bands.data(), bands.size(), maps.data(), tiles,
                                                          front.cols, numbers(A)});
    });
    factorize(worker, panels, maps.data(), A, reflectors);

    const FrontBlock<const N> whole{{numbers(A.data), A.stride}, 0, front.rows, 0, front.width};
    for (const auto& [band, packed] :
         {std::pair(front.r_band(), r), {front.contribution_band(), contribution}})
      worker.launch(band.rows(), PackKernel<N>{band, whole, numbers(packed.data())});
    list_pivots(worker, 1, fronts, r, sizes, projected);
  }

 private:
  /// With look-ahead: a second stream factorizes each panel while the first still updates the columns after
  /// it with the panel before.
  static void factorize(const auto& worker, const FrontPanels& panels, const Index32* stair, Rows<T> A,
                        Out<T> reflectors) {
    if (panels.count == 0) return;
    auto side_context = worker.fork();
    const auto side = worker.on(side_context);
    const auto at = [&](Index i, Index j) { return Rows<T>{A[i] + j, A.stride}; };
    const auto factorize_panel = [&](Index k) {
      const BlockReflector H = panels.block_reflector(k);
      const Index32* const steps = stair + H.first_row / block_size;
      const bool keeps_q = reflectors.size() > 0;
      const auto own = side.template temporary<T>(keeps_q ? 0 : panels.offsets[k + 1] - panels.offsets[k]);
      T* const stored = keeps_q ? reflectors.data() + panels.offsets[k] : own.get();
      factorize_columns(side, H, steps, at(H.first_row, H.first_row), at(H.first_row, H.first_row), stored);
      return DenseReflector<T>(side, H, steps, stored);
    };

    DenseReflector<T> current = factorize_panel(0);
    // Its memory is freed on the second stream, which has to wait for the update first.
    std::optional<DenseReflector<T>> previous;
    for (Index k = 0; k < panels.count; ++k) {
      const BlockReflector H = panels.block_reflector(k);
      const Index next = H.first_row + H.count;
      const Index rest =
          k + 1 < panels.count ? next + panels.block_reflector(k + 1).count : panels.front.width;
      worker.wait_for(side);
      current.apply(worker, {}, at(H.first_row, next), rest - next, Product::adjoint_q);
      side.wait_for(worker);
      previous.reset();
      if (k + 1 == panels.count) break;
      // A(k:, rest:) ← (I - V L Vᴴ) A(k:, rest:)
      current.apply(worker, {}, at(H.first_row, rest), panels.front.width - rest, Product::adjoint_q);
      previous = std::exchange(current, factorize_panel(k + 1));
    }
  }
};

}  // namespace tessera::qr::cuda
