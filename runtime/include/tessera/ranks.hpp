#pragma once

// Under mpirun every rank runs the whole program, and makes the same calls in the same order. Data with no
// owner exist on every rank. A tile with an owner lives there, and so do the tasks that write it.

#include <filesystem>
#include <functional>
#include <string_view>

#include <tessera/types.hpp>

namespace tessera {

class Runtime;

/// The owner of a tile that has none.
inline constexpr int every_rank = -1;

/// Gives the rank that owns tile (i, j). A runtime of one rank never calls it.
using Owners = std::function<int(Index i, Index j)>;

/// Deals tiles over a grid of ranks, which are numbered along its rows.
TESSERA_EXPORT Owners block_cyclic(int grid_rows, int grid_cols);
/// Over all the runtime's ranks, in a grid that is as square as can be, and no wider than it is high.
TESSERA_EXPORT Owners block_cyclic(const Runtime& runtime);
TESSERA_EXPORT Owners on_rank(int rank);

/// What mpirun or srun told this process. Without one, or with TESSERA_DISTRIBUTED=0, it is the only rank.
struct TESSERA_EXPORT Launch {
  int rank = 0;
  int ranks = 1;

  static Launch of_process();
};

/// What one process has moved since its runtime started.
struct Traffic {
  /// Sent to other ranks, but for what Runtime::broadcast sends.
  Index messages = 0;
  std::size_t bytes = 0;
  /// Copied between the host and its GPUs.
  std::size_t bytes_to_gpus = 0;
  std::size_t bytes_from_gpus = 0;
};

/// Prints the message, and ends every rank with that exit status. If several ranks call it, only one prints.
[[noreturn]] TESSERA_EXPORT void end_every_rank(std::string_view message, int status = 1);

/// The file in which a rank records its part of a trace: run.json for the first, then run.rank1.json.
TESSERA_EXPORT std::filesystem::path trace_file_of_rank(const std::filesystem::path& trace, int rank);

/// While it lives, the calling thread works as if its rank were the only one. Nothing that it submits is
/// seen by the others, so of tiles with an owner it may use only those of its rank, after Runtime::claim.
class TESSERA_EXPORT OnThisRank {
 public:
  OnThisRank();
  OnThisRank(const OnThisRank&) = delete;
  OnThisRank& operator=(const OnThisRank&) = delete;
  ~OnThisRank();

  static bool active();
};

}  // namespace tessera
