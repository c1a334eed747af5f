#pragma once

#include <map>

#include "qr/cpu/front_triangle.hpp"
#include "sparse_qr/ranks/shared_factors.hpp"

namespace tessera::qr {

/// Lets the calling thread read R front by front. What other ranks hold is fetched as it is needed, and kept
/// in at most half of the memory that is left.
template <class T>
class HostTriangles {
 public:
  HostTriangles(const Caller& caller, const Factors<T>& factors) : caller_(caller), factors_(factors) {
    for (const NodeFactors<T>& node : factors.nodes) {
      for (const Vector<T>& band : node.r) caller.runtime.wait(band);
    }
  }

  /// It holds until the next call.
  const FrontTriangle<T>& of(Index32 front) {
    const Index32 s = factors_.plan->node_of(front);
    const TaskNode& node = factors_.plan->schedule().nodes[s];
    const PlannedFront& planned = factors_.plan->schedule().fronts[front];
    if (node.leader == 0 && !node.is_shared()) {
      triangle_.select(planned, front, *factors_.nodes[s].record, OwnBands{factors_.nodes[s].r});
    } else {
      const FetchedNode<T>& copy = fetched(s, sizeof(T) * node.r_entries);
      triangle_.select(planned, front, copy.record, copy.r);
    }
    return triangle_;
  }

 private:
  struct OwnBands {
    std::span<const Vector<T>> bands;
    std::span<const T> operator[](Index k) const { return bands[k].values(); }
  };

  const FetchedNode<T>& fetched(Index32 s, std::size_t bytes) {
    if (const auto known = fetched_.find(s); known != fetched_.end()) return known->second;
    caller_.require_memory("reading another rank's part of R", 2.0 * static_cast<double>(bytes));
    if (fetched_bytes_ += bytes; 2 * fetched_bytes_ > caller_.runtime.memory_left()) {
      fetched_.clear();
      fetched_bytes_ = bytes;
    }
    return fetched_[s] = SharedFactors<T>::fetch(factors_, s);
  }

  const Caller& caller_;
  const Factors<T>& factors_;
  FrontTriangle<T> triangle_;
  std::map<Index32, FetchedNode<T>> fetched_;
  std::size_t fetched_bytes_ = 0;
};

}  // namespace tessera::qr
