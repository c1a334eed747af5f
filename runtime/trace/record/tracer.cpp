#include "trace/record/tracer.hpp"

#include <pthread.h>

#include <algorithm>
#include <cmath>

#include "trace/record/event.hpp"

namespace tessera::detail {

namespace {

constexpr int first_host_lane = 1001;

/// Never destroyed, since runtimes and the last event may come after this file's statics.
struct Installation {
  std::mutex mutex{};
  std::shared_ptr<Tracer> tracer{};
  std::terminate_handler outer_handler = nullptr;
  Index count = 0;
  std::optional<RankInJob> rank{};
};

Installation& installation() {
  static Installation* only = [] {
    // A child of fork has the tracer without its thread, and must leave the file to the parent.
    pthread_atfork(nullptr, nullptr, [] {
      only = new Installation{.outer_handler = only->outer_handler, .count = only->count};
    });
    return new Installation;
  }();
  return *only;
}

void finish_installed(std::string_view reason) {
  if (const std::shared_ptr<Tracer> tracer = Tracer::installed()) {
    if (const std::string problem = tracer->finish(reason, std::current_exception()); !problem.empty())
      std::fprintf(stderr, "tessera: %s\n", problem.c_str());
  }
}

/// An exception that nothing catches unwinds nothing.
void finish_and_terminate() {
  const std::terminate_handler outer = installation().outer_handler;
  finish_installed("failed");
  outer();
}

std::string first_event(const TraceOptions& options) {
  Event event("M", "tessera");
  event.arguments().add("format", "tessera-trace").add("version", 1).add("library", version());
  return std::string(event.add("title", options.title).add("region", options.region).finish());
}

std::string lane_event(int lane, const std::string& name, const std::string& kind) {
  return std::string(
      Event("M", "thread_name").add("tid", lane).arguments().add("name", name).add("kind", kind).finish());
}

}  // namespace

Tracer::Tracer(const std::filesystem::path& file, const TraceOptions& options)
    : number_(++installation().count),
      region_(options.region),
      largest_bytes_(options.largest_bytes),
      file_(trace_file_of_rank(file, Launch::of_process().rank), first_event(options)) {
  if (installation().rank) add_rank(*installation().rank);
}

void Tracer::join(const RankInJob& rank) {
  const std::lock_guard lock(installation().mutex);
  installation().rank = rank;
  if (installation().tracer != nullptr) installation().tracer->add_rank(rank);
}

std::shared_ptr<Tracer> Tracer::installed() {
  const std::lock_guard lock(installation().mutex);
  return installation().tracer;
}

std::shared_ptr<Tracer> Tracer::install(const std::filesystem::path& file, const TraceOptions& options) {
  Installation& process = installation();
  const std::lock_guard lock(process.mutex);
  if (process.tracer != nullptr) throw Error("a process has one trace at a time");
  process.tracer = std::make_shared<Tracer>(file, options);
  if (std::get_terminate() != finish_and_terminate)
    process.outer_handler = std::set_terminate(finish_and_terminate);
  process.tracer->publish();
  return process.tracer;
}

void Tracer::install_from_environment() {
  const char* const file = std::getenv("TESSERA_TRACE");
  if (file == nullptr || *file == '\0' || installed() != nullptr) return;
  const char* const region = std::getenv("TESSERA_TRACE_REGION");
  install(file, {.region = region != nullptr ? region : "", .title = program_invocation_short_name});
  std::atexit([] { finish_installed("finished"); });
}

/// The caller holds the installation's mutex.
void Tracer::publish() {
  if (installation().tracer.get() == this) recording_ = !full_ && (region_.empty() || region_depth_ > 0);
}

std::string Tracer::finish(std::string_view reason, const std::exception_ptr& cause) {
  {
    Installation& process = installation();
    const std::lock_guard lock(process.mutex);
    if (process.tracer.get() != this) return {};
    recording_ = false;
    process.tracer.reset();
    if (std::get_terminate() == finish_and_terminate) std::set_terminate(process.outer_handler);
  }
  return close(reason, cause);
}

std::string Tracer::close(std::string_view reason, const std::exception_ptr& cause) {
  Event event("i", "end");
  event.add("s", "g").add("cat", "end").add("ts", time_of(Clock::now())).arguments().add("reason", reason);
  try {
    if (cause) std::rethrow_exception(cause);
  } catch (const Cancelled&) {
    event.add("status", "cancelled");
  } catch (const std::exception& error) {
    event.add("error", error.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): it has no text
  }
  return file_.close(event.finish());
}

void Tracer::enter_region(int step) {
  const std::lock_guard lock(installation().mutex);
  region_depth_ += step;
  region_began_ = true;
  publish();
}

void Tracer::add(std::string_view event) {
  if (file_.add(event) < largest_bytes_ || full_.exchange(true)) return;
  close("limit");
  const std::lock_guard lock(installation().mutex);
  publish();
}

int Tracer::host_lane() {
  thread_local Index declared_to = 0;
  thread_local int lane = 0;
  if (std::exchange(declared_to, number_) != number_) {
    const int earlier = host_lanes_++;
    lane = first_host_lane + earlier;
    add(lane_event(lane, earlier == 0 ? "host" : "host " + std::to_string(earlier + 1), "host"));
  }
  return lane;
}

void Tracer::add_rank(const RankInJob& rank) {
  const Clock::time_point now = Clock::now();
  Event event("M", "rank");
  event.add("ts", time_of(now)).arguments().add("rank", rank.rank).add("ranks", rank.ranks);
  file_.add(event.add("job", rank.job).add("elapsed", now - rank.start).finish());
}

void Tracer::runtime(const Machine& machine, bool calibrated) {
  Event event("M", "runtime");
  event.arguments().add("cpu", machine.hardware.cpu).add("policy", machine.policy);
  add(event.add("calibrated", calibrated).finish());
  std::array<int, 2> counts{};
  for (int lane = 1; const WorkerKind kind : machine.workers) {
    const bool is_cpu = kind.device == Device::cpu;
    const int number = counts[is_cpu ? 0 : 1]++, stream = is_cpu ? 0 : number % machine.gpu_streams;
    std::string name =
        is_cpu ? fmt::format("cpu {}", number) : fmt::format("gpu {}", number / machine.gpu_streams);
    if (stream > 0) name += fmt::format(".{}", stream);
    add(lane_event(lane++, name, name_of(kind)));
  }
}

void Tracer::task(const std::string& codelet, const TracedTask& task, const TaskRun& run, const Work& work,
                  double predicted) {
  constexpr double longest_prediction = 1e6;
  const int lane = run.worker >= 0 ? run.worker + 1 : host_lane();
  Event event("X", codelet);
  event.add("tid", lane).add("cat", "task").add("ts", time_of(run.start)).add("dur", run.end - run.start);
  event.arguments().add("id", task.id).add("submit", time_of(task.submitted)).add("flops", work.flops);
  event.add("predicted",
            std::chrono::nanoseconds(std::llround(std::min(predicted, longest_prediction) * 1e9)));
  if (!task.label.empty()) event.add("label", task.label);
  if (task.node >= 0) event.add("node", task.node);
  if (!task.after.empty()) event.add("after", task.after);
  if (run.cancelled) event.add("status", "cancelled");
  if (run.error) event.add("status", "failed").add("error", *run.error);
  add(event.finish());
}

void Tracer::begin_phase(std::string_view name) {
  add(Event("B", name).add("tid", host_lane()).add("cat", "phase").add("ts", time_of(Clock::now())).finish());
}

/// The format allows an end without a name, but Chrome's developer tools do not.
void Tracer::end_phase(std::string_view name) {
  add(Event("E", name).add("tid", host_lane()).add("cat", "phase").add("ts", time_of(Clock::now())).finish());
}

void Tracer::wait(std::string_view name, Clock::time_point start) {
  Event event("X", name);
  event.add("tid", host_lane()).add("cat", "wait");
  add(event.add("ts", time_of(start)).add("dur", Clock::now() - start).finish());
}

void Tracer::memory(std::size_t bytes) {
  add(Event("C", "memory").add("ts", time_of(Clock::now())).arguments().add("bytes", bytes).finish());
}

void Tracer::transfer(std::string_view name, std::size_t bytes, Clock::time_point start,
                      Clock::time_point end, bool estimated, Index awaited_as) {
  const Index id = ++transfers_;
  Event first("b", name), second("e", name);
  first.add("cat", "transfer").add("id", id).add("ts", time_of(start));
  first.arguments().add("bytes", bytes).add("estimated", estimated);
  if (awaited_as != 0) first.add("id", awaited_as);
  second.add("cat", "transfer").add("id", id).add("ts", time_of(end));
  // No other event may come between them.
  add(fmt::format("{},\n{}", first.finish(), second.finish()));
}

Index Tracer::tree(std::span<const TreeNode> nodes) {
  const Index first = nodes_.fetch_add(std::ssize(nodes));
  for (Index id = first; const TreeNode& node : nodes) {
    Event event("M", "tree_node");
    event.arguments().add("id", id++).add("label", node.label.str()).add("fronts", node.fronts);
    if (node.parent) event.add("parent", first + *node.parent);
    add(event.add("rows", node.rows).add("cols", node.cols).add("flops", node.flops).finish());
  }
  return first;
}

}  // namespace tessera::detail
