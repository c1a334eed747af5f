#pragma once

#include "codelets/qr/factors.hpp"

namespace tessera::qr {

/// Decides which pivots of a band of a front's R are dead, changes the band to suit (see Repair), and
/// records what it has made of the right-hand sides. Call it for each band from the first to the last,
/// after the front's children are done. If nothing is small and nothing has spilled, it only looks.
template <class T>
void settle_pivots(const Factors<T>& factors, Index32 front, Band band, T* values);

}  // namespace tessera::qr
