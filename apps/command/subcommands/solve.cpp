#include <fmt/format.h>

#include <map>
#include <optional>
#include <set>

#include <tessera/tessera.hpp>

#include "commands.hpp"
#include "files.hpp"
#include "interrupt.hpp"
#include "progress.hpp"
#include "subcommands/solve_constraints.hpp"

namespace tessera::command {
namespace {

struct SolveArguments {
  std::string matrix;
  std::optional<std::string> right_hand_side;
  std::optional<std::string> output;
  std::optional<std::string> weights;
  std::optional<std::string> damping_scales;
  std::vector<Index> last_columns;
  ConstraintArguments constraints;
  Products products;
  std::string ordering = "auto";
  std::string solution = "min-norm";
  std::string precision = "double";
  std::optional<std::string> device;
  bool no_q = false;
  bool no_split = false;
  bool json = false;
  bool dry_run = false;
  RuntimeOptions runtime;
  QrOptions qr;
};

std::map<std::string, Ordering> orderings() {
  std::map<std::string, Ordering> by_name;
  for (const Ordering ordering : {Ordering::automatic, Ordering::amd, Ordering::colamd, Ordering::metis,
                                  Ordering::natural, Ordering::dissection}) {
    by_name.emplace(name_of(ordering), ordering);
  }
  return by_name;
}

template <class T>
DenseMatrix<T> times_ones(const SparseMatrix<T>& A, const std::string& path) {
  DenseMatrix<T> b(A.rows(), 1);
  const DenseMatrix<T> ones(A.cols(), 1, std::vector<T>(A.cols(), T(1)));
  multiply_add<T>(T(1), A, ones, b);
  if (!std::all_of(b.values().begin(), b.values().end(), is_finite<T>)) {
    throw InputError(path + ": the sum of a row overflows, so a right-hand side has to be given");
  }
  return b;
}

template <class T>
double distance_from_ones(const DenseMatrix<T>& x) {
  double largest = 0;
  for (const T value : x.values()) largest = std::max<double>(largest, std::abs(value - T(1)));
  return largest;
}

/// One number that is not negative for each of the matrix's rows or columns.
std::vector<double> read_factors(const std::optional<std::string>& path, Index count, const char* what,
                                 const Runtime& runtime) {
  if (!path) return {};
  MatrixFile file(*path, {runtime.machine().memory_limit, count});
  if (file.rows() != count || file.cols() != 1) {
    const std::string cause = file.why_rows_differ_from(count);
    throw InputError(fmt::format(
        "{}: it is {} x {}, but a column with a number for each of the matrix's {} {} is needed{}", *path,
        file.rows(), file.cols(), count, what, cause.empty() ? "" : "; " + cause));
  }
  print_warnings(file);
  const DenseMatrix<double> column = file.read_dense<double>();
  for (Index i = 0; i < count; ++i) {
    if (column(i, 0) < 0)
      throw InputError(fmt::format("{}: number {} is negative ({})", *path, i + 1, column(i, 0)));
  }
  return {column.values().begin(), column.values().end()};
}

QrOptions options_for(const SolveArguments& arguments, const SparsePattern& A, const Runtime& runtime) {
  QrOptions options = arguments.qr;
  options.ordering = orderings().at(arguments.ordering);
  options.solution = arguments.solution == "basic" ? Solution::basic : Solution::minimum_norm;
  options.keep_q = !arguments.no_q;
  if (arguments.device) options.device = *arguments.device == "cuda" ? Device::cuda : Device::cpu;
  if (arguments.no_split || arguments.products.r || arguments.products.permutation)
    options.dense_row_length = QrOptions::never_split;
  options.objective.weights = read_factors(arguments.weights, A.rows, "rows", runtime);
  options.objective.damping_scales = read_factors(arguments.damping_scales, A.cols, "columns", runtime);
  std::vector<bool> is_named(arguments.last_columns.empty() ? 0 : A.cols);
  for (const Index column : arguments.last_columns) {
    if (column < 1 || column > A.cols)
      throw InputError(fmt::format("--last: the columns are 1 to {}, not {}", A.cols, column));
    if (is_named[column - 1]) throw InputError(fmt::format("--last: column {} is named twice", column));
    is_named[column - 1] = true;
    options.last_columns.push_back(column - 1);
  }
  return options;
}

template <class T>
LeastSquares<DenseMatrix<T>> solve_until_interrupted(const SolveArguments& arguments, Runtime& runtime,
                                                     const SparseMatrix<T>& A, const DenseMatrix<T>& B,
                                                     const ConstraintFiles::Read<T>& constraints,
                                                     QrOptions options, Writes& writes, Report& report) {
  const Interrupt interrupt;
  options.stop = interrupt.token();
  const ConstraintArguments& asked = arguments.constraints;
  if (!arguments.products.any() && !asked.any()) return least_squares(runtime, A, B, options);
  ConstrainedLeastSquares<T> solved;
  if (arguments.products.any()) {
    SparseQR<T> qr =
        asked.matrix ? SparseQR<T>(runtime, A, constraints.C, options) : SparseQR<T>(runtime, A, options);
    solved.x = qr.solve(B, constraints.D);
    solved.multipliers = qr.multipliers(solved.x, B);
    find_products(arguments.products, qr, solved.x, B, writes, report);
    solved.summary = qr.summary();
  } else {
    solved = constrained_least_squares(runtime, A, B, constraints.view(), options);
  }
  describe_constraints(asked, constraints.view(), solved, writes, report);
  return {std::move(solved.x), solved.summary};
}

template <class T>
Report solve(const SolveArguments& arguments, Runtime& runtime, MatrixFile& matrix,
             std::optional<MatrixFile>& right_hand_side, ConstraintFiles& constraint_files,
             Progress& progress) {
  const SparseMatrix<T> A = in_phase("read", [&] { return matrix.read_sparse<T>(); });
  const DenseMatrix<T> B = right_hand_side
                               ? in_phase("read", [&] { return right_hand_side->read_dense<T>(); })
                               : times_ones(A, arguments.matrix);
  const auto constraints = constraint_files.read<T>();
  const auto input = runtime.set_aside(A.values().size_bytes() + A.view().row_indices.size_bytes() +
                                       A.view().column_starts.size_bytes() + B.values().size_bytes());
  QrOptions options = options_for(arguments, A.view(), runtime);
  options.progress = [&](std::string_view phase, double fraction) { progress.show(phase, fraction); };

  const std::string type = (is_complex<T> ? "complex " : "") + arguments.precision;
  Report report;
  report.json = {{"rows", A.rows()},
                 {"cols", A.cols()},
                 {"entries", A.entries()},
                 {"right_hand_sides", B.cols()},
                 {"type", type},
                 {"threads", runtime.machine().threads},
                 {"ranks", runtime.machine().ranks},
                 {"gpus", runtime.machine().gpus},
                 {"policy", runtime.machine().policy}};
  report.lines = {{"matrix", fmt::format("{} x {}, {} entries, {}", A.rows(), A.cols(), A.entries(), type)}};
  if (arguments.dry_run) {
    const double bytes_before = peak_process_bytes();
    describe_plan(plan_least_squares(runtime, A.view(), B.cols(), options), runtime, bytes_before, report);
    progress.erase();
    return report;
  }

  Writes writes;
  Report products;
  const auto [X, summary] =
      solve_until_interrupted(arguments, runtime, A, B, constraints, options, writes, products);
  progress.erase();
  in_phase("write", [&] {
    if (arguments.output) OutputFile(*arguments.output).write(X);
    for (const auto& write : writes) write();
  });
  const bool unique = summary.rank == A.cols();
  report.json.update(
      nlohmann::ordered_json{{"solution", arguments.solution}, {"known_solution", !right_hand_side}});
  report.lines.emplace_back(
      "rank", unique ? fmt::format("{}", summary.rank)
                     : fmt::format("{} of {} columns, so there are many solutions; this is the {} one",
                                   summary.rank, A.cols(), arguments.solution));
  if (!summary.transposed)
    describe_columns("dependent_columns", "dependent", summary.dependent_columns, report);
  if (!right_hand_side) {
    std::string text = "none given, so b = A x for the known solution x = (1, ..., 1)";
    if (unique && options.objective.damping.value_or(0) == 0 && !arguments.constraints.any()) {
      report.json["solution_error"] = distance_from_ones(X);
      text += fmt::format("; largest error {:.1e}", distance_from_ones(X));
    }
    report.lines.insert(report.lines.begin() + 1, {"right-hand side", text});
  } else if (!arguments.right_hand_side) {
    report.lines.insert(report.lines.begin() + 1, {"right-hand side", right_hand_side->name()});
  }
  const Phase phase("measure the error");
  const auto [residual, backward_error] = measure_accuracy<T>(A, X, B, options.objective);
  describe(summary, residual, arguments.constraints.any() ? std::nullopt : std::optional(backward_error),
           report);
  const Traffic traffic = runtime.traffic();
  report.json.update(
      {{"bytes_to_gpus", traffic.bytes_to_gpus}, {"bytes_from_gpus", traffic.bytes_from_gpus}});
  if (traffic.bytes_to_gpus > 0) {
    report.lines.emplace_back(
        "GPU copies",
        fmt::format("{} there and {} back", format_bytes(static_cast<double>(traffic.bytes_to_gpus)),
                    format_bytes(static_cast<double>(traffic.bytes_from_gpus))));
  }
  if (!products.json.is_null()) report.json.update(products.json);
  report.lines.insert(report.lines.end(), products.lines.begin(), products.lines.end());
  report.lines.emplace_back("solution", arguments.output ? "written to " + *arguments.output
                                                         : "not written; give -o FILE to keep it");
  return report;
}

/// Checks all of them before the work. Returns the one that goes to standard output, if any does.
std::string check_outputs(const SolveArguments& arguments, const Runtime& runtime) {
  std::vector<std::optional<std::string>> paths = arguments.products.paths();
  const ConstraintArguments& constraints = arguments.constraints;
  paths.insert(paths.end(), {arguments.output, constraints.multipliers});
  std::erase(paths, std::nullopt);
  std::set<std::filesystem::path> destinations;
  std::string piped;
  for (const std::optional<std::string>& path : paths) {
    open_output(path,
                {arguments.matrix, arguments.right_hand_side.value_or(""), arguments.weights.value_or(""),
                 arguments.damping_scales.value_or(""), constraints.matrix.value_or(""),
                 constraints.right_hand_side.value_or(""), constraints.lower.value_or(""),
                 constraints.upper.value_or(""), constraints.start.value_or(""), runtime.profile()->path()});
    if (!destinations.insert(destination_of(*path)).second)
      throw InputError(*path + ": two results would go to this file; give each its own");
    if (is_standard_output(*path)) piped = *path;
  }
  return piped;
}

/// Sets `piped` to the result that goes to standard output, if any does.
Report read_and_solve(const SolveArguments& arguments, Runtime& runtime, std::string& piped) {
  if (arguments.device == "cuda" && runtime.machine().gpus == 0) {
    throw InputError(fmt::format("--device cuda: there is no GPU{}",
                                 runtime.machine().built_with_cuda ? "" : ", as this build has no CUDA"));
  }
  piped = check_outputs(arguments, runtime);
  warn_about_profile(runtime, arguments.runtime);
  Progress progress;
  progress.show("read");
  const ReadOptions limit{runtime.machine().memory_limit};
  MatrixFile matrix = in_phase("read", [&] { return MatrixFile(arguments.matrix, limit); });
  std::optional<MatrixFile> b;
  if (arguments.right_hand_side) {
    b.emplace(*arguments.right_hand_side, ReadOptions{limit.memory_limit, matrix.rows()});
  } else {
    b = matrix.right_hand_side();
  }
  if (b) check_length(*b, "the right-hand side", matrix, matrix.rows(), "rows");
  print_warnings(matrix);
  // Refuses a vast and nearly empty matrix from its header, before any vector of its size is made.
  require_memory_for_qr(runtime, matrix.rows(), matrix.cols());

  ConstraintFiles constraints(arguments.constraints, matrix, limit.memory_limit);

  return in_scalar_type(
      matrix.is_complex() || (b && b->is_complex()) || constraints.is_complex(), arguments.precision,
      [&]<class T>(T /*zero*/) { return solve<T>(arguments, runtime, matrix, b, constraints, progress); });
}

void run_solve(const SolveArguments& arguments) {
  Runtime runtime(arguments.runtime);
  Report report;
  std::string piped;
  on_first_rank(runtime, [&] { report = read_and_solve(arguments, runtime, piped); });
  if (!arguments.dry_run) describe_ranks(runtime, report);
  report.print(arguments.json, piped);
}

void add_objective_options(CLI::App& solve, SolveArguments& arguments) {
  solve.add_option("--weights", arguments.weights, "A column of weights for the squared residuals")
      ->type_name("FILE");
  CLI::Option* const damping =
      solve
          .add_option("--damping", arguments.qr.objective.damping, "Add LAMBDA^2 |Dx|^2 to what is minimised")
          ->type_name("LAMBDA");
  solve
      .add_option("--damping-scales", arguments.damping_scales,
                  "A column with the diagonal of D; by default ones")
      ->type_name("FILE")
      ->needs(damping);
}

void add_product_options(CLI::App& solve, Products& products) {
  const auto add_file = [&](const char* name, std::optional<std::string>& path, const char* help) {
    return solve.add_option(name, path, help)->type_name("FILE");
  };
  add_file("--std-errors", products.standard_errors, "Where to write the standard errors of X");
  CLI::Option* const covariance = add_file("--covariance", products.covariance,
                                           "Where to write the diagonal blocks of the inverse of A'A");
  solve.add_option("--covariance-block", products.covariance_block, "The size of those blocks")
      ->check(CLI::Range(Index{1}, Index{max_dimension}))
      ->capture_default_str()
      ->needs(covariance);
  add_file("--null-space", products.null_space, "Where to write a basis of the null space");
  add_file("--r-factor", products.r, "Where to write R, of A P = Q R");
  add_file("--permutation", products.permutation, "Where to write P");
  solve.add_flag("--condition", products.condition, "Estimate the condition number");
}

}  // namespace

void add_solve(CLI::App& app) {
  const auto arguments = std::make_shared<SolveArguments>();
  CLI::App& solve =
      *app.add_subcommand("solve", "Solve min |AX - B| for a sparse matrix of any shape and rank");
  solve.add_option("A", arguments->matrix, matrix_formats)->required()->type_name("FILE");
  solve
      .add_option("B", arguments->right_hand_side,
                  "The same; by default the one that comes with A, or else A times ones")
      ->type_name("FILE");
  solve
      .add_option("-o,--output", arguments->output,
                  "Where to write X: .csv, .npy or else Matrix Market; - is standard output")
      ->type_name("FILE");
  solve.add_option("--ordering", arguments->ordering, "The order of elimination")
      ->check(CLI::IsMember(orderings()))
      ->capture_default_str();
  solve.add_option("--expected-factorizations", arguments->qr.expected_factorizations,
                   "Search for an order as if the pattern were factorized so often");
  solve.add_option("--tolerance", arguments->qr.tolerance,
                   "Singular values up to this share of the largest count as zero");
  solve.add_option("--solution", arguments->solution, "Which solution, when there are many")
      ->check(CLI::IsMember({"min-norm", "basic"}))
      ->capture_default_str();
  solve
      .add_option("--last", arguments->last_columns, "Columns to eliminate last, counting from 1, as in 7,8")
      ->delimiter(',')
      ->allow_extra_args(false);
  solve.add_flag("--no-q", arguments->no_q, "Never keep Q; refine the solution instead");
  solve.add_flag("--no-split", arguments->no_split, "Keep dense rows in R");
  solve.add_option("--planned-threads", arguments->runtime.planned_threads,
                   "Cut the work as for this many CPU workers, so that a trace foretells a larger machine");
  solve.add_option("--ranks", arguments->qr.ranks,
                   "Spread the factors over this many of mpirun's ranks; a dry run needs none started");
  solve.add_option("--device", arguments->device, "Send every task that can run there to this back end")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  add_objective_options(solve, *arguments);
  add_product_options(solve, arguments->products);
  add_arithmetic_options(solve, arguments->runtime, arguments->precision);
  solve.add_flag("--dry-run", arguments->dry_run, "Only analyse, and predict the time and the peak memory");
  add_constraint_options(solve, arguments->constraints);
  solve.add_flag("--json", arguments->json, "Print the summary as JSON");
  solve.callback([arguments] { run_solve(*arguments); });
}

}  // namespace tessera::command
