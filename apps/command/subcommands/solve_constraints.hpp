#pragma once

// The constraints and bounds that `solve` may be given.

#include <fmt/format.h>

#include <tessera/constraints.hpp>

#include "commands.hpp"
#include "subcommands/solve_products.hpp"

namespace tessera::command {

struct ConstraintArguments {
  std::optional<std::string> matrix;
  std::optional<std::string> right_hand_side;
  /// Each is a number or a file.
  std::optional<std::string> lower;
  std::optional<std::string> upper;
  std::optional<std::string> start;
  std::optional<std::string> multipliers;

  bool has_bounds() const { return lower || upper; }
  bool any() const { return matrix || has_bounds(); }
};

/// The files that they name, with their sizes checked against A's.
class ConstraintFiles {
 public:
  ConstraintFiles(const ConstraintArguments& arguments, const MatrixFile& A, std::size_t memory_limit)
      : memory_limit_(memory_limit),
        bounds_{read_bounds(arguments.lower, A, "the list of lower bounds"),
                read_bounds(arguments.upper, A, "the list of upper bounds")} {
    if (arguments.matrix) {
      matrix_.emplace(*arguments.matrix, ReadOptions{memory_limit});
      if (matrix_->cols() != A.cols()) {
        throw InputError(fmt::format("{}: the constraints have {} columns, but {} has {}", matrix_->name(),
                                     matrix_->cols(), A.name(), A.cols()));
      }
      print_warnings(*matrix_);
    }
    if (arguments.right_hand_side) {
      right_hand_side_.emplace(*arguments.right_hand_side, ReadOptions{memory_limit, matrix_->rows()});
      check_length(*right_hand_side_, "the right-hand side", *matrix_, matrix_->rows(), "rows");
    }
    if (arguments.start) {
      start_.emplace(*arguments.start, ReadOptions{memory_limit, A.cols()});
      check_length(*start_, "the start", A, A.cols(), "columns");
    }
  }

  bool is_complex() const {
    return (matrix_ && matrix_->is_complex()) || (right_hand_side_ && right_hand_side_->is_complex());
  }

  template <class T>
  struct Read {
    SparseMatrix<T> C;
    DenseMatrix<T> D;
    Bounds bounds;
    DenseMatrix<T> start;

    Constraints<T> view() const { return {C, D, bounds, start}; }
  };

  template <class T>
  Read<T> read() {
    return {matrix_ ? matrix_->read_sparse<T>() : SparseMatrix<T>(),
            right_hand_side_ ? right_hand_side_->read_dense<T>() : DenseMatrix<T>(), bounds_,
            start_ ? start_->read_dense<T>() : DenseMatrix<T>()};
  }

 private:
  std::vector<double> read_bounds(const std::optional<std::string>& text, const MatrixFile& A,
                                  const char* what) const {
    if (!text) return {};
    if (double number = 0; CLI::detail::lexical_cast(*text, number) && !text->empty()) return {number};
    MatrixFile file(*text,
                    {.memory_limit = memory_limit_, .vector_length = A.cols(), .allows_infinity = true});
    check_length(file, what, A, A.cols(), "columns");
    if (file.cols() != 1)
      throw InputError(fmt::format("{}: {} has {} columns, and must have 1", file.name(), what, file.cols()));
    const DenseMatrix<double> column = file.read_dense<double>();
    return {column.values().begin(), column.values().end()};
  }

  std::size_t memory_limit_;
  Bounds bounds_;
  std::optional<MatrixFile> matrix_;
  std::optional<MatrixFile> right_hand_side_;
  std::optional<MatrixFile> start_;
};

template <class T>
void describe_constraints(const ConstraintArguments& arguments, const Constraints<T>& constraints,
                          const ConstrainedLeastSquares<T>& solved, Writes& writes, Report& report) {
  if (arguments.matrix) {
    const StridedView<const T> D = constraints.D;
    DenseMatrix<T> R(constraints.C.rows, solved.x.cols());
    for (Index k = 0; k < R.cols() && D.cols() > 0; ++k) {
      for (Index i = 0; i < R.rows(); ++i) R(i, k) = D(i, std::min(k, D.cols() - 1));
    }
    multiply_add<T>(T(-1), constraints.C, solved.x, R);
    const double residual = norm<T>(R.values());
    report.json.update({{"constraints", R.rows()}, {"constraint_residual_norm", residual}});
    report.lines.emplace_back("constraints",
                              fmt::format("{}, with a residual of {:.1e}", R.rows(), residual));
  }
  if (arguments.has_bounds()) {
    const auto lower = std::ranges::count(solved.active.values(), -1),
               upper = std::ranges::count(solved.active.values(), 1);
    report.json.update({{"on_lower_bounds", lower}, {"on_upper_bounds", upper}});
    report.lines.emplace_back(
        "bounds", fmt::format("{} entries are on a lower one, and {} on an upper one", lower, upper));
  }
  if (arguments.multipliers)
    write_later("multipliers", *arguments.multipliers, solved.multipliers, writes, report);
}

/// The options that they rule out must be there already.
inline void add_constraint_options(CLI::App& solve, ConstraintArguments& arguments) {
  CLI::Option* const matrix =
      solve.add_option("--constraints", arguments.matrix, "The matrix C of the constraints C X = D")
          ->type_name("FILE");
  solve.add_option("--constraint-rhs", arguments.right_hand_side, "D; by default zero")
      ->type_name("FILE")
      ->needs(matrix);
  solve.add_option("--multipliers", arguments.multipliers, "Where to write the constraints' multipliers")
      ->type_name("FILE")
      ->needs(matrix);
  const std::array bounds = {
      solve.add_option("--lower", arguments.lower, "A lower bound for all unknowns, or a column of them"),
      solve.add_option("--upper", arguments.upper, "The same for upper bounds")};
  solve.add_option("--start", arguments.start, "A guess at X, for a problem with bounds")->type_name("FILE");
  for (CLI::Option* const bound : bounds)
    bound->type_name("NUMBER|FILE")->excludes("--std-errors", "--covariance", "--null-space");
  for (CLI::Option* const option : {matrix, bounds[0], bounds[1]})
    option->excludes("--r-factor", "--permutation", "--condition", "--dry-run");
}

}  // namespace tessera::command
