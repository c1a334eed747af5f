#pragma once

// What an analysis runs on. It describes its parallel work as steps, and its caller makes tasks of them.

#include <any>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <string_view>

#include "lists.hpp"

namespace tessera::symbolic {

/// All that a step may change: some of the values of its graph, and some bytes of arrays. Whatever else it
/// reads stays as it is while the graph runs.
struct Step {
  std::vector<Index> values{};
  std::vector<std::span<std::byte>> arrays{};
};

/// Steps that share a value run in their order.
struct StepGraph {
  using Body = std::function<void(Index step, std::span<std::any* const> values,
                                  std::span<const std::span<std::byte>> arrays)>;

  const char* name = "";
  std::vector<Step> steps;
  Body body;
  /// A rough guess for all steps on one core. Too little does not repay waking the workers.
  double nanoseconds = 0;
  /// Whether each step takes about an equal part of that.
  bool is_even = false;
};

/// Guessed nanoseconds of some steps: in all, and on their longest path.
struct Effort {
  double work = 0;
  double path = 0;

  /// Of work that follows all the rest.
  void add(double nanoseconds) { *this = {work + nanoseconds, path + nanoseconds}; }
  void add_beside(Effort other) { *this = {work + other.work, std::max(path, other.path)}; }
};

/// The caller may throw to end an analysis, but cannot change its result. This class itself runs everything
/// on the calling thread, with no limits.
class Host {
 public:
  virtual ~Host() = default;
  /// A phase lasts until the result is dropped.
  [[nodiscard]] virtual std::shared_ptr<void> begin_phase(const char* /*name*/) const { return {}; }
  /// Steps may call this and check_stop.
  virtual void require_memory(const char* /*job*/, double /*bytes*/, std::string_view /*advice*/) const {}
  virtual double memory_left() const { return INFINITY; }
  virtual int workers() const { return 1; }
  /// The nanoseconds of the least work that repays a task.
  virtual double shortest_step() const { return INFINITY; }
  virtual void check_stop() const {}

  /// Runs the steps, on the workers if that pays.
  void run(const StepGraph& graph, std::span<std::any> values) const;
  /// Into how many parts a loop of that length is best cut. No result may depend on it.
  Index parts_for(double nanoseconds, Index parts_per_worker = 1) const;

  /// Adds to the guess of how long the calling thread has been kept. Steps may not call it.
  void charge(Effort effort) const { charged_ += std::max(effort.path, effort.work / workers()); }
  void charge(double serial_nanoseconds) const { charged_ += serial_nanoseconds; }
  double charged() const { return charged_; }

 private:
  virtual void share(const StepGraph& graph, std::span<std::any> values) const;

  mutable double charged_ = 0;
};

struct Interval {
  Index first = 0;
  Index end = 0;
};

/// Cuts [0, size) into ranges of equal length, or into those over which a running total rises equally.
std::vector<Interval> cut_evenly(Index size, Index parts);
std::vector<Interval> cut_by_totals(std::span<const Index> totals, Index parts);
/// The items of each range of lists.
std::vector<Interval> items_of(std::span<const Index> starts, std::span<const Interval> ranges);

/// An array, of which each step of a loop writes one range.
template <class T>
struct Output {
  template <class Whole>
  Output(Whole& whole, std::vector<Interval> parts) : array(whole), ranges(std::move(parts)) {}

  std::span<T> array;
  std::vector<Interval> ranges;
};
template <class Whole>
Output(Whole&, std::vector<Interval>) -> Output<typename Whole::value_type>;

/// A step's range of an Output, with the subscripts of the whole array.
template <class T>
class Slice {
 public:
  Slice(std::span<T> part, Index first = 0) : part_(part), first_(first) {}

  T& operator[](Index i) const { return part_[i - first_]; }
  std::span<T> part(Index first, Index count) const { return part_.subspan(first - first_, count); }
  void fill(const T& value) const { std::fill(part_.begin(), part_.end(), value); }

 private:
  std::span<T> part_;
  Index first_;
};

struct Loop {
  const char* name = "";
  Index steps = 1;
  double nanoseconds = 0;
};

/// Calls body(k, slices...) for each step k, side by side, and returns the results in order if it gives any.
template <class Body, class... T>
auto run_loop(const Host& host, Loop loop, const Body& body, const Output<T>&... outputs) {
  using Result = std::invoke_result_t<Body, Index, Slice<T>...>;
  constexpr bool has_result = !std::is_void_v<Result>;
  StepGraph graph{loop.name, std::vector<Step>(loop.steps), {}, loop.nanoseconds, true};
  for (Index k = 0; k < loop.steps; ++k) {
    if (has_result) graph.steps[k].values.push_back(k);
    (graph.steps[k].arrays.push_back(std::as_writable_bytes(
         outputs.array.subspan(outputs.ranges[k].first, outputs.ranges[k].end - outputs.ranges[k].first))),
     ...);
  }
  graph.body = [&](Index k, [[maybe_unused]] std::span<std::any* const> values,
                   std::span<const std::span<std::byte>> arrays) {
    [[maybe_unused]] auto slice = [&, next = 0]<class U>(const Output<U>& output) mutable {
      const std::span<std::byte> bytes = arrays[next++];
      return Slice<U>({reinterpret_cast<U*>(bytes.data()), bytes.size() / sizeof(U)}, output.ranges[k].first);
    };
    // Braces evaluate from left to right.
    const std::tuple<Index, Slice<T>...> arguments{k, slice(outputs)...};
    if constexpr (has_result) {
      *values[0] = std::apply(body, arguments);
    } else {
      std::apply(body, arguments);
    }
  };
  std::vector<std::any> values(has_result ? loop.steps : 0);
  host.run(graph, values);
  if (loop.steps > 0) host.charge({loop.nanoseconds, loop.nanoseconds / static_cast<double>(loop.steps)});
  if constexpr (has_result) {
    std::vector<Result> results;
    results.reserve(values.size());
    for (std::any& value : values) results.push_back(std::any_cast<Result>(std::move(value)));
    return results;
  }
}

/// The array of value_of(i) for each i below `size`.
template <class ValueOf>
auto tabulate(const Host& host, const char* name, Index size, double nanoseconds, const ValueOf& value_of) {
  using T = std::invoke_result_t<ValueOf, Index>;
  const std::vector<Interval> ranges = cut_evenly(size, host.parts_for(nanoseconds));
  Array<T> array(size);
  run_loop(
      host, {name, std::ssize(ranges), nanoseconds},
      [&](Index k, Slice<T> own) {
        for (Index i = ranges[k].first; i < ranges[k].end; ++i) own[i] = value_of(i);
      },
      Output(array, ranges));
  return array;
}

/// The results of some functions, each of which is a step.
template <class... Functions>
auto side_by_side(const Host& host, const char* name, double nanoseconds, const Functions&... functions) {
  StepGraph graph{name, {}, {}, nanoseconds};
  for (Index k = 0; k < Index{sizeof...(Functions)}; ++k) graph.steps.push_back({{k}});
  graph.body = [&](Index k, std::span<std::any* const> values, auto /*arrays*/) {
    ((k-- == 0 ? void(*values[0] = functions()) : void()), ...);
  };
  std::array<std::any, sizeof...(Functions)> values;
  host.run(graph, values);
  host.charge({nanoseconds, nanoseconds / 2});
  return std::apply(
      [](auto&... value) {
        return std::tuple(std::any_cast<std::invoke_result_t<Functions>>(std::move(value))...);
      },
      values);
}

}  // namespace tessera::symbolic
