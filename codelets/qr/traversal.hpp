#pragma once

// What the tasks on finished factors are told: those of solves, of products with Q, and of the selected
// inverse.

#include "qr/fronts.hpp"

namespace tessera::qr {

/// With M = [R₁₁ R₁₂; 0 I], where the dead columns come second. Vectors are numbered as A's rows or columns
/// are.
enum class Traversal : std::uint8_t {
  /// Qᴴ X, with each row of R's entry at its pivot column. Children first.
  adjoint_q,
  /// Q X, from entries that are laid out so. Parents first.
  q,
  /// M⁻¹ X. Parents first.
  solve,
  /// M⁻ᴴ X. Children first.
  adjoint_solve,
};

constexpr bool goes_up(Traversal traversal) {
  return traversal == Traversal::adjoint_q || traversal == Traversal::adjoint_solve;
}

constexpr bool uses_r(Traversal traversal) {
  return traversal == Traversal::solve || traversal == Traversal::adjoint_solve;
}

/// The stride at which a traversal holds the rows of a front.
template <class T>
constexpr Index traversal_stride(Traversal traversal, Index columns) {
  return uses_r(traversal) && columns == 1 ? 1 : round_up(columns, cache_line<T>);
}

/// A block reflector that was kept.
struct StoredReflector {
  BlockReflector H;
  Index32 first_column = 0;
  /// Which of its node's tiles of reflectors has it, and where.
  Index32 tile = 0;
  Index offset = 0;
};

template <class T>
struct FactorTables {
  /// If Q is kept, front f has the reflectors from first_reflector[f] to first_reflector[f + 1].
  std::span<const StoredReflector> reflectors;
  std::span<const Index> first_reflector;
  /// See Input.
  std::span<const Real<T>> scales, inverse_scales;

  void for_each_array(auto visit) {
    visit(reflectors);
    visit(first_reflector);
    visit(scales);
    visit(inverse_scales);
  }
};

/// One task of a traversal. Each node of the task tree has a tile, by rows. It holds what the node's top
/// fronts exchange with their parent, and then the node's part of the result.
struct TraversalTask {
  /// A large front is gathered into blocks of rows, which other tasks work on, and then scattered.
  enum class Stage : std::uint8_t { whole, gather, scatter };

  Traversal traversal = Traversal::solve;
  Stage stage = Stage::whole;
  /// Whether the unknowns are those of A, and not those of its scaled columns.
  bool scales = false;
  /// A front exchanges at most a row for each non-pivotal column; or two, if spills go with them.
  Index32 rows_for_each = 1;
  Index32 first_front = 0;
  Index32 end_front = 0;
  /// Where the result starts in the node's tile, and the stack of exchanged rows in the scratch space.
  Index result_at = 0;
  Index stack_at = 0;
  Work work{};
};

/// Where the results of some nodes start in the row or the column order, and where the last ends.
struct ResultRanges {
  static constexpr int most_nodes = 48;

  Traversal traversal = Traversal::solve;
  std::array<Index32, most_nodes + 1> starts{};
  /// Which are batches. These neither gather nor scale their rows, and may give only a norm.
  std::array<bool, most_nodes> is_batch{};
  bool scales = false;
  bool only_norms = false;
};

/// The rows [first, end) and the columns [left, right) of a tiled front's R. `first` starts a band.
struct BlockOfR {
  Index32 front = 0;
  Index32 first = 0;
  Index32 end = 0;
  Index32 left = 0;
  Index32 right = 0;
  bool adjoint = false;
  /// Of the matrix that it acts on: the columns, and on the diagonal the row of the tile that goes with
  /// `first`.
  Index32 columns = 0;
  Index32 target_row = 0;
};

/// An entry of (Rᴴ R)⁻¹, in the columns of a front.
struct WantedEntry {
  Index32 row = 0;
  Index32 column = 0;
};

struct Wanted {
  /// By front: whether it or one below it has a wanted entry, and where its own start.
  std::span<const std::uint8_t> is_needed;
  std::span<const Index> starts;
  std::span<const WantedEntry> entries;

  void for_each_array(auto visit) {
    visit(is_needed);
    visit(starts);
    visit(entries);
  }
};

/// One task of the selected inverse, which finds the entries of (Rᴴ R)⁻¹ on the pattern of R from the root
/// down. R has scaled columns. A front's inverse lies by rows in tiles of whole columns; only a large front
/// has several.
struct InversionTask {
  /// Some tiles of a large front take their part of the parent's inverse; a block on the diagonal is
  /// finished; and the wanted entries are read.
  enum class Stage : std::uint8_t { whole, inherit, diagonal, read };

  Stage stage = Stage::whole;
  /// Fronts pass down a triangular factor of their inverse. That takes longer, but loses digits as the
  /// condition number, where the inverse itself loses them as its square.
  bool passes_factor = false;
  /// The results are a Z aᴴ for each front's own rows a of the input, and not wanted entries of Z.
  bool finds_leverages = false;
  Index32 first_front = 0;
  Index32 end_front = 0;
  /// The columns in a tile of the parent's inverse and of a large front's, and the first tile that it writes.
  Index32 parents_tile = 0;
  Index32 tile = 0;
  Index32 first_tile = 0;
  Work work{};
};

/// The stride of a tile of an inverse. A kernel may start at any of its columns.
template <class T>
constexpr Index inverse_stride(Index columns) {
  return padded_width<T>(columns + cache_line<T>);
}

}  // namespace tessera::qr
