#include "sparse_qr/ranks/shared_factors.hpp"

#include <numeric>

#include "sparse_qr/factorize/factorization_graph.hpp"
#include "sparse_qr/factorize/traversal_graph.hpp"
#include "sparse_qr/ranks/own_places.hpp"

namespace tessera::qr {
namespace {

using detail::pass_values, detail::spread_values, detail::Wire;
using Step = Team::Step;

Side side_of_operand(Traversal traversal) {
  return traversal == Traversal::adjoint_q ? Side::rows : Side::pivots;
}
Side side_of_result(Traversal traversal) {
  return traversal == Traversal::q ? Side::rows : Side::pivots;
}

const Array<Index32>& order_of(const Fronts& fronts, Side side) {
  return side == Side::rows ? fronts.row_order : fronts.column_order;
}

/// A rank's own rows of a matrix, by columns. A row of zeros follows, so that it is never empty.
template <class T>
std::vector<T> own_rows_of(MatrixView<const T> X, const Plan& plan, int rank, Side side) {
  const Array<Index32>& order = order_of(plan.fronts(), side);
  const std::vector<OwnPlace> places = own_places(plan.schedule(), rank, side);
  std::vector<T> values((places.size() + 1) * X.cols());
  auto next = values.begin();
  for (Index k = 0; k < X.cols(); ++k, ++next) {
    for (const OwnPlace& own : places) *next++ = X(order[own.place], k);
  }
  return values;
}

template <class T>
MatrixView<T> as_matrix(std::vector<T>& values, Index cols) {
  return {values.data(), cols > 0 ? std::ssize(values) / cols : 0, cols};
}

/// Of its pivots.
template <class R>
std::vector<R> own_entries_of(std::span<const R> values, const Plan& plan, int rank) {
  return own_rows_of<R>({values.data(), std::ssize(values), values.empty() ? 0 : 1}, plan, rank,
                        Side::pivots);
}

/// A rank's scaled rows of A, its rows of the right-hand sides, and the thresholds of its pivots.
template <class T>
class OwnInput {
 public:
  OwnInput() = default;
  OwnInput(const Input<T>& input, const Plan& plan, int rank)
      : right_hand_sides_(own_rows_of(input.right_hand_sides, plan, rank, Side::rows)),
        thresholds_(own_entries_of(input.thresholds, plan, rank)) {
    for_each_own_front(plan.fronts(), plan.schedule(), rank, [&](const Front& front) {
      for (Index place = front.first_own_row; place < front.first_own_row + front.own_rows; ++place) {
        lengths_.push_back(static_cast<Index32>(input.row_starts[place + 1] - input.row_starts[place]));
        for (Index entry = input.row_starts[place]; entry < input.row_starts[place + 1]; ++entry) {
          const Index32 column = columns_.emplace_back(input.entry_columns[entry]);
          values_.push_back(input.values[input.entry_sources[entry]] *
                            input.scales[plan.fronts().column_of(front, column)]);
        }
      }
    });
  }

  void transfer(Wire& wire) { wire(lengths_, columns_, values_, right_hand_sides_, thresholds_); }

  /// On that rank.
  Input<T> view(const Plan& plan, Index appended) {
    starts_.resize(plan.fronts().row_order.size() + 1);
    for (std::size_t k = 0; const OwnPlace& own : own_places(plan.schedule(), plan.rank(), Side::rows))
      starts_[own.place + 1] = lengths_[k++];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    sources_.resize(values_.size());
    std::iota(sources_.begin(), sources_.end(), 0);
    ones_.assign(own_places(plan.schedule(), plan.rank(), Side::pivots).size() + 1, 1);
    return {starts_, columns_, sources_, values_, as_matrix(right_hand_sides_, appended), ones_, thresholds_};
  }

 private:
  std::vector<Index32> lengths_, columns_;
  std::vector<T> values_, right_hand_sides_;
  std::vector<Real<T>> thresholds_, ones_;
  std::vector<Index> starts_, sources_;
};

/// Sends the first rank what each of the others has for the nodes that it leads.
void gather_by_node(const Plan& plan, const std::function<void(Wire&, Index32 node)>& contents) {
  for (int rank = 1; rank < plan.ranks(); ++rank) {
    pass_values(plan.runtime(), rank, 0, [&](Wire& wire) {
      for (Index32 s = 0; s < std::ssize(plan.schedule().nodes); ++s) {
        if (plan.schedule().nodes[s].leader == rank) contents(wire, s);
      }
    });
  }
}

// Every rank calls the next three.

template <class T>
void factorize_own(const Caller& caller, const Input<T>& input, std::span<const Real<T>> scales,
                   std::span<const Real<T>> inverse_scales, Factors<T>& factors,
                   std::span<const Index32> order, const std::function<void(double)>& progress) {
  factorize_fronts(caller, input, factors, order, progress);
  factors.tables = {caller.runtime, {factors.reflectors, factors.first_reflector, scales, inverse_scales}};
  gather_by_node(*factors.plan, [&](Wire& wire, Index32 s) {
    PivotRecord<T>& record = *factors.nodes[s].record;
    bool has_repairs = factors.has_repairs;
    wire(record.first_pivot, record.pivots, record.sizes, record.projected, has_repairs);
    factors.has_repairs = factors.has_repairs || has_repairs;
  });
}

template <class T>
std::vector<std::vector<T>> invert_own(const Caller& caller, const Factors<T>& factors,
                                       const InversionRequest<T>& request) {
  // A failure has to show before the results leave.
  std::vector<std::vector<T>> results =
      detail::in_own_scope(caller.runtime, [&] { return invert_fronts(caller, factors, request); });
  gather_by_node(*factors.plan, [&](Wire& wire, Index32 s) { wire(results[s]); });
  return results;
}

template <class T>
FetchedNode<T> fetch_to_first(const Factors<T>& factors, Index32 s) {
  const Plan& plan = *factors.plan;
  spread_values(plan.runtime(), [&](Wire& wire) { wire(s); });
  const TaskNode& node = plan.schedule().nodes[s];
  FetchedNode<T> copy{{}, std::vector<std::vector<T>>(node.bands())};
  if (node.leader == plan.rank()) copy.record = *factors.nodes[s].record;
  pass_values(plan.runtime(), node.leader, 0, [&](Wire& wire) { wire(copy.record); });
  for (Index i = 0; i < node.bands(); ++i) {
    const int holder = plan.schedule().holder_of_row(node, i);
    std::vector<T> band;
    if (holder == plan.rank()) {
      const Vector<T>& own = factors.nodes[s].r[i];
      plan.runtime().wait(own);
      band.assign(own.values().begin(), own.values().end());
    }
    pass_values(plan.runtime(), holder, 0, [&](Wire& wire) { wire(band); });
    if (plan.rank() == 0) copy.r[i] = std::move(band);
  }
  return copy;
}

/// What a rank after the first has of one set of factors. Its methods mirror those of SharedFactors.
template <class T>
class Share {
 public:
  explicit Share(Runtime& runtime) : caller_{runtime} {}

  void take(Step step) {
    if (step == Step::factorize) factorize();
    if (step == Step::traverse) traverse();
    if (step == Step::invert) invert();
    if (step == Step::fetch) fetch_to_first(factors_, none);
  }

 private:
  void factorize() {
    const auto analysis = std::make_shared<Analysis>();
    PlanRequest request{.analysis = analysis, .profile = nullptr, .scalar = typeid(T), .cpu_only = true};
    Schedule schedule;
    std::vector<Index32> order;
    spread_values(runtime_, [&](Wire& wire) {
      transfer_task_tree(wire, schedule);
      wire(request.appended, request.keep_q, order);
    });
    OwnInput<T> rows;
    pass_values(runtime_, 0, rank_, [&](Wire& wire) {
      transfer_own_fronts(wire, analysis->fronts, schedule, rank_);
      wire(rows, scales_, inverse_scales_);
    });
    renumber(analysis->fronts, schedule, rank_);
    factors_.plan = std::make_shared<Plan>(runtime_, request, std::move(schedule), false);
    const Input<T> input = rows.view(*factors_.plan, request.appended);
    trim_heap(*factors_.plan, sizeof(T));
    factorize_own<T>(caller_, input, scales_, inverse_scales_, factors_, order, [](double /*fraction*/) {});
  }

  void traverse() {
    TraversalRequest request;
    Index columns = 0;
    std::vector<T> X, Y;
    pass_values(runtime_, 0, rank_, [&](Wire& wire) { wire(request, columns, factors_.has_repairs, X); });
    const Side side = side_of_result(request.traversal);
    if (!uses_r(request.traversal))
      Y.resize((own_places(factors_.plan->schedule(), rank_, side).size() + 1) * columns);
    std::vector<T>& result = uses_r(request.traversal) ? X : Y;
    detail::in_own_scope(runtime_, [&] {
      traverse_fronts<T>(caller_, factors_, request, as_matrix(X, columns), as_matrix(result, columns));
    });
    pass_values(runtime_, rank_, 0, [&](Wire& wire) { wire(result); });
  }

  void invert() {
    std::vector<std::uint8_t> is_needed;
    std::vector<Index> starts;
    std::vector<WantedEntry> entries;
    bool has_rows = false, passes_factor = false;
    spread_values(runtime_, [&](Wire& wire) { wire(is_needed, starts, entries, has_rows, passes_factor); });
    OwnInput<T> rows;
    if (has_rows) pass_values(runtime_, 0, rank_, [&](Wire& wire) { wire(rows); });
    const Input<T> input = has_rows ? rows.view(*factors_.plan, 0) : Input<T>();
    invert_own<T>(caller_, factors_,
                  {{is_needed, starts, entries}, has_rows ? &input : nullptr, passes_factor});
  }

  const Caller caller_;
  Runtime& runtime_ = caller_.runtime;
  const int rank_ = runtime_.machine().rank;
  std::vector<Real<T>> scales_, inverse_scales_;
  Factors<T> factors_;
};

template <class T>
std::vector<T> as_vector(std::span<const T> values) {
  return {values.begin(), values.end()};
}

}  // namespace

template <class T>
void SharedFactors<T>::factorize(const Caller& caller, const Input<T>& input,
                                 std::span<const Real<T>> inverse_scales, Factors<T>& factors,
                                 const std::vector<Index32>& order,
                                 const std::function<void(double)>& progress) {
  const Plan& plan = *factors.plan;
  if (plan.ranks() == 1)
    return factorize_own(caller, input, input.scales, inverse_scales, factors, order, progress);
  // What the callback throws has to wait for the end of the step.
  std::exception_ptr interruption;
  const auto report = [&](double fraction) {
    try {
      if (!interruption) progress(fraction);
    } catch (...) {
      interruption = std::current_exception();
    }
  };
  factors.ticket = Team::new_ticket();
  Team::lead(Step::factorize, scalar_number<T>, factors.ticket, [&] {
    spread_values(caller.runtime, [&](Wire& wire) {
      transfer_task_tree(wire, plan.schedule());
      wire(plan.request().appended, plan.request().keep_q, order);
    });
    for (int rank = 1; rank < caller.runtime.machine().ranks; ++rank) {
      const OwnInput<T> rows(input, plan, rank);
      const std::array scales = {own_entries_of(input.scales, plan, rank),
                                 own_entries_of(inverse_scales, plan, rank)};
      pass_values(caller.runtime, 0, rank, [&](Wire& wire) {
        transfer_own_fronts(wire, plan.fronts(), plan.schedule(), rank);
        wire(rows, scales[0], scales[1]);
      });
    }
    trim_heap(plan, sizeof(T));
    factorize_own<T>({caller.runtime}, input, input.scales, inverse_scales, factors, order, report);
  });
  if (interruption) std::rethrow_exception(interruption);
  caller.check_stop();
}

template <class T>
void SharedFactors<T>::traverse(const Caller& caller, const Factors<T>& factors, TraversalRequest request,
                                MatrixView<const T> X, MatrixView<T> Y) {
  if (factors.nodes.empty() || Y.rows() == 0) return;
  const Plan& plan = *factors.plan;
  if (plan.ranks() == 1) return traverse_fronts(caller, factors, request, X, Y);
  Runtime& runtime = caller.runtime;
  const Side side = side_of_result(request.traversal);
  const Array<Index32>& order = order_of(plan.fronts(), side);
  for (Index first = 0; first < Y.cols(); first += columns_per_step) {
    const Index columns = std::min(columns_per_step, Y.cols() - first);
    const MatrixView<const T> operand = X.block(0, first, X.rows(), columns);
    const MatrixView<T> result = Y.block(0, first, Y.rows(), columns);
    Team::lead(Step::traverse, scalar_number<T>, factors.ticket, [&] {
      for (int rank = 1; rank < runtime.machine().ranks; ++rank) {
        const std::vector<T> values = own_rows_of(operand, plan, rank, side_of_operand(request.traversal));
        pass_values(runtime, 0, rank,
                    [&](Wire& wire) { wire(request, columns, factors.has_repairs, values); });
      }
      traverse_fronts({runtime}, factors, request, operand, result);
      for (int rank = 1; rank < runtime.machine().ranks; ++rank) {
        std::vector<T> values;
        pass_values(runtime, rank, 0, [&](Wire& wire) { wire(values); });
        const MatrixView<T> theirs = as_matrix(values, columns);
        for (Index i = 0; const auto& [place, is_led] : own_places(plan.schedule(), rank, side)) {
          for (Index k = 0; k < columns && is_led; ++k) result(order[place], k) = theirs(i, k);
          ++i;
        }
      }
    });
    caller.check_stop();
  }
}

template <class T>
std::vector<std::vector<T>> SharedFactors<T>::invert(const Caller& caller, const Factors<T>& factors,
                                                     const InversionRequest<T>& request) {
  if (factors.plan->ranks() == 1) return invert_own(caller, factors, request);
  std::vector<std::vector<T>> results;
  Team::lead(Step::invert, scalar_number<T>, factors.ticket, [&] {
    spread_values(caller.runtime, [&](Wire& wire) {
      wire(as_vector(request.wanted.is_needed), as_vector(request.wanted.starts),
           as_vector(request.wanted.entries), request.rows != nullptr, request.passes_factor);
    });
    for (int rank = 1; rank < caller.runtime.machine().ranks && request.rows != nullptr; ++rank) {
      const OwnInput<T> rows(*request.rows, *factors.plan, rank);
      pass_values(caller.runtime, 0, rank, [&](Wire& wire) { wire(rows); });
    }
    results = invert_own({caller.runtime}, factors, request);
  });
  return results;
}

template <class T>
FetchedNode<T> SharedFactors<T>::fetch(const Factors<T>& factors, Index32 node) {
  FetchedNode<T> copy;
  Team::lead(Step::fetch, scalar_number<T>, factors.ticket, [&] { copy = fetch_to_first(factors, node); });
  return copy;
}

template <class T>
void SharedFactors<T>::follow(Runtime& runtime, Step step, std::shared_ptr<void>& held) {
  if (step == Step::factorize) held = std::make_shared<Share<T>>(runtime);
  static_cast<Share<T>*>(held.get())->take(step);
}

#define TESSERA_INSTANTIATE(T) template struct SharedFactors<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
