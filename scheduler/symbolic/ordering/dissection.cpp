#include "dissection.hpp"

#include <algorithm>
#include <atomic>
#include <stop_token>

#include <tessera/error.hpp>

namespace tessera::symbolic {
namespace {

using enum Separator::Side;

using Subgraph = Dissection::Subgraph;

/// A subgraph with its separator.
struct Cut {
  Cut(std::shared_ptr<const Subgraph> subgraph, Separator found)
      : whole(std::move(subgraph)), separator(std::move(found)), numbers(whole->graph.nodes_with_halo()) {
    const Graph& graph = whole->graph;
    for (Index32 node = 0; node < graph.nodes_with_halo(); ++node) {
      numbers[node] = counts[separator.sides[node]]++;
      if (node < graph.nodes()) edges[separator.sides[node]] += std::ssize(graph[node]);
    }
  }

  /// The halo of a side is all that it touches. The separator keeps the whole halo, and loses its edges to
  /// the sides.
  Subgraph extract(Separator::Side side) const;

  std::shared_ptr<const Subgraph> whole;
  Separator separator;
  /// Each node's place on its own side.
  Array<Index32> numbers;
  std::array<Index32, 4> counts{};
  std::array<Index, 3> edges{};
};

Subgraph Cut::extract(Separator::Side side) const {
  const Graph& graph = whole->graph;
  Subgraph part;
  Graph& own = part.graph;
  const Index32 nodes = counts[side];
  own.starts.resize(nodes + 1);
  own.neighbours.resize(edges[side]);
  own.weights.reserve(nodes + counts[between] + counts[halo]);
  own.weights.resize(nodes);
  part.names.resize(nodes);
  std::vector<Index32> in_halo(counts[between] + counts[halo], none);
  if (side == between) {
    own.weights.insert(own.weights.end(), graph.weights.begin() + graph.nodes(), graph.weights.end());
    std::iota(in_halo.begin(), in_halo.end(), 0);
  }
  const Separator::Side* const sides = separator.sides.data();
  Index32* const neighbours = own.neighbours.data();
  for (Index32 node = 0, next = 0, count = 0; node < graph.nodes(); ++node) {
    if (sides[node] != side) continue;
    for (const Index32 other : graph[node]) {
      if (sides[other] == side) {
        neighbours[next++] = numbers[other];
      } else if (sides[other] >= between) {
        const Index32 in_parent = numbers[other] + (sides[other] == halo ? counts[between] : 0);
        if (in_halo[in_parent] == none) {
          in_halo[in_parent] = own.nodes_with_halo();
          own.weights.push_back(graph.weights[other]);
          part.halo_in_parent.push_back(in_parent);
        }
        neighbours[next++] = in_halo[in_parent];
      }
    }
    own.weights[count] = graph.weights[node];
    part.names[count] = whole->names[node];
    own.starts[++count] = next;
  }
  return part;
}

/// A node of the dissection's tree.
struct Part {
  /// It is a side of this until its first step, so that the two sides are extracted side by side.
  std::shared_ptr<const Cut> origin{};
  Separator::Side side = left;
  Dissection::Place place{};
  /// Once it is split, only its separator.
  std::shared_ptr<const Subgraph> subgraph{};
  Array<Index32> halo_in_parent{};
  Dissection::Search search{};
  Elimination elimination{};
};

/// One of a search's attempts, as the value of a step.
struct Trial {
  std::shared_ptr<const Subgraph> subgraph;
  Dissection::Search::Attempt attempt;
};

/// Puts a finished part before its parent's separator.
void take_child(Elimination& parent, Part child) {
  for (Index32& node : child.elimination.cliques.items) node = child.halo_in_parent[node];
  if (parent.tree.order.empty()) {
    parent = std::move(child.elimination);
    return;
  }
  const Elimination& own = child.elimination;
  const auto before = static_cast<Index32>(parent.tree.supernodes.size());
  parent.tree.order.insert(parent.tree.order.end(), own.tree.order.begin(), own.tree.order.end());
  parent.tree.supernodes.insert(parent.tree.supernodes.end(), own.tree.supernodes.begin(),
                                own.tree.supernodes.end());
  for (ColumnTree::Supernode& supernode : std::span(parent.tree.supernodes).subspan(before))
    supernode.parent += supernode.parent != none ? before : 0;
  for (Index32 c = 0; c < own.cliques.size(); ++c) {
    std::ranges::copy(own.cliques[c], std::back_inserter(parent.cliques.items));
    parent.cliques.close_list();
    parent.roots.push_back(own.roots[c] + before);
  }
}

std::optional<Separator> find_hubs(const Graph& graph) {
  constexpr double times_the_mean = 12, fewest_neighbours = 64, least_share_of_edges = 0.05;
  const double most_neighbours = std::max(fewest_neighbours, times_the_mean * graph.edges() / graph.nodes());
  Separator hubs{Array<Separator::Side>(graph.nodes())};
  double edges = 0;
  for (Index32 node = 0; node < graph.nodes(); ++node) {
    const auto degree = static_cast<double>(graph[node].size());
    hubs.sides[node] = degree > most_neighbours ? between : left;
    edges += degree > most_neighbours ? degree : 0;
  }
  return edges > least_share_of_edges * graph.edges() ? std::optional(std::move(hubs)) : std::nullopt;
}

/// What the steps of one method do.
struct Splitting {
  void begin(Part& part) const {
    checkpoint();
    if (part.origin != nullptr) {
      Subgraph own = std::exchange(part.origin, nullptr)->extract(part.side);
      part.halo_in_parent = std::move(own.halo_in_parent);
      part.subgraph = std::make_shared<const Subgraph>(std::move(own));
    }
    if (method.search) part.search = method.search(part.subgraph->graph, part.place, checkpoint);
  }

  static void offer(Part& part, Separator separator) {
    std::optional<Separator>& best = part.search.best;
    if (!best || separator.cost() < best->cost()) best = std::move(separator);
  }

  /// Splits a part, or orders it as a leaf and gives nothing.
  std::optional<std::pair<Part, Part>> descend(Part& part) const {
    std::shared_ptr<const Subgraph> own = std::exchange(part.subgraph, nullptr);
    for (const auto& attempt : std::exchange(part.search.attempts, {}))
      offer(part, attempt(own->graph, checkpoint));
    std::optional<Separator> best = std::exchange(part.search.best, std::nullopt);
    if (!best || !std::isfinite(best->cost())) {
      eliminate_by_minimum_fill(checkpoint, own->graph, own->names, part.elimination);
      return std::nullopt;
    }
    const auto cut = std::make_shared<const Cut>(std::move(own), std::move(*best));
    part.subgraph = std::make_shared<const Subgraph>(cut->extract(between));
    const Dissection::Place below{part.place.depth + 1, cut->separator.weights[between]};
    return std::pair(Part{cut, left, below}, Part{cut, right, below});
  }

  void ascend(Part& part, Part first, Part second) const {
    Effort effort = first.elimination.effort;
    effort.add_beside(second.elimination.effort);
    effort.add(part.search.nanoseconds);
    take_child(part.elimination, std::move(first));
    take_child(part.elimination, std::move(second));
    part.elimination.effort = effort;
    eliminate_by_minimum_fill(checkpoint, part.subgraph->graph, part.subgraph->names, part.elimination);
    part.subgraph = nullptr;
  }

  void order_whole(Part& part) const {
    begin(part);
    std::optional<std::pair<Part, Part>> children = descend(part);
    if (!children) return;
    for (Part* child : {&children->first, &children->second}) order_whole(*child);
    ascend(part, std::move(children->first), std::move(children->second));
  }

  const Dissection::Method& method;
  Checkpoint checkpoint;
};

struct Action {
  enum Kind : std::uint8_t { begin, attempt, descend, order_whole, ascend } kind;
  int depth;
  std::size_t method;
};

/// The attempts at separators down to this depth are steps of their own.
constexpr int depth_of_attempts = 2;

/// The steps of the subtree whose root is value `root`. A part that is never made leaves its steps idle.
void add_steps(const Dissection::Method& method, Action action, Index root, Index& values, StepGraph& graph,
               std::vector<Action>& actions) {
  const auto add = [&](Action::Kind kind, std::vector<Index> changed) {
    actions.push_back({kind, action.depth, action.method});
    graph.steps.push_back({std::move(changed)});
  };
  if (action.depth == method.depth_of_steps) return add(Action::order_whole, {root});
  const Index first = values++, second = values++;
  std::vector<Index> changed = {root, first, second};
  if (action.depth < depth_of_attempts) {
    for (int k = 0; k < Dissection::Search::most_attempts; ++k) changed.push_back(values++);
    add(Action::begin, changed);
    for (const Index trial : std::span(changed).subspan(3)) add(Action::attempt, {trial});
  }
  add(Action::descend, changed);
  for (const Index child : {first, second})
    add_steps(method, {{}, action.depth + 1, action.method}, child, values, graph, actions);
  add(Action::ascend, {root, first, second});
}

/// `values` are those that add_steps gave the step, and the first has a value.
void take_step(const Splitting& splitting, Action::Kind kind, std::span<std::any* const> values) {
  if (kind == Action::attempt) {
    const auto trial = std::any_cast<Trial>(std::exchange(*values[0], {}));
    *values[0] = trial.attempt(trial.subgraph->graph, splitting.checkpoint);
    return;
  }
  auto& part = std::any_cast<Part&>(*values[0]);
  const std::span<std::any* const> trials = values.subspan(std::min<std::size_t>(3, values.size()));
  if (kind == Action::order_whole) {
    splitting.order_whole(part);
  } else if (kind == Action::begin) {
    splitting.begin(part);
    for (std::size_t k = 0; auto& attempt : std::exchange(part.search.attempts, {}))
      *trials[k++] = Trial{part.subgraph, std::move(attempt)};
  } else if (kind == Action::descend) {
    if (trials.empty()) splitting.begin(part);
    for (std::any* const trial : trials) {
      if (trial->has_value()) Splitting::offer(part, std::any_cast<Separator>(std::exchange(*trial, {})));
    }
    if (auto children = splitting.descend(part)) std::tie(*values[1], *values[2]) = std::move(*children);
  } else if (values[1]->has_value()) {
    splitting.ascend(part, std::any_cast<Part>(std::move(*values[1])),
                     std::any_cast<Part>(std::move(*values[2])));
  }
}

struct GivenUp {};

}  // namespace

Dissection::Dissection(Graph graph) {
  Array<Index32> names(graph.nodes());
  std::iota(names.begin(), names.end(), 0);
  core_ = std::make_shared<const Subgraph>(Subgraph{std::move(graph), std::move(names), {}});
  if (std::optional<Separator> hubs = find_hubs(core_->graph)) {
    const Cut cut(core_, std::move(*hubs));
    core_ = std::make_shared<const Subgraph>(cut.extract(left));
    hubs_ = cut.extract(between);
  }
}

Elimination Dissection::add_hubs(const Checkpoint& checkpoint, Elimination core) const {
  for (Index32& node : core.cliques.items) node = core_->halo_in_parent[node];
  eliminate_by_minimum_fill(checkpoint, hubs_.graph, hubs_.names, core);
  return core;
}

std::vector<ColumnTree> Dissection::run(const Host& host, std::span<const Method> methods, double nanoseconds,
                                        const std::function<bool(const ColumnTree&)>& suffices) const {
  StepGraph graph{"order a part", {}, {}, nanoseconds};
  std::vector<Action> actions;
  Index count = std::ssize(methods);
  for (std::size_t k = 0; k < methods.size(); ++k)
    add_steps(methods[k], {{}, 0, k}, k, count, graph, actions);

  // When the others learn of it depends on timing, but whether their trees are used does not.
  const std::stop_source first_suffices;
  const Checkpoint checkpoint = [&] {
    host.check_stop();
    if (first_suffices.stop_requested()) throw GivenUp();
  };
  const auto act = [&](Action action, std::span<std::any* const> values) {
    if (!values[0]->has_value()) return;
    take_step({methods[action.method], checkpoint}, action.kind, values);
    if (action.depth > 0 || (action.kind != Action::order_whole && action.kind != Action::ascend)) return;
    Elimination whole = add_hubs(checkpoint, std::move(std::any_cast<Part&>(*values[0]).elimination));
    if (action.method == 0 && suffices && suffices(whole.tree)) first_suffices.request_stop();
    *values[0] = std::move(whole);
  };
  // Nor may it matter how much memory they asked for until then.
  std::exception_ptr refusal;
  std::atomic_flag is_refused;
  graph.body = [&](Index step, std::span<std::any* const> values, auto /*arrays*/) {
    const bool is_first = actions[step].method == 0;
    try {
      if (!first_suffices.stop_requested() && (is_first || !is_refused.test())) act(actions[step], values);
    } catch (const GivenUp&) {
      values[0]->reset();
    } catch (const MemoryError&) {
      if (is_first) throw;
      if (!is_refused.test_and_set()) refusal = std::current_exception();
    }
  };
  std::vector<std::any> values(count);
  std::fill_n(values.begin(), methods.size(), Part{.subgraph = core_});
  host.run(graph, values);

  std::vector<ColumnTree> trees(first_suffices.stop_requested() ? 1 : methods.size());
  if (refusal && trees.size() > 1) std::rethrow_exception(refusal);
  Effort effort;
  for (std::size_t k = 0; k < trees.size(); ++k) {
    auto& whole = std::any_cast<Elimination&>(values[k]);
    effort.add_beside(whole.effort);
    trees[k] = std::move(whole.tree);
  }
  host.charge(effort);
  return trees;
}

}  // namespace tessera::symbolic
