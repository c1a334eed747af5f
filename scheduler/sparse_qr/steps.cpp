#include "sparse_qr/steps.hpp"

#include "qr/steps.hpp"

namespace tessera::qr {

std::shared_ptr<void> Steps::begin_phase(const char* name) const {
  check_stop();
  return std::make_shared<Phase>(name);
}

double Steps::shortest_step() const {
  // Waking the workers and waiting for them takes about half of this.
  constexpr double usual = 2e5, fine = 1500;
  return is_fine_ ? fine : usual;
}

void Steps::share(const symbolic::StepGraph& graph, std::span<std::any> values) const {
  Runtime& runtime = caller_.runtime;
  const detail::CallScope scope(runtime);
  const Object<StepValue> body(runtime, StepValue{{}, StepBody(graph.body)});
  std::vector<Object<StepValue>> objects;
  objects.reserve(values.size());
  for (std::any& value : values) objects.emplace_back(runtime, StepValue{{}, std::move(value)});
  std::vector<detail::Storage> registered;

  const auto count = static_cast<int>(graph.steps.size());
  const double each = graph.nanoseconds / count;
  const StepGuess guess = graph.is_even ? StepGuess{.in_loop = each} : StepGuess{.in_graph = each};
  for (int k = 0; k < count; ++k) {
    std::vector<Tile<Object<StepValue>>> changed;
    for (const Index value : graph.steps[k].values)
      changed.emplace_back(objects[value].data_handles().front());
    std::vector<Tile<std::byte>> arrays;
    for (const std::span<std::byte> array : graph.steps[k].arrays) {
      const Index size = std::ssize(array);
      registered.emplace_back(runtime, detail::Buffer{array.data(), size, 1, size, 1}, Partition(size),
                              Partition(1), detail::Memory::borrowed);
      arrays.emplace_back(registered.back().tile(0, 0));
    }
    runtime.submit({.priority = count - k, .label = graph.name, .stop = caller_.stop}, step_codelet(), k,
                   guess, body, changed, arrays);
  }
  try {
    scope.wait();
  } catch (const Cancelled&) {
    throw Cancelled();  // Which step noticed is of no interest.
  }
  check_stop();
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = std::move(objects[k]->value);
}

}  // namespace tessera::qr
