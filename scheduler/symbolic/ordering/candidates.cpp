#include "candidates.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "effort.hpp"
#include "libraries.hpp"

namespace tessera::symbolic {
namespace {

using enum Separator::Side;

/// Whether it is no larger than a cut through a cube, whose thickness grows with the nodes' reach.
bool is_like_a_mesh(const Graph& graph, const Separator& separator) {
  const auto columns = static_cast<double>(separator.weights[left] + separator.weights[right]);
  const double reach = columns * graph.edges() / graph.nodes() / graph.nodes();
  return std::isfinite(separator.cost()) && static_cast<double>(separator.weights[between]) <=
                                                1.1 * std::cbrt(columns * columns * std::max(1.0, reach));
}

class Search {
 public:
  Search(const Host& host, const SparsePattern& A, const CompressedPattern& pattern,
         const OrderingRequest& request)
      : host_(host), matrix_(A), pattern_(pattern), request_(request), cost_(graph_cost(pattern)) {
    double rows = 0;
    for (const CompressedPattern::Group& group : pattern.groups) rows += group.copies;
    rows_per_column_ = std::max(1.0, rows / static_cast<double>(pattern.members.items.size() + 1));
  }

  std::vector<Candidate> run() {
    const Ordering asked = pattern_.nodes() > 0 ? request_.ordering : Ordering::natural;
    if (asked == Ordering::automatic) {
      choose();
    } else if (asked == Ordering::natural) {
      found_.push_back({Ordering::natural, given_order(pattern_.nodes())});
    } else if (asked == Ordering::colamd) {
      add_colamd();
    } else {
      add_asked();
    }
    // The estimate is rough, but the exact flops take time to find.
    constexpr double clearly_worse = 1.7;
    const double least = least_time();
    std::erase_if(found_, [&](const Candidate& each) { return time_of(each) > clearly_worse * least; });
    return std::move(found_);
  }

 private:
  /// Of all the factorizations. Householder QR takes about Cholesky's flops times the rows for each column.
  double time_of(const ColumnTree& tree) const {
    double cubes = 0, squares = 0;
    for (const ColumnTree::Supernode& supernode : tree.supernodes) {
      const double cols = supernode.cols, rest = cols - supernode.pivots;
      cubes += cols * cols * cols - rest * rest * rest;
      squares += cols * cols - rest * rest;
    }
    return time_of_flops(rows_per_column_ * cubes / 3) +
           request_.factorizations * time_of_entry_of_r * squares / 2;
  }
  double time_of(const Candidate& candidate) const { return candidate.handicap * time_of(candidate.tree); }
  double time_of_flops(double flops) const { return request_.factorizations * time_of_flop * flops; }

  double least_time() const {
    double least = INFINITY;
    for (const Candidate& each : found_) least = std::min(least, time_of(each));
    return least;
  }

  std::shared_ptr<void> begin_phase(Ordering ordering) const {
    static const std::map<Ordering, const char*> names = {{Ordering::amd, "order by AMD"},
                                                          {Ordering::colamd, "order by COLAMD"},
                                                          {Ordering::metis, "order by METIS"},
                                                          {Ordering::dissection, "order by dissection"}};
    return host_.begin_phase(names.at(ordering));
  }

  /// The nodes as they come up to `turn`, and the others from the end.
  ColumnTree given_order(Index32 turn) const {
    std::vector<Index32> order(pattern_.nodes());
    std::iota(order.begin(), order.end(), 0);
    std::reverse(order.begin() + turn, order.end());
    return column_tree(pattern_, order);
  }

  /// A band's tree is one chain. From both ends it is two, with no more fill, under a separator in the
  /// middle.
  void add_given_orders() {
    constexpr Index32 fewest_for_two = 1000;
    constexpr double time_of_entry = 7, time_of_node = 60, one_chain = 2, two_chains = 1.2;
    const Index32 nodes = pattern_.nodes();
    const auto phase = host_.begin_phase("try the given order");
    const Index orders = nodes < fewest_for_two ? 1 : 2;
    const double each = time_of_entry * std::ssize(pattern_.rows.items) + time_of_node * nodes;
    std::vector<ColumnTree> trees =
        run_loop(host_, {"try the given order", orders, orders * each},
                 [&](Index k) { return given_order(k == 0 ? nodes : nodes / 2); });
    if (trees.size() > 1 && two_chains * time_of(trees[1]) < one_chain * time_of(trees[0])) {
      found_.push_back({Ordering::dissection, std::move(trees[1]), two_chains});
    } else {
      found_.push_back({Ordering::natural, std::move(trees[0]), one_chain});
    }
  }

  void add_colamd() {
    constexpr double time_of_entry = 100;
    const auto phase = begin_phase(Ordering::colamd);
    host_.charge(time_of_entry * std::ssize(pattern_.rows.items));
    found_.push_back({Ordering::colamd, column_tree(pattern_, order_by_colamd(pattern_))});
  }

  /// A row starts at its leftmost column, so within a supernode the nodes that most rows have go last.
  void put_long_columns_last(ColumnTree& tree) const {
    constexpr Index32 fewest_nodes = 8, times_the_mean = 2;
    const auto length = [&](Index32 node) {
      return std::ssize(matrix_.column(pattern_.members[node].front()));
    };
    for (Index next = 0; const ColumnTree::Supernode& supernode : tree.supernodes) {
      const std::span nodes =
          std::span(tree.order).subspan(std::exchange(next, next + supernode.nodes), supernode.nodes);
      if (supernode.nodes < fewest_nodes) continue;
      Index entries = 0;
      for (const Index32 node : nodes) entries += length(node);
      std::stable_partition(nodes.begin(), nodes.end(), [&](Index32 node) {
        return length(node) * supernode.nodes <= times_the_mean * entries;
      });
    }
  }

  void add(Ordering ordering, ColumnTree tree) {
    put_long_columns_last(tree);
    found_.push_back({ordering, cost_.leaves_rows_out ? column_tree(pattern_, tree.order) : std::move(tree)});
  }

  std::optional<Dissection> form_graph() const {
    const auto phase = host_.begin_phase("form the graph");
    std::optional<Graph> graph = column_graph(host_, matrix_, pattern_, cost_, request_.bytes_held);
    if (!graph) return std::nullopt;
    constexpr double time_to_find_hubs = 1;
    host_.charge(time_to_find_hubs * graph->edges());
    return Dissection(std::move(*graph));
  }

  int depth_of_steps(const Graph& graph) const {
    constexpr Index leaves_per_worker = 8;
    return std::bit_width<std::size_t>(host_.parts_for(time_of_minimum_fill(graph) / 2, leaves_per_worker)) -
           1;
  }

  Dissection::Method dissecting(const Graph& graph, double factorizations,
                                const Probe* probe = nullptr) const {
    return {std::bind_front(&Separators::where_they_pay,
                            Separators{host_, request_.bytes_held, factorizations, probe}),
            depth_of_steps(graph)};
  }

  void add_asked() {
    const Ordering ordering = request_.ordering;
    const std::optional<Dissection> dissection = form_graph();
    if (!dissection) {
      throw InputError("AᵀA has too many entries for the " + std::string(name_of(ordering)) +
                       " ordering; use colamd");
    }
    const Graph& graph = dissection->core();
    // Whoever asks for it wants a thorough one.
    constexpr double thoroughness = 10;
    Dissection::Method method;
    if (ordering == Ordering::dissection) method = dissecting(graph, thoroughness * request_.factorizations);
    if (ordering == Ordering::metis) {
      method = {[&](const Graph& part, auto&&... /*others*/) {
                  return Separators{host_, request_.bytes_held, 1}.by_metis(part);
                },
                depth_of_steps(graph)};
    }
    const auto phase = begin_phase(ordering);
    add(ordering, std::move(dissection->run(host_, {&method, 1}, time_of_minimum_fill(graph)).front()));
  }

  void choose() {
    // With long rows the graph is dear, and such matrices often come in a good order.
    constexpr double long_rows = 8, very_long_rows = 100, gain_of_ordering = 0.75;
    const double steps_per_entry = cost_.steps / static_cast<double>(pattern_.rows.items.size() + 1);
    const auto graph_may_pay = [&] {
      return gain_of_ordering * least_time() > time_of_graph_step * cost_.steps;
    };
    if (steps_per_entry > long_rows) add_given_orders();
    if (steps_per_entry > very_long_rows && graph_may_pay()) add_colamd();
    if (!graph_may_pay() || dissect_without_constraints()) return;
    if (const std::optional<Dissection> dissection = form_graph()) {
      choose_on(*dissection);
    } else if (steps_per_entry <= very_long_rows) {
      add_colamd();
    }
  }

  /// The nodes of a constraint that are far from its first would chain their subtrees together, so they join
  /// the first separator.
  void put_ties_last(std::span<Index32> order) const {
    constexpr Index32 near = 256;
    std::vector<Index32> places(order.size());
    for (Index32 place = 0; const Index32 node : order) places[node] = place++;
    std::vector<bool> is_tie(order.size());
    for (Index i = request_.constraint_rows.first; i < request_.constraint_rows.end; ++i) {
      if (pattern_.group_led_by[i] == none) continue;
      const std::span<const Index32> row = pattern_.rows[pattern_.group_led_by[i]];
      const Index32 first = places[std::ranges::min(row, {}, [&](Index32 node) { return places[node]; })];
      for (const Index32 node : row) is_tie[node] = is_tie[node] || places[node] - first > near;
    }
    std::ranges::stable_partition(order, [&](Index32 node) { return !is_tie[node]; });
  }

  /// A few rows that tie distant parts of a mesh together hide its separators from a search, though they add
  /// little to them. Returns whether it is such a mesh.
  bool dissect_without_constraints() {
    const auto [first, end] = request_.constraint_rows;
    double ties = 0;
    for (Index i = first; i < end; ++i) {
      if (const Index32 g = pattern_.group_led_by[i]; g != none)
        ties += std::max<double>(0, std::ssize(pattern_.rows[g]) - 1);
    }
    if (ties == 0 || ties > std::pow(pattern_.nodes(), 2.0 / 3)) return false;
    const GraphCost whole = std::exchange(cost_, graph_cost(pattern_, request_.constraint_rows));
    const std::optional<Dissection> dissection = form_graph();
    if (dissection && time_of_minimum_fill(dissection->core()) > least_shared_time) {
      const Graph& graph = dissection->core();
      const Probe probe(graph);
      const auto cut = static_cast<double>(probe.separator.weights[between]);
      // Only a mesh about as wide as it is long has so wide a cut.
      if (is_like_a_mesh(graph, probe.separator) && ties <= 2 * cut && 4 * cut * cut >= graph.nodes()) {
        const Dissection::Method nested = dissecting(graph, request_.factorizations, &probe);
        const auto phase = begin_phase(Ordering::dissection);
        ColumnTree tree =
            std::move(dissection->run(host_, {&nested, 1}, time_of_minimum_fill(graph)).front());
        put_ties_last(tree.order);
        found_.push_back({Ordering::dissection, column_tree(pattern_, tree.order)});
        return true;
      }
    }
    cost_ = whole;
    return false;
  }

  void choose_on(const Dissection& dissection) {
    // What each is likely to save of the other's factorizations: in a mesh, and elsewhere.
    constexpr double gain_of_minimum_fill = 0.005, gain_of_other = 0.25;
    constexpr double dissection_over_minimum_fill = 2;
    const Graph& graph = dissection.core();
    const double price = time_of_minimum_fill(graph);
    const Dissection::Method greedy;
    const auto run = [&](const std::vector<Dissection::Method>& methods,
                         const std::function<bool(const ColumnTree&)>& suffices = {}) {
      const auto outer = begin_phase(methods.front().search ? Ordering::dissection : Ordering::amd);
      const auto inner = methods.size() > 1 ? begin_phase(Ordering::dissection) : nullptr;
      std::vector<ColumnTree> trees = dissection.run(host_, methods, price, suffices);
      for (std::size_t k = 0; k < trees.size(); ++k)
        add(methods[k].search ? Ordering::dissection : Ordering::amd, std::move(trees[k]));
    };
    // A nearly complete graph has no separators.
    if (graph.nodes() < smallest_part || 2.0 * graph.edges() > std::pow(graph.nodes(), 2))
      return run({greedy});

    const std::optional<Probe> probe = price > least_shared_time ? std::optional(Probe(graph)) : std::nullopt;
    const Dissection::Method nested = dissecting(graph, request_.factorizations, probe ? &*probe : nullptr);
    if (probe && is_like_a_mesh(graph, probe->separator)) {
      const double expected = time_of_flops(flops_under(probe->separator.weights[between]));
      if (gain_of_minimum_fill * expected > price) return run({greedy, nested});
      run({nested});
      // Far more flops than the first separator foretold mean a long, thin mesh, which minimum fill suits.
      constexpr double far_more = 3;
      if (least_time() > far_more * rows_per_column_ * expected &&
          gain_of_other * (least_time() - expected) > dissection_over_minimum_fill * price)
        run({greedy});
      return;
    }
    const double least = least_time();
    run({greedy, nested}, [&](const ColumnTree& tree) {
      return gain_of_other * std::min(least, time_of(tree)) < dissection_over_minimum_fill * price;
    });
  }

  const Host& host_;
  const SparsePattern& matrix_;
  const CompressedPattern& pattern_;
  OrderingRequest request_;
  GraphCost cost_;
  double rows_per_column_;
  std::vector<Candidate> found_;
};

}  // namespace

std::vector<Candidate> find_candidates(const Host& host, const SparsePattern& A,
                                       const CompressedPattern& pattern, const OrderingRequest& request) {
  return Search(host, A, pattern, request).run();
}

}  // namespace tessera::symbolic
