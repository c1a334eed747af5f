#include "scheduler/sparse_qr/analysis.hpp"

#include <cmath>
#include <chrono>
#include <cstdio>

#include "scheduler/sparse_qr/amalgamation.hpp"
#include "scheduler/sparse_qr/front_structure.hpp"
#include "scheduler/sparse_qr/ordering.hpp"
#include "scheduler/sparse_qr/tall_fronts.hpp"

namespace tessera::qr {
namespace {
void lap(const char* what) { static bool on = std::getenv("K_LAP"); static auto last = std::chrono::steady_clock::now(); if (!on) return; auto now = std::chrono::steady_clock::now(); std::fprintf(stderr, "%s %.1f%c", what, std::chrono::duration<double>(now - last).count() * 1e3, what[0]=='E' ? '\n' : ' '); last = std::chrono::steady_clock::now(); } //LAP

/// Beyond this many steps for each entry of A, forming the graph of AᵀA costs more than COLAMD does.
constexpr double graph_steps_per_entry = 100;

/// METIS seldom halves the flops, so it is tried only when that would repay its own time. This is that
/// time, as the flops that two cores do meanwhile.
double cost_of_metis(const ColumnGraph& graph) {
  const auto nodes = static_cast<double>(graph.starts.size());
  return (8e3 * nodes + 6e2 * static_cast<double>(graph.neighbours.size())) * std::log2(nodes);
}

void require_memory(double bytes, std::size_t limit) {
  if (bytes > static_cast<double>(limit)) throw MemoryError("the analysis", bytes, static_cast<double>(limit));
}

class Analyser {
 public:
  Analyser(const SparsePattern& A, const PivotTest& is_pivot, const QrOptions& options, std::size_t memory_limit)
      : matrix_(A),
        singletons_(find_singletons(A, is_pivot)),
        pattern_(compress(A, singletons_)),
        spare_rows_(options.tile_size.value_or(192)),
        memory_limit_(memory_limit) {}

  Analysis run(Ordering ordering) const {
    lap("compress"); //LAP
    if (ordering == Ordering::natural || pattern_.nodes() == 0) {
      std::vector<Index32> order(pattern_.nodes());
      std::iota(order.begin(), order.end(), 0);
      return build(Ordering::natural, order);
    }
    if (ordering == Ordering::colamd) return build(ordering, order_by_colamd(pattern_));

    const bool automatic = ordering == Ordering::automatic;
    const double step_limit = automatic ? graph_steps_per_entry * static_cast<double>(pattern_.rows.items.size()) : INFINITY;
    std::optional<ColumnGraph> graph = column_graph(pattern_, step_limit);
    lap("graph"); //LAP
    if (!graph && automatic) return build(Ordering::colamd, order_by_colamd(pattern_));
    if (!graph) throw InputError("AᵀA has too many entries for the " + std::string(name_of(ordering)) + " ordering; use colamd");
    if (ordering == Ordering::metis) return build(ordering, order_by_metis(*graph, pattern_));

    Analysis first = build(Ordering::amd, order_by_amd(*graph));
    if (std::getenv("K_LAP")) std::fprintf(stderr, "nodes %zu edges %zu flops %.3g metiscost %.3g\n", graph->starts.size(), graph->neighbours.size(), first.flops, cost_of_metis(*graph)); //LAP
    if (!automatic || first.flops / 2 < cost_of_metis(*graph)) return first;
    Analysis second = build(Ordering::metis, order_by_metis(*graph, pattern_));
    return std::move(second.flops < first.flops ? second : first);
  }

 private:
  Analysis build(Ordering ordering, const std::vector<Index32>& order) const {
    lap("order"); //LAP
    Analysis analysis{amalgamate(column_tree(pattern_, order), pattern_, singletons_), ordering};
    lap("tree"); //LAP
    Fronts& fronts = analysis.fronts;
    double border_bytes = 0;
    for (const Front& front : fronts.fronts) border_bytes += 3.0 * sizeof(Index32) * front.border();
    require_memory(border_bytes, memory_limit_);

    assign_rows(matrix_, fronts);
    link_fronts(fronts);
    lap("rows"); //LAP
    trace_columns(matrix_, fronts);
    lap("trace"); //LAP
    if (split_tall_fronts(fronts, spare_rows_)) {
      link_fronts(fronts);
      trace_columns(matrix_, fronts);
    }
    lap("split"); //LAP
    build_staircases(fronts);

    analysis.r_entries = fronts.row_starts[fronts.singletons];
    for (const Front& front : fronts.fronts) {
      analysis.flops += front.flops;
      analysis.r_entries += front.r_band(0).entries();
    }
    lap("Estair"); //LAP
    return analysis;
  }

  const SparsePattern& matrix_;
  Singletons singletons_;
  CompressedPattern pattern_;
  Index spare_rows_;
  std::size_t memory_limit_;
};

}  // namespace

Analysis analyse(const SparsePattern& A, const PivotTest& is_pivot, const QrOptions& options, std::size_t memory_limit) {
  lap("before"); //LAP
  return Analyser(A, is_pivot, options, memory_limit).run(options.ordering);
}

}  // namespace tessera::qr
