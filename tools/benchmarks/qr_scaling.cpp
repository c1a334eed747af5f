// bench_qr_scaling A.mtx... measures sparse QR against dgemm and against itself.

#include <cblas.h>
#include <fmt/format.h>

#include <array>

#include <tessera/tessera.hpp>

#include "qr_harness.hpp"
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

/// Of the graph that is planned for some workers, by the cost laws and with the runtime's cost for each task.
struct Graph {
  double work = 0;
  double path = 0;
  double overhead = 0;
};

Graph graph_for(int workers, const Matrix& A) {
  Runtime runtime({.threads = workers, .gpus = 0});
  const CostLaw overhead = runtime.planning_profile()->cost(Overhead::task);
  Recording recording(runtime);
  const SparseQR qr(runtime, A, {.solution = Solution::basic, .keep_q = false});
  Graph graph;
  std::vector<double> ends;
  for (const TaskRecord& task : recording.take()) {
    const double extra = overhead({.counts = {static_cast<double>(task.data.size())}});
    double start = 0;
    for (const Index before : task.predecessors) start = std::max(start, ends[before]);
    graph.path = std::max(graph.path, ends.emplace_back(start + task.predicted_seconds + extra));
    graph.work += task.predicted_seconds + extra;
    graph.overhead += extra;
  }
  return graph;
}

void print_rates(const std::string& name, const Matrix& A) {
  double flops = 0, dgemm = 0;
  const auto numeric_seconds = [&](std::optional<int> threads) {
    Runtime runtime({.threads = threads, .gpus = 0});
    return least_of(2, [&] {
      const QrSummary summary = solve(runtime, A);
      flops = summary.flops;
      return summary.seconds.factorize;
    });
  };
  double one = INFINITY, all = numeric_seconds({});
  if (flops <= 20e9) return;
  for (int turn = 0; turn < turns; ++turn) {
    dgemm = std::max(dgemm, dgemm_rate());
    one = std::min(one, numeric_seconds(1));
    all = std::min(all, numeric_seconds({}));
  }
  const double alone = graph_for(1, A).work;
  const Graph wide = graph_for(64, A);
  fmt::print("| {} | {:.3g} | {:.0f} / {:.0f} | {:.2f} | {:.2f} | {:.1f} | {:.0f} |\n", name, flops / 1e9,
             flops / all / 1e9, dgemm / 1e9, flops / all / dgemm, one / all,
             alone / std::max(wide.path, wide.work / 64), alone / wide.overhead);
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
  fmt::print("| {} | {:.2f} | {:.2f} |\n", name, seconds / (analysis + numeric), seconds / numeric);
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
    const auto for_each_matrix = [&](const auto& print) {
      for (const std::filesystem::path path : std::span(argv + 1, argc - 1))
        print(path.stem().stem().string(), read_sparse<double>(path));
    };
    fmt::print(
        "| Matrix | Gflop | Gflop/s, and dgemm's | Share | All workers over one | Speed-up of the graph for "
        "64 | Limit of one submitter |\n|---|---|---|---|---|---|---|\n");
    for_each_matrix(print_rates);
    fmt::print("\n| Grid | Time grows | Flops | Memory | Entries of R |\n|---|---|---|---|---|\n");
    print_growth(2, 316, 1000);
    print_growth(3, 26, 56);
    Runtime runtime({.gpus = 0});
    fmt::print(
        "\n| Matrix | Covariance blocks over a factorization | Over a refactorization |\n|---|---|---|\n");
    for_each_matrix([&](const std::string& name, const Matrix& A) { print_covariance(runtime, name, A); });
    print_dense_rows(runtime);
  });
}
