#pragma once

#include "codelets/qr/codelets.hpp"
#include "scheduler/sparse_qr/caller.hpp"
#include "scheduler/sparse_qr/schedule.hpp"

namespace tessera::qr {

/// Runs a pass over every front, a task for each step and group of columns, and waits for it.
template <class T>
void pass_over_fronts(const Caller& caller, const Schedule& schedule, const Factors<T>& factors, Pass pass,
                      MatrixView<const T> input, MatrixView<T> output);

/// Fills in the results that `state` wants, with a task for each step that it needs, and waits for them.
template <class T>
void invert_fronts(const Caller& caller, const Schedule& schedule, InverseState<T> state);

}  // namespace tessera::qr
