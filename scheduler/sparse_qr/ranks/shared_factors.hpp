#pragma once

#include "sparse_qr/factorize/inversion_graph.hpp"
#include "sparse_qr/ranks/team.hpp"

namespace tessera::qr {

/// The graphs on whole factors, wherever those lie. If the plan is for several ranks, each of these is a step
/// of the Team: it hands the others their operands, and takes their results.
template <class T>
struct SharedFactors {
  static void factorize(const Caller& caller, const Input<T>& input, std::span<const Real<T>> inverse_scales,
                        Factors<T>& factors, const std::vector<Index32>& order,
                        const std::function<void(double fraction)>& progress);
  static void traverse(const Caller& caller, const Factors<T>& factors, TraversalRequest request,
                       MatrixView<const T> X, MatrixView<T> Y);
  static std::vector<std::vector<T>> invert(const Caller& caller, const Factors<T>& factors,
                                            const InversionRequest<T>& request);
  static FetchedNode<T> fetch(const Factors<T>& factors, Index32 node);

  /// Another rank's part of one of those steps. A factorization makes its share, and the others use it.
  static void follow(Runtime& runtime, Team::Step step, std::shared_ptr<void>& held);
};

}  // namespace tessera::qr
