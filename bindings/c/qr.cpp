#include "qr.hpp"

#include <tessera/dense_qr.hpp>
#include <tessera/sparse_qr.hpp>

#include "matrices.hpp"

namespace tessera::c {
namespace {

struct Factors {
  std::shared_ptr<Runtime> runtime;
  int base;
  AnyScalar<SparseQR> qr;
};

std::vector<Index> shifted(std::vector<Index> columns, int by) {
  // No column is so far out, and the sum must not overflow.
  for (Index& column : columns) column = std::clamp<Index>(column, -max_dimension, 2 * max_dimension) + by;
  return columns;
}

std::vector<Index> indices_of(const tessera_dense* matrix, Index cols, int base, const char* name) {
  const Columns<Index> columns(matrix, name);
  const MatrixView<const Index> view = columns;
  if (view.cols() != cols)
    throw InputError(fmt::format("{} has {} columns, and must have {}", name, view.cols(), cols));
  std::vector<Index> indices;
  for (Index i = 0; i < view.rows(); ++i) {
    for (Index j = 0; j < cols; ++j) indices.push_back(view(i, j));
  }
  return shifted(std::move(indices), -base);
}

Objective read_objective(OptionReader& read) {
  Objective objective;
  read("weights", objective.weights);
  read("damping", objective.damping);
  read("damping_scales", objective.damping_scales);
  return objective;
}

}  // namespace

Bounds read_bounds(OptionReader& read) {
  Bounds bounds;
  read("lower", bounds.lower);
  read("upper", bounds.upper);
  return bounds;
}

QrOptions read_qr_options(OptionReader& read, int base, QrOptions asked) {
  asked.objective = read_objective(read);
  asked.progress = read.values().progress;
  asked.stop = current_stop();
  read("ordering", asked.ordering, {"auto", "amd", "colamd", "metis", "natural", "dissection"});
  read("expected_factorizations", asked.expected_factorizations);
  read("solution", asked.solution, {"minimum_norm", "basic"});
  read("tolerance", asked.tolerance);
  read("absolute_tolerance", asked.absolute_tolerance);
  read("last_columns", asked.last_columns);
  read("damped_covariance", asked.damped_covariance);
  read("keep_q", asked.keep_q);
  read("dense_row_length", asked.dense_row_length);
  read("tile_size", asked.tile_size);
  read("batches", asked.batches);
  read("ranks", asked.ranks);
  if (read.asks_for("device")) read("device", asked.device.emplace(), {"cpu", "cuda"});
  asked.last_columns = shifted(asked.last_columns, -base);
  return asked;
}

namespace {

QrOptions read_qr_options(const tessera_values* options, int base) {
  OptionReader read(options);
  QrOptions asked = c::read_qr_options(read, base);
  read.finish();
  return asked;
}

template <class T>
StridedView<const T> view_or_nothing(const tessera_dense* matrix, const char* name) {
  return matrix != nullptr ? view_of<T>(matrix, name) : StridedView<T>();
}

enum class Fields : std::uint8_t { all, planned };

void give(const QrSummary& found, int base, tessera_values** place, Fields fields = Fields::all) {
  Values summary;
  const auto add = [&]<class Field>(const std::string& name, const Field& field) {
    if constexpr (std::same_as<Field, Ordering>) {
      summary.set(name, name_of(field));
    } else if constexpr (std::same_as<Field, std::vector<Index>>) {
      summary.set(name, shifted(field, base));
    } else if constexpr (std::ranges::range<Field>) {
      summary.set(name, field);
    } else if constexpr (std::same_as<Field, QrSummary::Seconds>) {
      // As in "solve_seconds" and "solve_predicted_seconds".
      summary.set("analyse_" + name, field.analyse);
      summary.set("factorize_" + name, field.factorize);
      summary.set("solve_" + name, field.solve);
    } else {
      summary.set(name, static_cast<double>(field));
    }
  };
  if (fields == Fields::all) {
    QrSummary::for_each_field(found, add);
  } else {
    QrSummary::for_each_planned_field(found, add);
  }
  c::give(std::move(summary), place);
}

/// Calls body with the factors, and the base of their indices.
tessera_status with_factors(tessera_qr* handle, const auto& body) {
  return guarded([&] {
    Factors& factors = held<Factors>(handle, "the factorization");
    // Each thread obeys its own stop.
    std::optional<Scope> scope;
    if (current_stop().stop_possible()) scope.emplace(*factors.runtime, ScopeOptions{.stop = current_stop()});
    std::visit([&](auto& qr) { body(qr, factors.base); }, factors.qr);
  });
}

}  // namespace
}  // namespace tessera::c

using namespace tessera;
using namespace tessera::c;

tessera_status tessera_least_squares(tessera_runtime* runtime, const tessera_sparse* A,
                                     const tessera_dense* B, const tessera_values* options, tessera_dense* X,
                                     tessera_values** summary) {
  return guarded([&] {
    if (summary != nullptr) cleared(summary);
    with_scalar(required(A, "A").type, [&]<class T>(T) {
      const BorrowedSparse<T> matrix = borrow<T>(A);
      const Columns<T> right(B, "B");
      auto solved = least_squares<T>(*runtime_of(runtime), matrix.view(), MatrixView<const T>(right),
                                     read_qr_options(options, A->base));
      give(std::move(solved.x), X, "X");
      give(solved.summary, A->base, summary);
    });
  });
}

tessera_status tessera_constrained_least_squares(tessera_runtime* runtime, const tessera_sparse* A,
                                                 const tessera_dense* B,
                                                 const tessera_constraints* constraints,
                                                 const tessera_values* options, tessera_dense* X,
                                                 tessera_dense* multipliers, tessera_dense* active,
                                                 tessera_values** summary) {
  return guarded([&] {
    if (summary != nullptr) cleared(summary);
    const tessera_constraints given = constraints != nullptr ? *constraints : tessera_constraints{};
    with_scalar(required(A, "A").type, [&]<class T>(T) {
      OptionReader read(options);
      Constraints<T> asked{{},
                           view_or_nothing<T>(given.D, "D"),
                           read_bounds(read),
                           view_or_nothing<T>(given.start, "the start")};
      const QrOptions how = read_qr_options(read, A->base);
      read.finish();
      const SparseMatrix<T> C =
          given.C != nullptr ? SparseMatrix<T>(borrow<T>(given.C, "C").view()) : SparseMatrix<T>();
      asked.C = C;
      auto solved = constrained_least_squares<T>(*runtime_of(runtime), borrow<T>(A).view(),
                                                 view_of<T>(B, "B"), asked, how);
      give(std::move(solved.x), X, "X");
      if (multipliers != nullptr)
        give(std::move(solved.multipliers), multipliers, "the matrix of multipliers");
      if (active != nullptr) give(std::move(solved.active), active, "the active set");
      give(solved.summary, A->base, summary);
    });
  });
}

tessera_status tessera_plan_least_squares(tessera_runtime* runtime, const tessera_sparse* A,
                                          int64_t right_hand_sides, const tessera_values* options,
                                          tessera_values** summary) {
  return guarded([&] {
    tessera_values*& place = cleared(summary);
    with_scalar(required(A, "A").type, [&]<class T>(T) {
      give(plan_least_squares<T>(*runtime_of(runtime), borrow<T>(A).view(), right_hand_sides,
                                 read_qr_options(options, A->base)),
           A->base, &place, Fields::planned);
    });
  });
}

tessera_status tessera_dense_least_squares(tessera_runtime* runtime, const tessera_dense* A,
                                           const tessera_dense* B, tessera_dense* X,
                                           tessera_values** summary) {
  return guarded([&] {
    if (summary != nullptr) cleared(summary);
    with_scalar(required(A, "A").type, [&]<class T>(T) {
      auto solved = least_squares(*runtime_of(runtime), StridedView<const T>(view_of<T>(A, "A")),
                                  view_of<T>(B, "B"), {.stop = current_stop()});
      give(std::move(solved.x), X, "X");
      give(solved.summary, 0, summary);
    });
  });
}

tessera_status tessera_dense_qr(tessera_runtime* runtime, const tessera_dense* A, tessera_dense* Q,
                                tessera_dense* R) {
  return guarded([&] {
    const std::shared_ptr<Runtime> running = runtime_of(runtime);
    with_scalar(required(A, "A").type, [&]<class T>(T) {
      const DenseQR<T> qr(*running, StridedView<const T>(view_of<T>(A, "A")), {.stop = current_stop()});
      if (Q != nullptr) give(qr.q(), Q, "Q");
      if (R != nullptr) give(qr.r(), R, "R");
    });
  });
}

tessera_status tessera_qr_create(tessera_runtime* runtime, const tessera_sparse* A,
                                 const tessera_values* options, tessera_qr** qr) {
  return tessera_qr_create_constrained(runtime, A, nullptr, options, qr);
}

tessera_status tessera_qr_create_constrained(tessera_runtime* runtime, const tessera_sparse* A,
                                             const tessera_sparse* C, const tessera_values* options,
                                             tessera_qr** qr) {
  return guarded([&] {
    tessera_qr*& place = cleared(qr);
    const std::shared_ptr<Runtime> running = runtime_of(runtime);
    with_scalar(required(A, "A").type, [&]<class T>(T) {
      const BorrowedSparse<T> matrix = borrow<T>(A);
      const QrOptions how = read_qr_options(options, A->base);
      SparseQR<T> factors = C != nullptr ? SparseQR<T>(*running, matrix.view(), borrow<T>(C, "C").view(), how)
                                         : SparseQR<T>(*running, matrix.view(), how);
      factors.set_stop({});
      create<Factors>(place, running, A->base, std::move(factors));
    });
  });
}

tessera_status tessera_qr_solve(tessera_qr* qr, const tessera_dense* B, tessera_dense* X) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    give(factors.solve(Columns<T>(B, "B")), X, "X");
  });
}

tessera_status tessera_qr_solve_constrained(tessera_qr* qr, const tessera_dense* B, const tessera_dense* D,
                                            tessera_dense* X) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    give(factors.solve(Columns<T>(B, "B"), Columns<T>(D, "D")), X, "X");
  });
}

tessera_status tessera_qr_multipliers(tessera_qr* qr, const tessera_dense* X, const tessera_dense* B,
                                      tessera_dense* multipliers) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    give(factors.multipliers(Columns<T>(X, "X"), Columns<T>(B, "B")), multipliers,
         "the matrix of multipliers");
  });
}

tessera_status tessera_qr_refactorize(tessera_qr* qr, const tessera_sparse* A, const tessera_values* change) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    OptionReader read(change);
    const Objective objective = read_objective(read);
    read.finish();
    A != nullptr ? factors.refactorize(borrow<T>(A).view(), objective) : factors.reweight(objective);
  });
}

tessera_status tessera_qr_summary(tessera_qr* qr, tessera_values** summary) {
  return with_factors(
      qr, [&](auto& factors, int base) { give(factors.copy_of_summary(), base, &cleared(summary)); });
}

tessera_status tessera_qr_dependent_columns(tessera_qr* qr, tessera_dense* columns) {
  return with_factors(qr, [&](auto& factors, int base) {
    give(shifted(factors.dependent_columns(), base), columns, "the list of columns");
  });
}

tessera_status tessera_qr_null_space(tessera_qr* qr, tessera_sparse* N) {
  return with_factors(qr, [&](auto& factors, int base) { give(factors.null_space(), base, N); });
}

tessera_status tessera_qr_estimable(tessera_qr* qr, tessera_dense* flags) {
  return with_factors(qr, [&](auto& factors, int /*base*/) {
    const std::vector<bool> is_fixed = factors.estimable();
    give(std::vector<Index>(is_fixed.begin(), is_fixed.end()), flags, "the list of flags");
  });
}

tessera_status tessera_qr_condition(tessera_qr* qr, double* as_given, double* unit_columns) {
  return with_factors(qr, [&](auto& factors, int /*base*/) {
    const Condition condition = factors.condition();
    required(as_given, "as_given") = condition.as_given;
    required(unit_columns, "unit_columns") = condition.unit_columns;
  });
}

tessera_status tessera_qr_covariance(tessera_qr* qr, const tessera_dense* entries, tessera_dense* values) {
  return with_factors(qr, [&](auto& factors, int base) {
    const std::vector<Index> indices = indices_of(entries, 2, base, "the list of entries");
    std::vector<std::pair<Index, Index>> pairs;
    for (std::size_t k = 0; k < indices.size(); k += 2) pairs.emplace_back(indices[k], indices[k + 1]);
    give(factors.covariance(pairs), values, "the list of values");
  });
}

tessera_status tessera_qr_covariance_blocks(tessera_qr* qr, const tessera_dense* columns,
                                            const tessera_dense* sizes, tessera_dense* values) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int base) {
    const std::vector<Index> listed = indices_of(columns, 1, base, "the list of columns");
    const InputError mismatch(
        fmt::format("the sizes of the blocks must add up to their {} columns", listed.size()));
    std::vector<std::vector<Index>> blocks;
    auto next = listed.begin();
    for (const Index size : indices_of(sizes, 1, 0, "the list of sizes")) {
      if (size < 0 || size > listed.end() - next) throw InputError(mismatch);
      blocks.emplace_back(next, next + size);
      next += size;
    }
    if (next != listed.end()) throw InputError(mismatch);
    std::vector<T> all;
    for (const DenseMatrix<T>& block : factors.covariance_blocks(blocks))
      all.insert(all.end(), block.values().begin(), block.values().end());
    give(std::move(all), values, "the list of values");
  });
}

tessera_status tessera_qr_standard_errors(tessera_qr* qr, const tessera_dense* X, const tessera_dense* B,
                                          tessera_dense* errors) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    give(factors.standard_errors(Columns<T>(X, "X"), Columns<T>(B, "B")), errors, "the matrix of errors");
  });
}

tessera_status tessera_qr_leverages(tessera_qr* qr, tessera_dense* leverages) {
  return with_factors(qr, [&](auto& factors, int /*base*/) {
    give(factors.leverages(), leverages, "the list of leverages");
  });
}

tessera_status tessera_qr_solve_normal_equations(tessera_qr* qr, const tessera_dense* C, tessera_dense* X) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    give(factors.solve_normal_equations(Columns<T>(C, "C")), X, "X");
  });
}

tessera_status tessera_qr_solve_adjoint(tessera_qr* qr, const tessera_dense* C, tessera_dense* Y) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    give(factors.solve_adjoint(Columns<T>(C, "C")), Y, "Y");
  });
}

tessera_status tessera_qr_r(tessera_qr* qr, tessera_sparse* R) {
  return with_factors(qr, [&](auto& factors, int base) { give(factors.r(), base, R); });
}

tessera_status tessera_qr_column_order(tessera_qr* qr, tessera_dense* columns) {
  return with_factors(qr, [&](auto& factors, int base) {
    give(shifted(factors.column_order(), base), columns, "the list of columns");
  });
}

tessera_status tessera_qr_multiply_q(tessera_qr* qr, tessera_operation operation, const tessera_dense* X,
                                     tessera_dense* Y) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    give(factors.multiply_q(from_c(operation), Columns<T>(X, "X")), Y, "Y");
  });
}

tessera_status tessera_qr_solve_r(tessera_qr* qr, tessera_operation operation, const tessera_dense* X,
                                  tessera_dense* Y) {
  return with_factors(qr, [&]<class T>(SparseQR<T>& factors, int /*base*/) {
    give(factors.solve_r(from_c(operation), Columns<T>(X, "X")), Y, "Y");
  });
}
