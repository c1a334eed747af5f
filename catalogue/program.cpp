#include <fmt/format.h>

#include <tessera/trial.hpp>

namespace tessera::catalogue {
namespace {

constexpr std::string_view program =
    R"(// Runs one call of Tessera {version} against a naive reference, as this does:
//   tessera check {command}
// From a checkout of Tessera, `tools/run FILE.cpp` builds and runs it. With CMake, link tessera::tessera.

{source}
int main() {{
  tessera::Runtime runtime({{{runtime}}});
  const tessera::catalogue::Arguments arguments = {{
{arguments}  }};
  return tessera::catalogue::report(runtime, tessera::catalogue::reported::{name}(), arguments, {device});
}}
)";

}  // namespace

std::string standalone_program(const Routine& routine, const Arguments& arguments,
                               const RuntimeOptions& runtime, std::optional<Device> device) {
  // In a namespace of its own, so that the linker keeps what is edited here and not the library's copy.
  constexpr std::string_view space = "namespace tessera::catalogue";
  std::string source(routine.source.substr(routine.source.find("#include")));
  for (std::size_t at = 0; (at = source.find(space, at)) != std::string::npos;)
    source.insert(at += space.size(), "::reported");

  std::string values;
  for (const auto& [name, value] : arguments)
    values += fmt::format("      {{\"{}\", \"{}\"}},\n", name, value);
  std::vector<std::string> workers;
  if (runtime.threads) workers.push_back(fmt::format(".threads = {}", *runtime.threads));
  if (runtime.gpus) workers.push_back(fmt::format(".gpus = {}", *runtime.gpus));
  if (workers.empty()) workers.emplace_back(".threads = std::nullopt");
  return fmt::format(
      program, fmt::arg("version", version()), fmt::arg("command", command_line(routine, arguments)),
      fmt::arg("source", source), fmt::arg("runtime", fmt::format("{}", fmt::join(workers, ", "))),
      fmt::arg("arguments", values), fmt::arg("name", routine.name),
      fmt::arg("device", device ? fmt::format("tessera::Device::{}", name_of(*device)) : "std::nullopt"));
}

int report(Runtime& runtime, const Routine& routine, const Arguments& arguments,
           std::optional<Device> device) {
  fmt::print("{}\nTessera {}, {}, {}\n", command_line(routine, arguments), version(),
             runtime.machine().hardware.cpu, runtime.machine().blas);
  int passed = 0, failed = 0;
  for (const Device each : {Device::cpu, Device::cuda}) {
    if (device.value_or(each) != each) continue;
    if (each == Device::cuda && runtime.machine().gpus == 0) {
      fmt::print("cuda: skipped, as there is no GPU\n");
      continue;
    }
    const Outcome outcome = check(runtime, routine, arguments, each);
    if (!outcome.not_applicable.empty()) {
      fmt::print("{}: skipped, as {}\n", name_of(each), outcome.not_applicable);
    } else if (!outcome.failure.empty()) {
      fmt::print("{}: FAILED: {}\n", name_of(each), outcome.failure);
      ++failed;
    } else if (each == Device::cuda && std::ranges::count(outcome.tasks, each, &TaskRecord::device) == 0) {
      fmt::print("cuda: skipped, as no task of this call has a CUDA body\n");
    } else {
      fmt::print("{}: passed, with an error of {:.2g}\n", name_of(each), outcome.error);
      ++passed;
    }
  }
  return failed > 0 ? 1 : passed > 0 ? 0 : 2;
}

}  // namespace tessera::catalogue
