#include <tessera/nonlinear.hpp>

#include "matrices.hpp"
#include "qr.hpp"

namespace tessera::c {
namespace {

void require_success(tessera_status status, const char* function) {
  if (status == TESSERA_OK) return;
  if (status == TESSERA_CANCELLED) throw Cancelled();
  const std::string message = fmt::format("the model's function '{}' has failed", function);
  if (status == TESSERA_BAD_INPUT) throw InputError(message);
  if (status == TESSERA_NO_MEMORY) throw MemoryError(message);
  throw Error(message);
}

Values summary_of(const NonlinearSummary& found) {
  Values summary;
  summary.set("termination", name_of(found.termination));
  for (const auto& [name, number] :
       std::initializer_list<std::pair<const char*, double>>{{"converged", found.converged()},
                                                             {"cost", found.cost},
                                                             {"initial_cost", found.initial_cost},
                                                             {"optimality", found.optimality},
                                                             {"step_norm", found.step_norm},
                                                             {"iterations", found.iterations},
                                                             {"evaluations", found.evaluations},
                                                             {"jacobians", found.jacobians},
                                                             {"factorizations", found.factorizations},
                                                             {"analyses", found.analyses}})
    summary.set(name, number);
  return summary;
}

NonlinearModel model_of(const tessera_model& given) {
  using Point = NonlinearModel::Point;
  NonlinearModel model;
  const Index rows = checked_size(given.residual_count, 1, sizeof(double));
  if (given.residuals != nullptr) {
    model.residuals = [&given, rows](Point x) {
      std::vector<double> residuals(rows);
      require_success(given.residuals(x.data(), residuals.data(), given.user), "residuals");
      return residuals;
    };
  }
  if (given.jacobian != nullptr) {
    model.jacobian = [&given](Point x) {
      tessera_sparse J{};
      require_success(given.jacobian(x.data(), &J, given.user), "jacobian");
      return SparseMatrix<double>(borrow<double>(&J, "the Jacobian").view());
    };
  }
  if (given.update != nullptr) {
    model.update = [&given](Point x, Point step) {
      std::vector<double> moved(x.size());
      require_success(given.update(x.data(), step.data(), moved.data(), given.user), "update");
      return moved;
    };
  }
  if (given.step_size != 0) model.step_size = given.step_size;
  return model;
}

NonlinearOptions options_of(const tessera_model& given, OptionReader& read) {
  NonlinearOptions asked{.bounds = read_bounds(read)};
  read("loss", asked.loss, {"linear", "soft_l1", "huber", "cauchy", "arctan"});
  read("loss_scale", asked.loss_scale);
  read("loss_block", asked.loss_block);
  read("scales", asked.scales);
  read("cost_tolerance", asked.cost_tolerance);
  read("step_tolerance", asked.step_tolerance);
  read("gradient_tolerance", asked.gradient_tolerance);
  read("max_evaluations", asked.max_evaluations);
  read("differences", asked.differences, {"forward", "central"});
  read("difference_steps", asked.difference_steps);
  asked.qr = read_qr_options(read, 0, asked.qr);
  if (given.loss != nullptr) {
    asked.custom_loss = [&given](std::span<const double> z) {
      std::vector<std::array<double, 3>> rho(z.size());
      require_success(given.loss(z.data(), std::ssize(z), reinterpret_cast<double*>(rho.data()), given.user),
                      "loss");
      return rho;
    };
  }
  if (given.callback != nullptr) {
    asked.callback = [&given](std::span<const double> x, const NonlinearSummary& so_far) {
      tessera_values* summary = nullptr;
      give(summary_of(so_far), &summary);
      const std::unique_ptr<void, void (*)(void*)> owner(summary, tessera_free);
      const tessera_status status = given.callback(x.data(), summary, given.user);
      if (status != TESSERA_CANCELLED) require_success(status, "callback");
      return status == TESSERA_OK;
    };
  }
  return asked;
}

}  // namespace
}  // namespace tessera::c

tessera_status tessera_nonlinear_least_squares(tessera_runtime* runtime, const tessera_model* model,
                                               const tessera_dense* start, const tessera_values* options,
                                               tessera_dense* x, tessera_dense* residuals, tessera_sparse* J,
                                               tessera_values** summary) {
  using namespace tessera;
  using namespace tessera::c;
  return guarded([&] {
    if (summary != nullptr) cleared(summary);
    required(x, "x");
    NonlinearModel functions = model_of(required(model, "the model"));
    SparseMatrix<double> pattern;
    if (model->pattern != nullptr)
      functions.pattern =
          (pattern = SparseMatrix<double>(borrow<double>(model->pattern, "the pattern"))).view();
    OptionReader read(options);
    const NonlinearOptions asked = options_of(*model, read);
    read.finish();
    const Columns<double> columns(start, "the start");
    const MatrixView<const double> first = columns;
    if (first.cols() != 1)
      throw InputError(fmt::format("the start has {} columns, and must have 1", first.cols()));

    NonlinearLeastSquares fit =
        nonlinear_least_squares(*runtime_of(runtime), functions, first.column(0), asked);
    give(std::move(fit.x), x, "x");
    if (residuals != nullptr) give(std::move(fit.residuals), residuals, "the list of residuals");
    if (J != nullptr) give(std::move(fit.jacobian), model->pattern != nullptr ? model->pattern->base : 0, J);
    Values found = summary_of(fit.summary);
    found.set("gradient", fit.gradient);
    found.set("active", fit.active);
    give(std::move(found), summary);
  });
}
