#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include <tessera/ordering.hpp>
#include <tessera/partition.hpp>

namespace tessera {

/// Which solution to give when there are many.
enum class Solution {
  /// The one of least Euclidean norm.
  minimum_norm,
  /// One that is zero in the dependent columns. It is cheaper, and may be much larger.
  basic,
};

/// What is minimised: Σ wᵢ |(Ax - b)ᵢ|² + λ² |Dx|². All are finite and not negative.
struct Objective {
  /// w, one for each row. By default they are ones.
  std::vector<double> weights{};
  /// λ. Any value, even zero, makes room for it in the analysis, so that it can change without a new one.
  std::optional<double> damping{};
  /// The diagonal of D, one for each column. By default they are ones.
  std::vector<double> damping_scales{};
};

struct QrOptions {
  static constexpr Index never_split = std::numeric_limits<Index>::max();

  Ordering ordering = Ordering::automatic;
  Solution solution = Solution::minimum_norm;
  Objective objective{};

  /// The rank is the number of singular values over this times the largest, for the matrix with no weights
  /// and with columns of norm 1. So units do not matter. The default is 500 ε.
  std::optional<double> tolerance{};
  /// Compare the singular values of the matrix as given with `tolerance` itself.
  bool absolute_tolerance = false;
  /// These are eliminated after all the columns that they are coupled to, and in this order. So they are the
  /// ones that count as dependent where there is a choice, unless that would cost half the digits.
  std::vector<Index> last_columns{};

  /// Without Q, SparseQR takes a fraction of the memory, and solves by R and iterative refinement.
  bool keep_q = true;
  /// Rows with at least this many entries are kept out of R. By default those are that would fill it.
  std::optional<Index> dense_row_length{};

  /// Cut every front that is larger than this into tiles of this size, a multiple of 4.
  /// By default the cost laws decide which fronts are tiled, and how.
  std::optional<Index> tile_size{};
  /// Factorize every subtree of fronts that are not tiled as part of a batch, as suits a GPU; or none. By
  /// default the cost laws decide, unless a tile size is given.
  std::optional<bool> batches{};

  /// Called on the calling thread with "analyse", "factorize" or "solve", and how much of it is under way.
  std::function<void(std::string_view phase, double fraction)> progress{};
  /// Once a stop is requested, from any thread, the call throws Cancelled.
  std::stop_token stop{};

  /// About how often this pattern will be factorized. The more, the longer the automatic ordering searches.
  Index expected_factorizations = 1;
  /// Sends every task that can go there to this kind of worker, if the runtime has one. By default the cost
  /// laws decide, and single precision stays on the CPUs. If `batches` is set too, the plan is a GPU's even
  /// without one.
  std::optional<Device> device{};
  /// Covariances, leverages and the normal equations have Aᴴ W A + λ² D² in place of Aᴴ W A.
  bool damped_covariance = false;

  /// The factors lie on this many of the job's ranks. By default the cost laws and the memory decide. A plan
  /// may be for more ranks than there are.
  std::optional<int> ranks{};
  /// A tile of rows for each rank, which then gives only those: of A, in a matrix of the whole size; and of B
  /// and the weights, alone or among all the rows.
  std::optional<Partition> shares{};
};

struct QrSummary {
  Index rank = 0;
  /// The singular values have no clear gap at the tolerance, so the rank is a matter of choice. The solution
  /// is a truncated one.
  bool rank_is_doubtful = false;
  /// It is doubtful because some rows are so much larger than others. Their sizes belong in the weights.
  bool row_sizes_hide_rank = false;
  /// Ascending. The other columns are a well-conditioned basis. It is empty if A was transposed.
  std::vector<Index> dependent_columns{};
  /// Of the latest solve: the Frobenius norm of B - AX, with the weights.
  double residual_norm = 0;
  /// Of the latest solve. Only those without Q, with dense rows, or with rows of very uneven size need any.
  int refinement_steps = 0;
  /// How often the matrix has been factorized since it got its values or its objective. Usually once.
  int factorizations = 0;

  /// The ordering and the tolerance that were used.
  Ordering ordering = Ordering::automatic;
  double tolerance = 0;
  /// Aᴴ was factorized, because A is wide and the minimum-norm solution was asked for.
  bool transposed = false;

  /// Columns that were eliminated with no arithmetic.
  Index singletons = 0;
  /// Rows that were kept out of R.
  Index dense_rows = 0;
  Index fronts = 0;
  /// The plan: the fronts that are cut into tiles, and the tasks and batches that the others are
  /// grouped into. A large front that a GPU takes whole is a batch.
  Index tiled_fronts = 0;
  Index largest_tile = 0;
  Index subtree_tasks = 0;
  Index batches = 0;
  /// As stored, with the zeros that merging fronts adds.
  Index r_entries = 0;
  /// Real floating-point operations of the factorization.
  double flops = 0;
  /// What the plan expects factors, fronts and its own arrays to take at their peak, on the rank where
  /// that is most.
  std::size_t planned_bytes = 0;
  /// The same if one front is factorized at a time. Under a lower limit the factorization is refused.
  std::size_t least_bytes = 0;

  /// Of the latest call that did each. A refactorization that kept its analysis took no time for one.
  struct Seconds {
    double analyse = 0;
    double factorize = 0;
    double solve = 0;
  } seconds;
  /// What the cost laws expect of the factorization, and of a solve with R for one right-hand side, at full
  /// rank.
  Seconds predicted_seconds{};

  /// For each rank that has a part in the plan: its share of r_entries, its planned bytes, and how long the
  /// laws expect it to work on the factorization.
  std::vector<std::size_t> r_entries_by_rank{};
  std::vector<std::size_t> planned_bytes_by_rank{};
  std::vector<double> predicted_seconds_by_rank{};

  /// These call visit(name, field) for each field that the analysis decides, and for every field.
  static void for_each_planned_field(auto& summary, auto visit) {
    visit("ordering", summary.ordering);
    visit("transposed", summary.transposed);
    visit("singletons", summary.singletons);
    visit("dense_rows", summary.dense_rows);
    visit("fronts", summary.fronts);
    visit("tiled_fronts", summary.tiled_fronts);
    visit("largest_tile", summary.largest_tile);
    visit("subtree_tasks", summary.subtree_tasks);
    visit("batches", summary.batches);
    visit("r_entries", summary.r_entries);
    visit("flops", summary.flops);
    visit("planned_bytes", summary.planned_bytes);
    visit("least_bytes", summary.least_bytes);
    visit("predicted_seconds", summary.predicted_seconds);
    visit("r_entries_by_rank", summary.r_entries_by_rank);
    visit("planned_bytes_by_rank", summary.planned_bytes_by_rank);
    visit("predicted_seconds_by_rank", summary.predicted_seconds_by_rank);
  }
  static void for_each_field(auto& summary, auto visit) {
    for_each_planned_field(summary, visit);
    visit("rank", summary.rank);
    visit("rank_is_doubtful", summary.rank_is_doubtful);
    visit("row_sizes_hide_rank", summary.row_sizes_hide_rank);
    visit("dependent_columns", summary.dependent_columns);
    visit("factorizations", summary.factorizations);
    visit("tolerance", summary.tolerance);
    visit("residual_norm", summary.residual_norm);
    visit("refinement_steps", summary.refinement_steps);
    visit("seconds", summary.seconds);
  }
};

template <class X>
struct LeastSquares {
  X x;
  QrSummary summary;
};

/// Estimates of the ratio of the largest to the least singular value of the independent columns. They are
/// never too large, and seldom too small by more than a factor of two.
struct Condition {
  double as_given = 1;
  /// With each column scaled to norm 1. This is the one that the accuracy of QR depends on.
  double unit_columns = 1;
};

}  // namespace tessera
