#pragma once

#include <tessera/runtime.hpp>

#include "codelets/qr/codelets.hpp"
#include "scheduler/sparse_qr/schedule.hpp"

namespace tessera::qr {

/// Runs a pass over every front, a task for each step and group of columns, and waits for it.
template <class T>
void pass_over_fronts(Runtime& runtime, const Schedule& schedule, const Factors<T>& factors, Pass pass,
                      MatrixView<const T> input, MatrixView<T> output);

}  // namespace tessera::qr
