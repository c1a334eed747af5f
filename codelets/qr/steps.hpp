#pragma once

#include <any>

#include <tessera/codelet.hpp>

namespace tessera::qr {

/// A value that steps hand on, such as a part of a graph.
struct StepValue : detail::FollowsTasks {
  std::any value;
};

using StepBody = std::function<void(Index step, std::span<std::any* const> values,
                                    std::span<const std::span<std::byte>> arrays)>;

/// A step's guessed nanoseconds. Those of a loop measure the machine. Those of other graphs are only a mean,
/// so they have a term of the law to themselves.
struct StepGuess {
  double in_loop = 0;
  double in_graph = 0;
};

/// One step of the analysis, or of a loop over A: see scheduler/symbolic/host.hpp. The first value holds a
/// StepBody.
using StepCodelet = Codelet<void(Index step, StepGuess guess, In<Object<StepValue>> body,
                                 List<InOut<Object<StepValue>>> values, List<InOut<std::byte>> arrays)>;
const StepCodelet& step_codelet();

}  // namespace tessera::qr
