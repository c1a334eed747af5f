#pragma once

#include <tessera/constraints.hpp>

#include "values.hpp"

namespace tessera::c {

/// `asked` has the defaults. These leave it to the caller to finish reading.
QrOptions read_qr_options(OptionReader& read, int base, QrOptions asked = {});
Bounds read_bounds(OptionReader& read);

}  // namespace tessera::c
