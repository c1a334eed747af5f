// bench_qr_scaling TRACE A.mtx... measures sparse QR against dgemm and against itself.

#include <cblas.h>
#include <fmt/format.h>

#include <array>

#include <tessera/tessera.hpp>
#include <tessera/trace.hpp>

#include "harness.hpp"
#include "race.hpp"

namespace {

using namespace tessera;
using Matrix = SparseMatrix<double>;

constexpr int turns = 3;

QrSummary solve(Runtime& runtime, const Matrix& A) {
  return least_squares(runtime, A, random_dense<double>(A.rows(), 1), {.solution = Solution::basic}).summary;
}

double total_of(const QrSummary& summary) {
  return summary.seconds.analyse + summary.seconds.factorize + summary.seconds.solve;
}

double least_of(int runs, const std::function<double()>& seconds) {
  double least = INFINITY;
  for (int run = 0; run < runs; ++run) least = std::min(least, seconds());
  return least;
}

double dgemm_rate() {
  constexpr int n = 3000;
  const DenseMatrix<double> A = random_dense<double>(n, n);
  DenseMatrix<double> C(n, n);
  const double seconds = bench::seconds_of([&] {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, &A(0, 0), n, &A(0, 0), n, 1, &C(0, 0),
                n);
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(200));  // Its threads stop spinning.
  return 2.0 * n * n * n / seconds;
}

/// Of a solve in a runtime that has made one.
Trace traced_solve(Runtime& runtime, const Matrix& A, const std::filesystem::path& file) {
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  least_squares(runtime, A, b, {.solution = Solution::basic});
  Tracing tracing(file);
  least_squares(runtime, A, b, {.solution = Solution::basic});
  tracing.finish();
  return read_trace(file);
}

/// The seconds on that many workers, computed from a run on one with the plan and the slack of them all. A
/// trace's own replay leaves out three costs, which this puts in: a worker's time between tasks, the
/// submitter's stalls, and waking.
double replayed_seconds(const Matrix& A, int workers, const std::filesystem::path& file) {
  Runtime runtime({.threads = 1, .gpus = 0, .planned_threads = workers});
  Trace trace = traced_solve(runtime, A, file);
  std::vector<Trace::Task*> by_start;
  for (Trace::Task& task : trace.tasks) {
    if (!trace.lanes[task.lane].is_host()) by_start.push_back(&task);
  }
  std::ranges::sort(by_start, {}, &Trace::Task::start);
  std::vector<double> gaps;
  for (std::size_t k = 1; k < by_start.size(); ++k) {
    if (by_start[k]->ready <= by_start[k - 1]->end())
      gaps.push_back(by_start[k]->start - by_start[k - 1]->end());
  }
  const double gap = typical_value(gaps);
  for (Trace::Task* task : by_start) {
    task->start -= gap;
    task->duration += gap;
  }
  for (Trace::Wait& wait : trace.waits) wait.awaited = Trace::Awaited::tasks;
  const double waking = runtime.profile()->cost(Overhead::wake)({}) * static_cast<double>(trace.waits.size());
  const TraceSummary summary = summarize(trace);
  return std::ranges::find(summary.scaling, workers, &TraceSummary::Scaling::workers)->run_seconds + waking;
}

void print_sharing(const std::string& name, const Matrix& A, const std::filesystem::path& file) {
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  double flops = 0;
  const auto seconds = [&](std::optional<int> threads) {
    Runtime runtime({.threads = threads, .gpus = 0});
    return least_of(2, [&] {
      return bench::seconds_of(
          [&] { flops = least_squares(runtime, A, b, {.solution = Solution::basic}).summary.flops; });
    });
  };
  double one = INFINITY, all = INFINITY;
  for (int turn = 0; turn < turns; ++turn) {
    one = std::min(one, seconds(1));
    if (one <= 0.2) return;
    all = std::min(all, seconds({}));
  }
  const auto computed = [&](int workers) {
    return fmt::format("{:.1f}", one / least_of(2, [&] { return replayed_seconds(A, workers, file); }));
  };
  const std::string on_16 = one > 1 || flops > 20e9 ? computed(16) : "",
                    on_64 = flops > 20e9 ? computed(64) : "";
  Runtime runtime({.gpus = 0});
  const TraceSummary traced = summarize(traced_solve(runtime, A, file));
  fmt::print("| {} | {:.3g} | {:.2f} | {:.1f}% | {:.1f}% | {} | {} |\n", name, one, one / all,
             100 * traced.idle.host / static_cast<double>(traced.workers.size()) / one,
             100 * traced.host_seconds / one, on_16, on_64);
}

void print_rates(const std::string& name, const Matrix& A) {
  double flops = 0, dgemm = 0;
  const auto numeric_seconds = [&] {
    Runtime runtime({.gpus = 0});
    return least_of(2, [&] {
      const QrSummary summary = solve(runtime, A);
      flops = summary.flops;
      return summary.seconds.factorize;
    });
  };
  double all = numeric_seconds();
  if (flops <= 20e9) return;
  for (int turn = 0; turn < turns; ++turn) {
    dgemm = std::max(dgemm, dgemm_rate());
    all = std::min(all, numeric_seconds());
  }
  fmt::print("| {} | {:.3g} | {:.0f} / {:.0f} | {:.2f} |\n", name, flops / 1e9, flops / all / 1e9,
             dgemm / 1e9, flops / all / dgemm);
}

void print_growth(std::size_t dimensions, Index small, Index large) {
  std::array<QrSummary, 2> summaries;
  std::array<double, 2> seconds{}, bytes{};
  for (const int k : {0, 1}) {
    const Matrix A = grid_problem<double>(std::vector(dimensions, k == 0 ? small : large));
    const bench::MemoryMeter memory;
    Runtime runtime({.gpus = 0});
    summaries[k] = solve(runtime, A);
    bytes[k] = memory.peak_bytes();
    seconds[k] = least_of(turns, [&] { return total_of(solve(runtime, A)); });
  }
  fmt::print("| {}D, {} to {} a side | {:.1f} | {:.1f} | {:.1f} | {:.1f} |\n", dimensions, small, large,
             seconds[1] / seconds[0], summaries[1].flops / summaries[0].flops, bytes[1] / bytes[0],
             1.0 * summaries[1].r_entries / summaries[0].r_entries);
}

void print_covariance(Runtime& runtime, const std::string& name, const Matrix& A) {
  SparseQR qr(runtime, A, {.solution = Solution::basic});
  const double analysis = qr.summary().seconds.analyse;
  const double numeric =
      least_of(turns, [&] { return bench::seconds_of([&] { qr.refactorize(A.values()); }); });
  // Unknowns come in blocks where neighbouring columns have the same pattern.
  std::vector<std::vector<Index>> blocks;
  for (Index j = 0; j < A.cols(); ++j) {
    if (j == 0 || !std::ranges::equal(A.view().column(j), A.view().column(j - 1))) blocks.emplace_back();
    blocks.back().push_back(j);
  }
  const double seconds =
      least_of(turns, [&] { return bench::seconds_of([&] { qr.covariance_blocks(blocks); }); });
  const double leverages = least_of(turns, [&] { return bench::seconds_of([&] { qr.leverages(); }); });
  fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} |\n", name, seconds / (analysis + numeric), seconds / numeric,
             leverages / (analysis + numeric));
}

void print_dense_rows(Runtime& runtime) {
  const Matrix grid = grid_problem<double>(std::array<Index, 2>{300, 300});
  const DenseMatrix<double> rows = random_dense<double>(5, grid.cols());
  std::vector<Triplet<double>> entries;
  for (Index j = 0; j < grid.cols(); ++j) {
    for (Index k = 0; k < std::ssize(grid.view().column(j)); ++k)
      entries.push_back({grid.view().column(j)[k], j, grid.view().column_values(j)[k]});
    for (Index i = 0; i < rows.rows(); ++i) entries.push_back({grid.rows() + i, j, rows(i, j)});
  }
  const auto seconds = [&](const Matrix& A) {
    const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
    return least_of(10, [&] { return bench::seconds_of([&] { least_squares(runtime, A, b); }); });
  };
  fmt::print("\nFive full rows make a 300 x 300 grid take {:.2f} times as long.\n",
             seconds({grid.rows() + rows.rows(), grid.cols(), entries}) / seconds(grid));
}

}  // namespace

int main(int argc, char** argv) {
  return bench::guarded([&] {
    if (argc < 2) throw InputError("usage: bench_qr_scaling TRACE MATRIX...");
    const auto for_each_matrix = [&](const auto& print) {
      for (const std::filesystem::path path : std::span(argv + 2, argc - 2))
        print(path.stem().stem().string(), read_sparse<double>(path));
    };
    fmt::print(
        "| Matrix | One worker, s | All over one | Workers wait for the host | All of the host's time "
        "| 16 over one, computed | 64 over one, computed |\n|---|---|---|---|---|---|---|\n");
    for_each_matrix([&](const std::string& name, const Matrix& A) { print_sharing(name, A, argv[1]); });
    fmt::print("\n| Matrix | Gflop | Gflop/s, and dgemm's | Share |\n|---|---|---|---|\n");
    for_each_matrix(print_rates);
    fmt::print("\n| Grid | Time grows | Flops | Memory | Entries of R |\n|---|---|---|---|---|\n");
    print_growth(2, 316, 1000);
    print_growth(3, 26, 56);
    Runtime runtime({.gpus = 0});
    fmt::print(
        "\n| Matrix | Covariance blocks over a factorization | Over a refactorization | Leverages over a "
        "factorization |\n|---|---|---|---|\n");
    for_each_matrix([&](const std::string& name, const Matrix& A) { print_covariance(runtime, name, A); });
    print_dense_rows(runtime);
  });
}
