#pragma once

#include "qr/cuda/dense_reflector.hpp"
#include "qr/cuda/traversal_kernels.hpp"

namespace tessera::qr::cuda {

/// See Codelets::traverse_batch.
template <class T>
struct TraverseBatch {
  using N = Number<T>;
  using Stage = TraversalTask::Stage;
  static constexpr const char* name = "qr.traverse_batch";

  static Work work(const BatchTraversal& task, auto&&... /*others*/) { return task.work; }

  static void run(auto worker, const BatchTraversal& task, const BatchLevels& levels,
                  const FrontPanels& panels, In<BatchFront> fronts, In<Index32> maps,
                  List<In<Index32>> own_positions, List<In<StoredReflector>> reflectors, In<T> factors,
                  In<T> input, List<In<T>> incoming, List<Out<T>> outgoing, Out<T> results,
                  Scratch<T> scratch) {
    const bool up = goes_up(task.traversal), solves = uses_r(task.traversal);
    T* const whole_results =
        task.only_norm ? scratch.data() + levels.local_rows * task.columns : results.data();
    const Traversed<N> data{up,
                            solves,
                            task.columns,
                            task.rows_for_each,
                            fronts.data(),
                            maps.data(),
                            solves ? nullptr : own_positions[0].data(),
                            solves ? nullptr : reflectors[0].data(),
                            numbers(factors.data()),
                            {numbers(input.data()) + task.first_input_column, task.input_columns},
                            numbers(whole_results),
                            numbers(scratch.data()),
                            up ? nullptr : numbers(incoming[0].data()),
                            up ? numbers(outgoing[0].data()) : nullptr};
    const auto run_level = [&](Index level, Stage stage) {
      const Index first = level > 0 ? levels.ends[level - 1] : 0;
      worker.launch((levels.ends[level] - first) * task.columns,
                    TraverseKernel<N>{data, stage, maps.data() + levels.first_front + first});
    };
    const auto exchange = [&](auto tiles) {
      for_each_list_of_tiles<N>(tiles, [&](TileList<N> list) {
        worker.launch((fronts.size() - 1) * task.columns, ExchangeKernel<N>{data, list});
      });
    };

    if (panels.width == 0) {
      for (Index k = 0; k < levels.count; ++k) run_level(up ? k : levels.count - 1 - k, Stage::whole);
    } else {
      if (up) exchange(incoming);
      run_level(0, Stage::gather);
      if (solves) {
        substitute(worker, data, panels.front);
      } else {
        multiply(worker, panels, maps.data(), factors.data(), {scratch.data(), task.columns},
                 up ? Product::adjoint_q : Product::q);
      }
      run_level(0, Stage::scatter);
      if (!up) exchange(outgoing);
    }
    if (task.only_norm)
      worker.launch(1, NormKernel<N>{levels.pivots, numbers(whole_results), numbers(results.data())});
  }

 private:
  /// One thread block solves with a block on the diagonal, and then many subtract its part from the rest.
  static void substitute(const auto& worker, const Traversed<N>& data, const FrontSize& front) {
    constexpr Index side = 256;
    const auto step = [&](Index first, Index end, Index left, Index right) {
      const SubstituteKernel<N> kernel{data, first, end, left, right};
      if (first < end) worker.launch(kernel.blocks(), kernel);
    };
    const Index count = divide_up(front.pivots, side);
    if (!data.goes_up) step(0, front.pivots, front.pivots, front.cols);
    for (Index k = 0; k < count; ++k) {
      const Index first = (data.goes_up ? k : count - 1 - k) * side,
                  end = std::min<Index>(first + side, front.pivots);
      step(first, end, first, end);
      if (data.goes_up) {
        step(first, end, end, front.cols);
      } else {
        step(0, first, first, end);
      }
    }
  }

  static void multiply(const auto& worker, const FrontPanels& panels, const Index32* stair,
                       const T* reflectors, Rows<T> X, Product product) {
    for (Index step = 0; step < panels.count; ++step) {
      const Index k = product == Product::adjoint_q ? step : panels.count - 1 - step;
      const BlockReflector H = panels.block_reflector(k);
      DenseReflector<T>(worker, H, stair + H.first_row / block_size, reflectors + panels.offsets[k])
          .apply(worker, {}, X.from(H.first_row), X.stride, product);
    }
  }
};

}  // namespace tessera::qr::cuda
