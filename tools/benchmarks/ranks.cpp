// bench_ranks CASE RUNS [FILE]: one large operation, by the same code in one process and under mpirun. It
// prints the seconds, and of the rank with the most: peak bytes, bytes sent in a run, the share of a core
// that went to StarPU-MPI's thread, and for sparse QR the tasks of a run.

#include <fmt/core.h>
#include <sys/resource.h>

#include <fstream>

#include <tessera/recording.hpp>
#include <tessera/tessera.hpp>

#include "race.hpp"

namespace {

using namespace tessera;

TiledMatrix<double> random_matrix(Runtime& runtime, Index rows, Index cols, Index tile_rows, Index tile_cols,
                                  const Owners& owners) {
  TiledMatrix<double> A(runtime, Partition(rows, tile_rows), Partition(cols, tile_cols), owners, Fill::none);
  for (Index j = 0; j < A.col_tiles(); ++j) {
    for (Index i = 0; i < A.row_tiles(); ++i) {
      if (!A.holds(i, j)) continue;
      const MatrixView<double> tile = A.view(i, j);
      const auto values = random_dense<double>(tile.rows(), tile.cols(), 1 + i + j * A.row_tiles());
      for (Index c = 0; c < tile.cols(); ++c)
        std::ranges::copy(values.view().column(c), tile.column(c).begin());
    }
  }
  return A;
}

double mpi_thread_seconds() {
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    double nanoseconds = 0;
    std::ifstream(thread.path() / "comm") >> name;
    if (name == "MPI" && std::ifstream(thread.path() / "schedstat") >> nanoseconds) return nanoseconds / 1e9;
  }
  return 0;
}

/// The median of some runs after a cold one. `submit` does that many operations.
void measure(Runtime& runtime, int runs, int operations, const std::function<void()>& submit) {
  std::vector<double> times;
  double sent = 0, polling = 0;
  for (int run = 0; run <= runs; ++run) {
    const std::size_t sent_before = runtime.gather(runtime.traffic())[runtime.rank()].bytes;
    const double polled_before = mpi_thread_seconds();
    const double seconds = std::ranges::max(runtime.gather(bench::seconds_of([&] {
      submit();
      runtime.wait();
    })));
    if (run == 0 && runs > 0) continue;
    times.push_back(seconds / operations);
    sent = static_cast<double>(runtime.traffic().bytes - sent_before) / operations;
    polling += (mpi_thread_seconds() - polled_before) / seconds / std::max(runs, 1);
  }
  std::ranges::sort(times);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto most = [&](double own) { return std::ranges::max(runtime.gather(own)); };
  const std::string line = fmt::format("{} {} {} {}", times[times.size() / 2], most(1024.0 * usage.ru_maxrss),
                                       most(sent), most(polling));
  if (runtime.rank() == 0) fmt::print("{}", line);
}

void gemm(Runtime& runtime, int runs) {
  const auto square = [&] { return random_matrix(runtime, 8000, 8000, 1000, 1000, block_cyclic(runtime)); };
  TiledMatrix<double> A = square(), B = square(), C = square();
  measure(runtime, runs, 1,
          [&] { Blas<double>(runtime).submit_gemm(Operation::none, Operation::none, 1, A, B, 0, C); });
}

void qr(Runtime& runtime, int runs, TiledMatrix<double> A) {
  measure(runtime, runs, 1, [&] { const DenseQR factors(runtime, A); });
}

void correlation(Runtime& runtime, int runs) {
  constexpr Index cols = 2000, tile = 672;
  TiledMatrix<double> X = random_matrix(runtime, 100'000, cols, 1024, tile, block_cyclic(runtime.ranks(), 1));
  TiledMatrix<double> R(runtime, Partition(cols, tile), Partition(cols, tile), block_cyclic(runtime));
  Vector<double> means(runtime, cols, tile), deviations(runtime, cols, tile);
  measure(runtime, runs, 1, [&] { submit_correlate<double>(runtime, X, {R, means, deviations}); });
}

void product(Runtime& runtime, int runs) {
  constexpr Index side = 144, rows = side * side * side;
  constexpr int products = 20;
  const Partition shares(rows, divide_up(rows, runtime.ranks()));
  const RowRange own{shares.start(runtime.rank()), shares.start(runtime.rank() + 1)};
  const SparseOperator A(runtime,
                         stencil_matrix<double>(std::array{side, side, side}, 1, 1, no_memory_limit, own),
                         {.shares = shares});
  TiledMatrix<double> x(runtime, A.partition(), Partition(1),
                        [&](Index i, Index /*j*/) { return A.partition().owner(i); });
  TiledMatrix<double> y(runtime, A.partition(), Partition(1),
                        [&](Index i, Index /*j*/) { return A.partition().owner(i); });
  for (Index i = 0; i < x.row_tiles(); ++i) {
    if (x.holds(i, 0)) std::ranges::fill(x.view(i, 0).column(0), 1.0);
  }
  // Each product needs the last, as in an iterative solver.
  measure(runtime, 3 * runs, products, [&] {
    for (int k = 0; k < products; ++k, std::swap(x, y)) A.submit_multiply(0.125, x, 0, y);
  });
}

/// One call, with its analysis. Only the first rank has the matrix.
void sparse_qr(Runtime& runtime, int runs, Solution solution,
               const std::function<SparseMatrix<double>()>& make) {
  const SparseMatrix<double> A = runtime.rank() == 0 ? make() : SparseMatrix<double>();
  const DenseMatrix<double> b = random_dense<double>(A.rows(), 1);
  const auto solve = [&] { least_squares(runtime, A, b, {.solution = solution}); };
  measure(runtime, runs, 1, solve);
  Recording recording(runtime);
  solve();
  const std::size_t tasks = std::ranges::max(runtime.gather(recording.take().size()));
  if (runtime.rank() == 0) fmt::print(" {}", tasks);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string name = argc >= 3 ? argv[1] : "";
  const int runs = argc >= 3 ? std::stoi(argv[2]) : 0;
  Runtime runtime({.gpus = 0});
  const auto grid = [] { return grid_problem<double>(std::array<Index, 3>{64, 64, 64}); };
  const auto file = [&] { return MatrixFile(argc > 3 ? argv[3] : "").read_sparse<double>(); };
  const std::map<std::string, std::function<void()>> cases = {
      {"gemm", [&] { gemm(runtime, runs); }},
      {"tall-qr",
       [&] {
         qr(runtime, runs,
            random_matrix(runtime, 200'000, 1000, 1000, 1000, block_cyclic(runtime.ranks(), 1)));
       }},
      {"square-qr",
       [&] { qr(runtime, runs, random_matrix(runtime, 8000, 8000, 500, 500, block_cyclic(runtime))); }},
      {"correlation", [&] { correlation(runtime, runs); }},
      {"product", [&] { product(runtime, runs); }},
      {"sparse-grid", [&] { sparse_qr(runtime, runs, Solution::minimum_norm, grid); }},
      {"sparse-file", [&] { sparse_qr(runtime, runs, Solution::minimum_norm, file); }},
      {"sparse-file-basic", [&] { sparse_qr(runtime, runs, Solution::basic, file); }}};
  if (!cases.contains(name))
    throw InputError("usage: bench_ranks CASE RUNS [FILE]; tools/bench has the cases");
  cases.at(name)();
  if (runtime.rank() == 0) fmt::print("\n");
} catch (const std::exception& error) {
  end_every_rank(error.what());
}
