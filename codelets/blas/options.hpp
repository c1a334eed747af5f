#pragma once

// The plain values that BLAS codelets take. Transposes are not among them, since a Part carries its own.

#include <limits>

#include <tessera/types.hpp>

namespace tessera::blas {

/// Which factors of a product are conjugated.
struct Conjugates {
  bool a = false;
  bool b = false;
};

/// How to read a square part as a triangle.
struct Triangular {
  Triangle triangle = Triangle::lower;
  Diagonal diagonal = Diagonal::stored;
  bool conjugated = false;
};

struct Scaling {
  /// Only the entries (i, j) with i - j in this range are touched.
  Index first_diagonal = -std::numeric_limits<Index>::max();
  Index last_diagonal = std::numeric_limits<Index>::max();
  /// The factor is a beta, so with a zero the old values are not read. With scal's alpha a NaN stays.
  bool zero_clears = true;
};

struct Copying {
  bool conjugated = false;
  /// Columns are divided by their scales rather than multiplied.
  bool divided = false;
  /// Entries (i, j) with i - j over this become zeros.
  Index last_diagonal = std::numeric_limits<Index>::max();
};

}  // namespace tessera::blas
