#include <tessera/sparse_operator.hpp>

#include "matrices.hpp"
#include "values.hpp"

namespace tessera::c {
namespace {

template <template <class> class Class>
struct Converted {
  std::shared_ptr<Runtime> runtime;
  AnyScalar<Class> matrix;
};

template <template <class> class Class>
tessera_status with_matrix(const void* handle, const auto& body) {
  return guarded([&] { std::visit(body, held<Converted<Class>>(handle, "the converted matrix").matrix); });
}

ProductOptions read_product_options(const tessera_values* options) {
  ProductOptions asked;
  OptionReader read(options);
  read("symmetry", asked.symmetry, {"as_given", "symmetric", "hermitian"});
  read("expected_products", asked.expected_products);
  read("right_hand_sides", asked.right_hand_sides);
  read("operation", asked.operation, {"none", "transpose", "adjoint"});
  read("bands", asked.bands);
  if (read.asks_for("format")) asked.format = parse_sparse_format(read.values().text("format"));
  if (read.asks_for("device")) read("device", asked.device.emplace(), {"cpu", "cuda"});
  read.finish();
  return asked;
}

}  // namespace
}  // namespace tessera::c

using namespace tessera;
using namespace tessera::c;

tessera_status tessera_operator_create(tessera_runtime* runtime, const tessera_sparse* A,
                                       const tessera_values* options, tessera_operator** op) {
  return guarded([&] {
    tessera_operator*& place = cleared(op);
    const std::shared_ptr<Runtime> running = runtime_of(runtime);
    with_scalar(required(A, "A").type, [&]<class T>(T) {
      create<Converted<SparseOperator>>(
          place, running, SparseOperator<T>(*running, borrow<T>(A).view(), read_product_options(options)));
    });
  });
}

tessera_status tessera_operator_multiply(const tessera_operator* op, tessera_operation operation,
                                         const void* alpha, const tessera_dense* X, const void* beta,
                                         const tessera_dense* Y) {
  return with_matrix<SparseOperator>(op, [&]<class T>(const SparseOperator<T>& A) {
    A.multiply(number_or<T>(alpha, 1), view_of<T>(X, "X"), number_or<T>(beta, 0), view_of<T>(Y, "Y"),
               from_c(operation));
  });
}

tessera_status tessera_operator_update(tessera_operator* op, const tessera_sparse* A) {
  return with_matrix<SparseOperator>(
      op, [&]<class T>(SparseOperator<T>& matrix) { matrix.update(borrow<T>(A)); });
}

tessera_status tessera_operator_summary(const tessera_operator* op, tessera_values** summary) {
  return with_matrix<SparseOperator>(op, [&](const auto& A) {
    const ProductSummary& found = A.summary();
    Values values;
    values.set("format", name_of(found.format));
    values.set("fill", found.fill);
    values.set("bytes", static_cast<double>(found.bytes));
    values.set("bands", static_cast<double>(found.bands));
    values.set("bands_on_gpus", static_cast<double>(found.bands_on_gpus));
    values.set("calibrated", found.calibrated);
    values.set("timed_formats", static_cast<double>(found.timed_formats));
    values.set("seconds", found.seconds);
    give(std::move(values), &cleared(summary));
  });
}

tessera_status tessera_triangular_create(tessera_runtime* runtime, const tessera_sparse* A,
                                         tessera_triangle triangle, tessera_diagonal diagonal,
                                         tessera_triangular** triangular) {
  return guarded([&] {
    tessera_triangular*& place = cleared(triangular);
    const std::shared_ptr<Runtime> running = runtime_of(runtime);
    with_scalar(required(A, "A").type, [&]<class T>(T) {
      create<Converted<SparseTriangle>>(
          place, running,
          SparseTriangle<T>(*running, borrow<T>(A).view(), from_c(triangle), from_c(diagonal)));
    });
  });
}

tessera_status tessera_triangular_solve(const tessera_triangular* triangular, tessera_operation operation,
                                        const tessera_dense* X) {
  return with_matrix<SparseTriangle>(triangular, [&]<class T>(const SparseTriangle<T>& matrix) {
    matrix.solve(view_of<T>(X, "X"), from_c(operation));
  });
}
