// bench_dense CORRCOEF.py [TEXT]: dense BLAS and QR against threaded OpenBLAS, and correlation against NumPy
// and plain loops. It prints the rows whose names contain TEXT.

#include <cblas.h>
#include <fmt/format.h>
#include <lapacke.h>

#include <cstdio>

#include <tessera/tessera.hpp>

#include "race.hpp"

namespace {

using namespace tessera;
using bench::Race;
using bench::seconds_of;
using Matrix = DenseMatrix<double>;

/// OpenBLAS's threads spin for about this long after a call.
constexpr std::chrono::milliseconds spinning(150);

void require_agreement(const std::string& name, double difference) {
  if (!(difference < 1e-10)) throw Error(fmt::format("{}: the results differ by {:.2g}", name, difference));
}

double relative_difference(const Matrix& A, Matrix B) {
  cblas_daxpy(static_cast<int>(A.values().size()), -1, A.values().data(), 1, B.values().data(), 1);
  return norm<double>(B.values()) / norm(A.values());
}

/// PolyBench's four loop nests, on a table by rows.
void correlate_by_loops(std::vector<double>& table, Index rows, Index cols, Matrix& result, bool parallel) {
#pragma omp parallel for if (parallel)
  for (Index j = 0; j < cols; ++j) {
    double mean = 0, squares = 0;
    for (Index i = 0; i < rows; ++i) mean += table[i * cols + j] / static_cast<double>(rows);
    for (Index i = 0; i < rows; ++i) squares += (table[i * cols + j] - mean) * (table[i * cols + j] - mean);
    for (Index i = 0; i < rows; ++i) table[i * cols + j] = (table[i * cols + j] - mean) / std::sqrt(squares);
  }
#pragma omp parallel for schedule(dynamic) if (parallel)
  for (Index j = 0; j < cols; ++j) {
    for (Index k = j; k < cols; ++k) {
      double sum = 0;
      for (Index i = 0; i < rows; ++i) sum += table[i * cols + j] * table[i * cols + k];
      result(j, k) = result(k, j) = sum;
    }
  }
}

class Benchmark {
 public:
  Benchmark(std::string script, std::string only) : script_(std::move(script)), only_(std::move(only)) {
    const Machine& machine = runtime_.machine();
    openblas_set_num_threads(machine.threads);
    fmt::print("{}, {} threads, {}\n\n", machine.hardware.cpu, machine.threads, machine.blas);
    fmt::print("| Job | Tessera, s | Gflop/s | Peer | Peer, s | Ratio |\n|---|---|---|---|---|---|\n");
  }

  void level_three(int n) {
    const Blas<double> blas(runtime_);
    Matrix A = random_dense<double>(n, n, 1);
    const Matrix B = random_dense<double>(n, n, 2);
    for (Index i = 0; i < n; ++i) A(i, i) += n;
    const double *a = A.values().data(), *b = B.values().data();
    // Both overwrite a copy of B.
    const auto compare = [&](const char* routine, double flops, auto ours, auto theirs) {
      const std::string name = fmt::format("{}, n = {}", routine, n);
      if (!wanted(name)) return;
      Matrix C = B, D = B;
      Race race(runtime_.machine().threads, spinning);
      race.enter_timed("ours", [&] { return C = B, seconds_of([&] { ours(C); }); });
      race.enter_timed("OpenBLAS", [&] { return D = B, seconds_of([&] { theirs(D.values().data()); }); });
      print(name, flops * n * n * n, race);
      require_agreement(name, relative_difference(C, D));
    };
    constexpr Operation plain = Operation::none;
    compare(
        "gemm", 2, [&](Matrix& C) { blas.gemm(plain, plain, 1, A, B, 1, C); },
        [&](double* c) {
          cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 1, c, n);
        });
    compare(
        "trsm", 1,
        [&](Matrix& C) { blas.trsm(Side::left, Triangle::lower, plain, Diagonal::stored, 1, A, C); },
        [&](double* c) {
          cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, n, n, 1, a, n, c, n);
        });
    compare(
        "syrk", 1, [&](Matrix& C) { blas.syrk(Triangle::lower, plain, 1, A, 1, C); },
        [&](double* c) { cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, n, n, 1, a, n, 1, c, n); });
  }

  void qr(int m, int n) {
    const std::string name = fmt::format("QR, {} × {}", m, n);
    if (!wanted(name)) return;
    const Matrix A = random_dense<double>(m, n);
    Matrix factors = A;
    constexpr int widest_block = 256;
    std::vector<double> reflectors(std::size_t{widest_block} * n), work(reflectors.size());
    std::optional<DenseQR<double>> ours;
    Race race(runtime_.machine().threads, spinning);
    race.enter_timed("ours", [&] { return ours.reset(), seconds_of([&] { ours.emplace(runtime_, A); }); });
    // LAPACK works in place, and is not charged for the copy that Tessera makes.
    const auto enter = [&](const char* routine, auto call) {
      race.enter_timed(routine,
                       [&, call] { return factors = A, seconds_of([&] { call(factors.values().data()); }); });
    };
    enter("dgeqrf", [&](double* a) {
      LAPACKE_dgeqrf_work(LAPACK_COL_MAJOR, m, n, a, m, reflectors.data(), work.data(),
                          static_cast<int>(work.size()));
    });
    for (int block = n > widest_block ? 64 : 16, count = 0; count < 3; block *= 2, ++count) {
      enter("dgeqrt", [&, block](double* a) {
        LAPACKE_dgeqrt_work(LAPACK_COL_MAJOR, m, n, block, a, m, reflectors.data(), block, work.data());
      });
    }
    print(name, 2.0 * n * n * (m - n / 3.0), race);

    // The rows of R may differ in sign.
    const Matrix R = ours->r();
    Matrix theirs(n, n);
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i <= j; ++i) theirs(i, j) = factors(i, j) * (factors(i, i) * R(i, i) < 0 ? -1 : 1);
    }
    require_agreement(name, relative_difference(R, theirs));
  }

  void correlation(Index rows, Index cols, bool by_rows, bool with_loops) {
    const std::string name =
        fmt::format("Correlation, {} × {}, by {}", rows, cols, by_rows ? "rows" : "columns");
    if (!wanted(name)) return;
    const Matrix values = random_dense<double>(rows, cols);
    const StridedView<const double> X =
        by_rows ? StridedView<const double>::row_major(values.values().data(), rows, cols) : values;
    Correlation<double> ours;
    Matrix looped(cols, cols);
    Race race(runtime_.machine().threads, spinning);
    race.enter("ours", [&] { ours = correlate(runtime_, X); });
    race.enter_timed("numpy.corrcoef", [&] { return numpy_seconds(rows, cols, by_rows); });
    for (const bool parallel : {false, true}) {
      if (!with_loops) break;
      race.enter_timed(parallel ? "OpenMP loops" : "sequential loops", [&, parallel] {
        std::vector<double> table(values.values().begin(), values.values().end());
        return seconds_of([&] { correlate_by_loops(table, rows, cols, looped, parallel); });
      });
    }
    print(name, 1.0 * rows * cols * cols, race);
    if (with_loops) require_agreement(name, relative_difference(ours.correlation, looped));
  }

 private:
  bool wanted(const std::string& name) const { return name.find(only_) != std::string::npos; }

  static void print(const std::string& name, double flops, const Race& race) {
    const char* const turns = std::getenv("TESSERA_BENCH_ROUNDS");
    std::map<std::string, double> seconds = race.run(turns != nullptr ? std::max(1, std::atoi(turns)) : 7);
    const double ours = seconds.extract("ours").mapped();
    std::string start = fmt::format("| {} | {:.3g} | {:.0f} |", name, ours, flops / ours / 1e9);
    for (const auto& [peer, time] : seconds)
      fmt::print("{} {} | {:.3g} | {:.2f} |\n", std::exchange(start, "| | | |"), peer, time, time / ours);
    std::fflush(stdout);
  }

  double numpy_seconds(Index rows, Index cols, bool by_rows) const {
    setenv("CORRCOEF", script_.c_str(), 1);
    const std::string command =
        fmt::format(R"(OPENBLAS_NUM_THREADS={} "${{PYTHON:-/usr/bin/python3}}" "$CORRCOEF" {} {} {})",
                    runtime_.machine().threads, rows, cols, by_rows ? "C" : "F");
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output(popen(command.c_str(), "r"), pclose);
    double seconds = 0;
    if (output == nullptr || std::fscanf(output.get(), "%lf", &seconds) != 1)
      throw Error("NumPy gave no time");
    return seconds;
  }

  Runtime runtime_{{.gpus = 0}};
  std::string script_;
  std::string only_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw InputError("usage: bench_dense CORRCOEF.py [TEXT]");
  Benchmark benchmark(argv[1], argc > 2 ? argv[2] : "");
  benchmark.level_three(4000);
  benchmark.qr(4000, 4000);
  benchmark.qr(200'000, 100);
  benchmark.correlation(20'000, 2000, false, false);
  benchmark.correlation(20'000, 2000, true, false);
  benchmark.correlation(1400, 1200, true, true);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_dense: %s\n", error.what());
  return 1;
}
