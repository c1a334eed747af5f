#include "common/qr_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/views.hpp"
#include "qr/layout.hpp"

namespace tessera::qr {
namespace {

/// The size of the span if all are finite.
template <class T>
Index first_not_finite(std::span<const T> values) {
  return std::find_if_not(values.begin(), values.end(), [](T value) { return is_finite(value); }) -
         values.begin();
}

template <class T>
[[noreturn]] void refuse_entry(const char* matrix, Index row, Index column, T value) {
  const bool nan = std::isnan(std::real(value)) || std::isnan(std::imag(value));
  throw InputError(fmt::format("{} has {} in row {}, column {} (counting from 0)", matrix,
                               nan ? "a NaN" : "an infinity", row, column));
}

bool is_size(double value) {
  return value >= 0 && std::isfinite(value);
}

void check_sizes(const std::vector<double>& values, const char* name, const char* of, Index count) {
  if (!values.empty() && std::ssize(values) != count)
    throw InputError(
        fmt::format("there are {} {}s, but the matrix has {} {}s", values.size(), name, count, of));
  if (const auto bad = std::ranges::find_if_not(values, is_size); bad != values.end()) {
    throw InputError(
        fmt::format("the {} of {} {} (counting from 0) is {}, but must be finite and not negative", name, of,
                    bad - values.begin(), *bad));
  }
}

/// Whether the pattern is valid, and `are_finite` holds for all its entries.
bool is_sound(const SparsePattern& A, const symbolic::Host& host,
              const std::function<bool(symbolic::Interval entries)>& are_finite) {
  if (std::min(A.rows, A.cols) < 0 || std::max(A.rows, A.cols) > max_dimension ||
      std::ssize(A.column_starts) != A.cols + 1 || A.column_starts.front() != 0 ||
      A.column_starts.back() != A.entries() || !std::ranges::is_sorted(A.column_starts))
    return false;
  const double nanoseconds = 1.5 * static_cast<double>(A.entries());
  const std::vector<symbolic::Interval> parts =
      symbolic::cut_by_totals(A.column_starts, host.parts_for(nanoseconds));
  const std::vector<bool> verdicts =
      symbolic::run_loop(host, {"check the matrix", std::ssize(parts), nanoseconds}, [&](Index k) {
        Index faults = 0;
        for (Index j = parts[k].first; j < parts[k].end; ++j) {
          Index32 previous = -1;
          for (const Index32 row : A.column(j)) faults += std::exchange(previous, row) >= row ? 1 : 0;
          faults += previous >= A.rows ? 1 : 0;
        }
        return faults == 0 && are_finite({A.column_starts[parts[k].first], A.column_starts[parts[k].end]});
      });
  return std::ranges::all_of(verdicts, std::identity());
}

}  // namespace

void check_objective(const Objective& objective, const SparsePattern& A) {
  check_sizes(objective.weights, "weight", "row", A.rows);
  check_sizes(objective.damping_scales, "damping scale", "column", A.cols);
  if (objective.damping && !is_size(*objective.damping))
    throw InputError(
        fmt::format("the damping is {}, but must be finite and not negative", *objective.damping));
  if (!objective.damping && !objective.damping_scales.empty())
    throw InputError("there are damping scales, but no damping");
  if (objective.damping && A.rows + A.cols > max_dimension)
    throw InputError(fmt::format("with damping, rows and columns together can be at most {}", max_dimension));
}

void check_column(Index column, Index cols) {
  if (column < 0 || column >= cols)
    throw InputError(fmt::format("there is no column {} (counting from 0) among {}", column, cols));
}

std::vector<Index32> positions_among_last_columns(const QrOptions& options, Index cols) {
  std::vector<Index32> last_positions(options.last_columns.empty() ? 0 : cols, -1);
  for (Index32 position = 0; const Index column : options.last_columns) {
    check_column(column, cols);
    if (std::exchange(last_positions[column], position++) >= 0)
      throw InputError(fmt::format("column {} (counting from 0) is among the last ones twice", column));
  }
  return last_positions;
}

void check_options(const QrOptions& options, const SparsePattern& A) {
  check_objective(options.objective, A);
  positions_among_last_columns(options, A.cols);
  if (options.dense_row_length.value_or(1) < 1)
    throw InputError(fmt::format("a dense row has at least 1 entry, not {}", *options.dense_row_length));
  if (options.expected_factorizations < 1) {
    throw InputError(
        fmt::format("at least 1 factorization must be expected, not {}", options.expected_factorizations));
  }
  if (options.tolerance && !is_size(*options.tolerance)) {
    throw InputError(fmt::format("the tolerance must be a finite number that is not negative, not {}",
                                 *options.tolerance));
  }
  if (options.absolute_tolerance && !options.tolerance)
    throw InputError("an absolute tolerance needs a value");
  constexpr int most_ranks = 1 << 16;
  if (const int ranks = options.ranks.value_or(1); ranks < 1 || ranks > most_ranks)
    throw InputError(fmt::format("the number of ranks must be from 1 to {}, not {}", most_ranks, ranks));
  constexpr Index largest_tile = 1 << 16;
  if (const Index tile = options.tile_size.value_or(block_size);
      tile < block_size || tile > largest_tile || tile % block_size != 0) {
    throw InputError(fmt::format("the tile size must be a multiple of {0} from {0} to {1}, not {2}",
                                 block_size, largest_tile, tile));
  }
}

template <class T>
void check_matrix(SparseView<T> A, const symbolic::Host& host, const char* name) {
  // Steps can vouch for a matrix. What is wrong with one is found in order, so that the first fault is named.
  if (std::ssize(A.values) == A.entries() && is_sound(A, host, [&](symbolic::Interval entries) {
        const std::span<const T> values = A.values.subspan(entries.first, entries.end - entries.first);
        return first_not_finite(values) == std::ssize(values);
      }))
    return;
  detail::check_sparse(A, A.values.size());
  if (const Index entry = first_not_finite(A.values); entry < A.entries()) {
    const Index column =
        std::upper_bound(A.column_starts.begin(), A.column_starts.end(), entry) - A.column_starts.begin() - 1;
    refuse_entry(name, A.row_indices[entry], column, A.values[entry]);
  }
}

template <class T>
void check_finite(const char* name, StridedView<const T> A) {
  for (Index j = 0; j < A.cols() && A.rows() > 0; ++j) {
    for (Index i = 0; i < A.rows(); ++i) {
      if (!is_finite(A(i, j))) refuse_entry(name, i, j, A(i, j));
    }
  }
}

template <class T>
void check_right_hand_sides(StridedView<const T> B, Index rows) {
  check_operand(B);
  if (B.rows() != rows)
    throw InputError(fmt::format("the right-hand side has {} rows, but the matrix has {}", B.rows(), rows));
  check_finite("the right-hand side", B);
}

template <class T>
void check_solution(const DenseMatrix<T>& X) {
  if (first_not_finite(X.values()) < std::ssize(X.values())) {
    throw Error(
        "the solution overflows; rescale the problem, or raise the tolerance if it is nearly singular");
  }
}

#define TESSERA_INSTANTIATE(T)                                                   \
  template void check_matrix(SparseView<T>, const symbolic::Host&, const char*); \
  template void check_right_hand_sides(StridedView<const T>, Index);             \
  template void check_finite(const char*, StridedView<const T>);                 \
  template void check_solution(const DenseMatrix<T>&);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
