// Products and sparse QR on the CPUs, on the first GPU, and on all of them, beside NVIDIA's libraries. Rows
// are printed as they are measured, so a time limit loses only the rest.

#include <fmt/core.h>

#include <tessera/tessera.hpp>

#include "gpu_peers.hpp"
#include "race.hpp"

namespace {

using namespace tessera;
using bench::OnGpu;

struct Setting {
  std::filesystem::path traces;
  /// The problems are tiny, and a peer that cannot run is no failure.
  bool rehearsal = false;
};

/// One table, whose ratios are to its first row. Every row's result has to agree with that row's.
class Table {
 public:
  Table(const Setting& setting, std::string name, const std::string& title, double flops)
      : setting_(setting), name_(std::move(name)), flops_(flops) {
    fmt::print("\n{}\n\n| Where | Seconds | Gflop/s | Times faster than the first |\n|---|---|---|---|\n",
               title);
  }

  void add(const char* where, double seconds, std::span<const double> result) {
    if (first_.empty())
      std::tie(first_seconds_, first_) = std::pair(seconds, std::vector(result.begin(), result.end()));
    std::vector<double> difference(first_.size());
    std::ranges::transform(result, first_, difference.begin(), std::minus());
    if (!(norm<double>(difference) <= 1e-7 * norm<double>(first_)))
      throw Error(fmt::format("the result of '{}' differs from the first", where));
    fmt::print("| {} | {:.3g} | {:.0f} | {:.2f} |\n", where, seconds, flops_ / seconds / 1e9,
               first_seconds_ / seconds);
    std::fflush(stdout);
  }

  void add_peer(const char* where, const std::function<double()>& run, const OnGpu<double>& result) {
    double seconds = 0;
    try {
      seconds = run();
    } catch (const Error& error) {
      if (!setting_.rehearsal) throw;
      return fmt::print("| {} | not run: {} | | |\n", where, error.what());
    }
    add(where, seconds, result.values());
  }

  /// The least of a few runs. If there is a name for it, the last leaves a trace.
  double least(int runs, const char* trace, const std::function<double()>& run) const {
    double seconds = INFINITY;
    for (int k = 1; k <= runs; ++k) {
      std::optional<Tracing> tracing;
      if (k == runs && trace != nullptr)
        tracing.emplace(setting_.traces / fmt::format("{}_{}.json", name_, trace));
      seconds = std::min(seconds, run());
    }
    return seconds;
  }

 private:
  const Setting& setting_;
  std::string name_;
  double flops_;
  double first_seconds_ = 0;
  std::vector<double> first_;
};

const RuntimeOptions cpus_alone{.gpus = 0}, first_gpu{.threads = 1, .gpus = 1}, everything{};
constexpr Operation plain = Operation::none;

void gemm(const Setting& setting) {
  const Index n = setting.rehearsal ? 256 : 12288;
  Table table(setting, "gemm", fmt::format("gemm of order {}", n), 2 * std::pow(n, 3));
  const DenseMatrix<double> A = random_dense<double>(n, n);
  DenseMatrix<double> C(n, n);
  {
    const OnGpu<double> a(A.values()), peers(C.values()), ours(C.values());
    table.add_peer(
        "cuBLAS, data on the GPU", [&] { return bench::cublas_gemm(static_cast<int>(n), a, peers); }, peers);
    Runtime runtime(first_gpu);
    TiledMatrix<const double> factor(runtime, {a.data(), n, n}, n / 3, n / 3);
    TiledMatrix<double> product(runtime, {ours.data(), n, n}, n / 3, n / 3);
    const double seconds = table.least(3, "gpu", [&] {
      return bench::seconds_of([&] {
        Blas<double>(runtime, {.device = Device::cuda})
            .submit_gemm(plain, plain, 1, factor, factor, 0, product);
        runtime.wait();
      });
    });
    table.add("one GPU, data on it", seconds, ours.values());
  }
  for (const bool gpus : {true, false}) {
    Runtime runtime(gpus ? everything : cpus_alone);
    const double seconds = table.least(gpus ? 2 : 1, gpus ? "both" : nullptr, [&] {
      return bench::seconds_of([&] { Blas<double>(runtime).gemm(plain, plain, 1, A, A, 0, C); });
    });
    table.add(gpus ? "CPUs and GPUs, data on the host" : "CPUs", seconds, C.values());
  }
}

void sparse_product(const Setting& setting, Index side, Index unknowns) {
  const int products = setting.rehearsal ? 2 : 50;
  const SparseMatrix<double> matrix = stencil_matrix<double>(std::array{side, side, side}, unknowns);
  Table table(
      setting, fmt::format("product_{}", unknowns),
      fmt::format("One product with the 27-point stencil on {}³ nodes of {} unknowns", side, unknowns),
      2.0 * matrix.entries());
  const DenseMatrix<double> x = random_dense<double>(matrix.rows(), 1);
  std::vector<double> y(matrix.rows());
  const auto time = [&](const RuntimeOptions& options, std::optional<Device> device, const char* trace,
                        std::span<const double> input, std::span<double> output) {
    Runtime runtime(options);
    const SparseOperator<double> A(runtime, matrix, {.device = device});
    const Vector<const double> in(runtime, input);
    Vector<double> out(runtime, output, A.partition());
    return table.least(3, trace, [&] {
      return bench::seconds_of([&] {
               for (int k = 0; k < products; ++k) A.submit_multiply(in, out);
               runtime.wait();
             }) /
             products;
    });
  };
  const OnGpu<double> there(x.values()), peers(y), ours(y);
  table.add_peer(
      "cuSPARSE, vectors on the GPU", [&] { return bench::cusparse_product(matrix.view(), there, peers); },
      peers);
  const double seconds = time(first_gpu, Device::cuda, "gpu", there.span(), ours.span());
  table.add("one GPU, vectors on it", seconds, ours.values());
  table.add("CPUs and GPUs", time(everything, {}, "both", x.values(), y), y);
  table.add("CPUs", time(cpus_alone, {}, nullptr, x.values(), y), y);
}

void sparse_qr(const Setting& setting) {
  const Index side = setting.rehearsal ? 14 : 72;
  const SparseMatrix<double> A = grid_problem<double>(std::array{side, side, side});
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  std::optional<Table> table;
  RuntimeOptions one_stream = first_gpu;
  one_stream.gpu_streams = 1;
  for (const auto& [where, trace, options, device] :
       {std::tuple("CPUs", "cpu", cpus_alone, std::optional<Device>()),
        {"CPUs and GPUs", "both", everything, std::nullopt},
        {"all on one GPU", "gpu", first_gpu, Device::cuda},
        {"the same, with one stream", "stream", one_stream, Device::cuda}}) {
    Runtime runtime(options);
    SparseQR<double> factors(runtime, A, {.ordering = Ordering::metis, .device = device});
    if (!table) {
      const double flops = factors.summary().flops;
      table.emplace(setting, "qr", fmt::format("Refactorizing a grid of {}³, with {:.3g} flops", side, flops),
                    flops);
    }
    const double seconds = table->least(2, trace, [&] {
      factors.refactorize(A.view().values);
      return factors.summary().seconds.factorize;
    });
    table->add(where, seconds, factors.solve(b.values()));
  }
}

void sparse_qr_with_peer(const Setting& setting) {
  const Index side = setting.rehearsal ? 6 : 24;
  const SparseMatrix<double> A = stencil_matrix<double>(std::array{side, side, side});
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  Runtime runtime(everything);
  auto solution = least_squares(runtime, A, b.values());
  Table table(setting, "solve", fmt::format("Analysing and solving the 27-point stencil on {}³ nodes", side),
              solution.summary.flops);
  const double seconds = table.least(2, nullptr, [&] {
    return bench::seconds_of([&] { solution = least_squares(runtime, A, b.values()); });
  });
  table.add("CPUs and GPUs", seconds, solution.x);
  const OnGpu<double> right(b.values()), x(b.values());
  table.add_peer(
      "cuSOLVER", [&] { return bench::cusolver_qr(A.view(), right, x); }, x);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::map<std::string, std::function<void(const Setting&)>> jobs = {
      {"gemm", gemm},
      {"product",
       [](const Setting& setting) {
         sparse_product(setting, setting.rehearsal ? 12 : 128, 1);
         sparse_product(setting, setting.rehearsal ? 8 : 64, 3);
       }},
      {"qr", sparse_qr},
      {"solve", sparse_qr_with_peer}};
  const bool rehearsal = words.size() == 3 && words[2] == "--rehearsal";
  if (words.size() != (rehearsal ? 3 : 2) || !jobs.contains(words[0]))
    throw InputError("usage: bench_gpu gemm|product|qr|solve FOLDER_FOR_TRACES [--rehearsal]");
  jobs.at(words[0])({words[1], rehearsal});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
