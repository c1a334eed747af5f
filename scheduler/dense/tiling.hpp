#pragma once

#include <optional>

#include <tessera/runtime.hpp>

namespace tessera::dense {

/// Throws InputError if it is given and is not positive.
void check_size_option(const char* name, std::optional<Index> size);

/// Whether a submitted call is so short that its tasks should run inside submit when they can.
bool is_brief(const Runtime& runtime, const CodeletInfo& codelet, const Work& work);

/// How a call on plain views is cut. OpenBLAS packs its operands in every task, so tasks are as few as keep
/// the workers evenly busy, and an inner dimension is cut only for a GPU's sake.
class ViewTiling {
 public:
  /// The work is that of the whole call, and the codelet the one that does most of it.
  ViewTiling(const Runtime& runtime, std::optional<Index> forced, const CodeletInfo& codelet,
             const Work& work);

  /// The caller would only sleep while one worker ran one short task.
  bool brief() const { return brief_; }

  /// Whether ranks should share the work. Each must then get the whole result, which only much arithmetic
  /// repays.
  bool is_dealt() const { return is_dealt_; }

  /// Tile sizes: for a dimension that alone is shared among the workers,
  Index shared(Index size) const { return tile(size, tasks_); }
  /// for one that is summed over,
  Index inner() const { return forced_.value_or(largest_); }
  /// for the rows and columns of a result,
  std::pair<Index, Index> rectangle(Index rows, Index cols) const;
  /// for a result of which one triangle is computed,
  Index triangle(Index size) const;
  /// and for a triangular factor and the columns that it is applied to.
  std::pair<Index, Index> with_triangle(Index size, Index cols) const;

 private:
  Index tile(Index size, Index pieces) const;

  std::optional<Index> forced_;
  Index workers_;
  Index largest_;
  Index tasks_ = 1;
  bool brief_ = false;
  bool is_dealt_ = false;
};

}  // namespace tessera::dense
