#pragma once

#include <tessera/product_options.hpp>

#include "sparse_product/banded_matrix.hpp"

namespace tessera::sparse {

/// Times the products that the options expect on each form of one matrix, and returns the place of the
/// fastest. The first wins unless another is clearly faster.
template <class T>
std::size_t fastest_of(Runtime& runtime, std::span<const std::unique_ptr<BandedMatrix<T>>> forms, Index cols,
                       const ProductOptions& options);

}  // namespace tessera::sparse
