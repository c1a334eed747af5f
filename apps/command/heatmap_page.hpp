#pragma once

#include <span>
#include <string>

#include <tessera/dense.hpp>

namespace tessera::command {

/// A page that draws a matrix of correlations, of any size, between columns with these names.
std::string heatmap_page(MatrixView<const double> correlation, std::span<const std::string> names,
                         const std::string& table_name, Index rows);

}  // namespace tessera::command
