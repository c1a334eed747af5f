// Sparse products against librsb, Eigen and MKL. Run as PROGRAM DIR [TEXT], for the matrices with TEXT in
// their names.

#include <fmt/format.h>

#include <memory>
#include <numeric>

#include "race.hpp"
#include "spmv_iteration.hpp"
#include "spmv_problems.hpp"

namespace bench {
namespace {

using Operator = tessera::SparseOperator<double>;
using Times = std::map<std::string, double>;

const std::map<std::string, Product (*)(const CompressedRows&, Job)>& peers() {
  static const std::map<std::string, Product (*)(const CompressedRows&, Job)> all = {
      {"Eigen", prepare_eigen},
#ifdef BENCH_WITH_MKL
      {"MKL", prepare_mkl},
#endif
      {"librsb", prepare_librsb}};
  return all;
}

double fastest_peer(const Times& times) {
  double best = INFINITY;
  for (const auto& [name, prepare] : peers()) best = std::min(best, times.at(name));
  return best;
}

constexpr int turns = 24;

std::string microseconds(double seconds) {
  return seconds < 1e-4 ? fmt::format("{:.1f}", seconds * 1e6) : fmt::format("{:.0f}", seconds * 1e6);
}

/// Sums an array with every thread. Each reads four streams, which is faster than one.
Product prepare_reading(std::span<const double> array, int threads) {
  return [=] {
    constexpr Index streams = 4;
    constexpr Index line = 8;
    const Index length = std::ssize(array) / threads / streams / line * line;
    double total = 0;
#pragma omp parallel for num_threads(threads) reduction(+ : total)
    for (int thread = 0; thread < threads; ++thread) {
      std::array<double, streams * line> sums{};
      const double* const data = array.data() + thread * streams * length;
      for (Index i = 0; i < length; i += line) {
        for (Index s = 0; s < streams; ++s) {
          for (Index k = 0; k < line; ++k) sums[s * line + k] += data[s * length + i + k];
        }
      }
      total += std::accumulate(sums.begin(), sums.end(), 0.0);
    }
    if (std::isnan(total)) throw tessera::Error("the matrix holds a NaN");
  };
}

/// One matrix, and the races that are run on it.
class Bench {
 public:
  Bench(tessera::Runtime& runtime, const Problem& problem)
      : runtime_(runtime),
        threads_(runtime.machine().threads),
        A_(problem.make()),
        forms_(by_rows(A_)),
        X_(tessera::random_dense<double>(A_.cols(), 8)),
        Y_(A_.rows(), 8) {}

  std::shared_ptr<Operator> plan(const tessera::ProductOptions& options) {
    return std::make_shared<Operator>(runtime_, A_, options);
  }

  Job job(int vectors = 1, bool row_major = false) {
    return {threads_, vectors, row_major, X_.values().data(), Y_.values().data()};
  }

  Product ours(const std::shared_ptr<Operator>& A, Job job) const {
    return [A, X = view(job.X, A_.cols(), job), Y = view(job.Y, A_.rows(), job)] { A->multiply(X, Y); };
  }

  /// Every peer, in every storage and layout. Their results, and ours, are checked.
  Race race_against_peers(const std::shared_ptr<Operator>& A, int vectors) {
    Race race(threads_);
    for (const bool row_major : {false, true}) {
      if (row_major && vectors == 1) break;
      const Job task = job(vectors, row_major);
      const tessera::DenseMatrix<double> expected = reference(task);
      const auto enter = [&](const std::string& name, const Product& product) {
        check(name, product, task, expected);
        race.enter(name, product);
      };
      enter(row_major ? "by rows" : "Tessera", ours(A, task));
      for (const auto& [name, prepare] : peers()) {
        for (const CompressedRows& form : forms_) enter(name, prepare(form, task));
      }
    }
    return race;
  }

  /// The time of the chosen format over that of the best, and the best's name.
  std::pair<double, std::string> try_every_format(const std::shared_ptr<Operator>& chosen) {
    std::multimap<double, std::shared_ptr<Operator>> leaders;
    for (const bool one_triangle : {false, true}) {
      for (const tessera::SparseFormat& format : tessera::sparse_formats(false, one_triangle)) {
        if (format == chosen->summary().format || (one_triangle && forms_.size() == 1) ||
            fill_of(*chosen, format) > 4)
          continue;
        const std::shared_ptr<Operator> A = plan({.format = format});
        Race heat(threads_);
        heat.enter("", ours(A, job()));
        leaders.emplace(heat.run(3).at(""), A);
        if (leaders.size() > 5) leaders.erase(std::prev(leaders.end()));
      }
    }
    Race final(threads_);
    leaders.emplace(0, chosen);
    for (const auto& [time, A] : leaders) final.enter(name_of(A->summary().format), ours(A, job()));
    const Times times = final.run(turns);
    const auto best = std::ranges::min_element(times, {}, &Times::value_type::second);
    return {times.at(name_of(chosen->summary().format)) / best->second, best->first};
  }

  double planning_in_plain_products() {
    Race race(threads_);
    race.enter("plan", [&] { plan({}); });
    race.enter("plain", prepare_plain(forms_[0], job()));
    const Times times = race.run(turns / 2);
    return times.at("plan") / times.at("plain");
  }

  static double fill_of(const Operator& A, tessera::SparseFormat format) {
    format.one_triangle = false;
    return std::ranges::find(A.summary().candidates, format, &tessera::FormatEstimate::format)->fill;
  }

  const Matrix& matrix() const { return A_; }

 private:
  template <class T>
  static tessera::StridedView<T> view(T* data, Index rows, Job job) {
    return {data, rows, job.vectors, job.row_major ? job.vectors : 1, job.row_major ? 1 : rows};
  }

  tessera::DenseMatrix<double> reference(Job job) const {
    tessera::DenseMatrix<double> X(A_.cols(), job.vectors);
    tessera::DenseMatrix<double> Y(A_.rows(), job.vectors);
    for (Index k = 0; k < std::ssize(X.values()); ++k)
      X.values()[k] = view(job.X, A_.cols(), job)(k % A_.cols(), k / A_.cols());
    tessera::multiply_add<double>(1, A_, X, Y);
    return Y;
  }

  void check(const std::string& name, const Product& product, Job job,
             const tessera::DenseMatrix<double>& expected) {
    std::ranges::fill(Y_.values(), 1);
    product();
    const double tolerance = 1e-12 * tessera::norm(expected.values());
    for (Index j = 0; j < job.vectors; ++j) {
      for (Index i = 0; i < A_.rows(); ++i) {
        if (!(std::abs(view(job.Y, A_.rows(), job)(i, j) - expected(i, j)) <= tolerance))
          throw tessera::Error(name + " gave a wrong product");
      }
    }
  }

  tessera::Runtime& runtime_;
  int threads_;
  Matrix A_;
  std::vector<CompressedRows> forms_;
  tessera::DenseMatrix<double> X_;
  tessera::DenseMatrix<double> Y_;
};

class Tables {
 public:
  explicit Tables(tessera::Runtime& runtime) : runtime_(runtime), threads_(runtime.machine().threads) {}

  void add(const Problem& problem) {
    Bench bench(runtime_, problem);
    const std::shared_ptr<Operator> A = bench.plan({.expected_products = expected_products});
    const bool blocks = Bench::fill_of(*A, {tessera::Layout::blocks, 3, 3}) < 1.85;
    const std::string kind = blocks ? "with blocks" : "without blocks";

    Race race = bench.race_against_peers(A, 1);
    // An operator of one band runs on the calling thread, exactly as it does under a runtime of one worker.
    race.enter("one worker",
               bench.ours(bench.plan({.expected_products = expected_products, .bands = 1}), bench.job()));
    if (problem.out_of_cache) race.enter("reading", prepare_reading(bench.matrix().values(), threads_));
    const Times times = std::exchange(race, Race(threads_)).run(turns);
    ratios_[kind].push_back(fastest_peer(times) / times.at("Tessera"));

    std::string bandwidth;
    if (problem.out_of_cache) {
      const double read = static_cast<double>(bench.matrix().values().size_bytes()) / times.at("reading");
      const double moved =
          static_cast<double>(A->summary().bytes + 8 * (A->rows() + A->cols())) / times.at("Tessera");
      bandwidth = fmt::format("{:.0f}% of {:.1f} GB/s", 100 * moved / read, read / 1e9);
    }
    single_ +=
        fmt::format("| {} | {} | {} | {} |{} {:.2f} | {:.2f} | {} |\n", problem.name, blocks ? "yes" : "no",
                    name_of(A->summary().format), microseconds(times.at("Tessera")), peer_cells(times),
                    ratios_[kind].back(), times.at("one worker") / times.at("Tessera"), bandwidth);

    const auto [loss, best] = bench.try_every_format(A);
    losses_.push_back(loss);
    choice_ += fmt::format("| {} | {} | {:.2f} | {} | {:.2f} | {:.1f} |\n", problem.name,
                           name_of(A->summary().format), A->summary().fill, best, loss,
                           bench.planning_in_plain_products());
    add_batch(bench, problem.name);
  }

  void print() const {
    std::string names;
    std::string rule;
    for (const auto& [name, prepare] : peers()) {
      names += fmt::format(" {} |", name);
      rule += "---|";
    }
    fmt::print(
        "One vector on {} threads, in µs:\n\n| Matrix | Blocks | Format | Tessera |{} Times faster | Over "
        "one worker | Of read bandwidth "
        "|\n|---|---|---|---|{}---|---|---|\n{}\n",
        threads_, names, rule, single_);
    fmt::print(
        "Eight vectors, in µs:\n\n| Matrix | Format | Tessera, by rows | by columns |{} Times "
        "faster |\n|---|---|---|---|{}---|\n{}\n",
        names, rule, batch_);
    fmt::print(
        "The choice:\n\n| Matrix | Chosen | Its fill | Best of all | Chosen / best | Planning, in plain "
        "products |\n|---|---|---|---|---|---|\n{}\n",
        choice_);
    for (const auto& [kind, ratios] : ratios_) {
      const double logs = std::transform_reduce(ratios.begin(), ratios.end(), 0.0, std::plus(),
                                                [](double ratio) { return std::log(ratio); });
      fmt::print("Geometric mean {}: {:.2f} times faster, over {} matrices.\n", kind,
                 std::exp(logs / static_cast<double>(ratios.size())), ratios.size());
    }
    fmt::print("The chosen format is within 10% of the best on {} of {}.\n",
               std::ranges::count_if(losses_, [](double loss) { return loss <= 1.1; }), losses_.size());
  }

 private:
  static std::string peer_cells(const Times& times) {
    std::string cells;
    for (const auto& [name, prepare] : peers()) cells += fmt::format(" {} |", microseconds(times.at(name)));
    return cells;
  }

  void add_batch(Bench& bench, const std::string& name) {
    const std::shared_ptr<Operator> A =
        bench.plan({.expected_products = expected_products, .right_hand_sides = 8});
    const Times times = bench.race_against_peers(A, 8).run(turns / 3);
    const double ratio = fastest_peer(times) / std::min(times.at("Tessera"), times.at("by rows"));
    ratios_["with 8 vectors"].push_back(ratio);
    batch_ += fmt::format("| {} | {} | {} | {} |{} {:.2f} |\n", name, name_of(A->summary().format),
                          microseconds(times.at("by rows")), microseconds(times.at("Tessera")),
                          peer_cells(times), ratio);
  }

  tessera::Runtime& runtime_;
  int threads_;
  std::string single_;
  std::string batch_;
  std::string choice_;
  std::map<std::string, std::vector<double>> ratios_;
  std::vector<double> losses_;
};

/// The lower triangles of stencils. A solve that is submitted is one task.
void race_triangles(tessera::Runtime& runtime) {
  fmt::print(
      "\nTriangular solves, in µs:\n\n| Stencil | Format | One worker | All | Times faster "
      "|\n|---|---|---|---|---|\n");
  for (const auto& [side, unknowns] : {std::pair<Index, Index>(24, 3), {40, 3}, {48, 1}}) {
    const Matrix A = tessera::stencil_matrix<double>(std::array{side, side, side}, unknowns);
    const tessera::SparseTriangle L(runtime, A, tessera::Triangle::lower);
    tessera::Vector<double> x(runtime, A.rows());
    const tessera::Graph alone = runtime.record([&] { L.submit_solve(x); });
    Race race(runtime.machine().threads);
    for (const bool is_shared : {false, true}) {
      race.enter_timed(is_shared ? "all" : "one", [&, is_shared] {
        std::ranges::fill(x.values(), 1);
        return seconds_of([&] { is_shared ? L.solve(x.values()) : alone.run(); });
      });
    }
    const Times times = race.run(2 * turns);
    fmt::print("| {}x{} | {} | {} | {} | {:.2f} |\n", side, unknowns, name_of(L.format()),
               microseconds(times.at("one")), microseconds(times.at("all")),
               times.at("one") / times.at("all"));
  }
}

#ifdef BENCH_WITH_MKL
/// On meshes of about 20,000 unknowns.
void race_iterations(tessera::Runtime& runtime) {
  constexpr int iterations = 25;
  const int threads = runtime.machine().threads;
  fmt::print(
      "\nConjugate gradients, in µs an iteration:\n\n| Matrix | Rows | Tessera | MKL | Times faster "
      "|\n|---|---|---|---|---|\n");
  for (const auto& [name, A] :
       {std::pair("2D, 9 points", tessera::stencil_matrix<double>(std::array<Index, 2>{142, 142}, 1)),
        {"3D, 27 points", tessera::stencil_matrix<double>(std::array<Index, 3>{27, 27, 28}, 1)},
        {"3D, 3 unknowns a node", tessera::stencil_matrix<double>(std::array<Index, 3>{19, 19, 19}, 3)}}) {
    const tessera::DenseMatrix<double> b = tessera::random_dense<double>(A.rows(), 1);
    const Solver ours = prepare_recorded_iterations(runtime, A, b.values(), iterations);
    Race race(threads);
    race.enter("Tessera", ours);
    const std::vector<CompressedRows> forms = by_rows(A);
    for (const CompressedRows& form : forms) {
      const Solver theirs = prepare_mkl_iterations(form, threads, b.values(), iterations);
      const double tolerance = 1e-10 * tessera::norm(theirs());
      if (!std::ranges::equal(ours(), theirs(),
                              [&](double x, double y) { return std::abs(x - y) <= tolerance; }))
        throw tessera::Error("conjugate gradients gave different solutions");
      race.enter("MKL", theirs);
    }
    const Times times = race.run(turns);
    fmt::print("| {} | {} | {} | {} | {:.2f} |\n", name, A.rows(),
               microseconds(times.at("Tessera") / iterations), microseconds(times.at("MKL") / iterations),
               times.at("MKL") / times.at("Tessera"));
  }
}
#endif

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) throw tessera::InputError("usage: PROGRAM DIR [TEXT]");
  tessera::Runtime runtime({.gpus = 0});
  bench::Tables tables(runtime);
  for (const bench::Problem& problem :
       bench::list_problems(argv[1], static_cast<double>(runtime.machine().hardware.cache_bytes))) {
    if (argc == 3 && problem.name.find(argv[2]) == std::string::npos) continue;
    fmt::print(stderr, "measuring {}\n", problem.name);
    tables.add(problem);
  }
  tables.print();
  if (argc == 2 || std::string_view(argv[2]) == "triangles") bench::race_triangles(runtime);
#ifdef BENCH_WITH_MKL
  if (argc == 2 || std::string_view(argv[2]) == "iterations") bench::race_iterations(runtime);
#endif
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
