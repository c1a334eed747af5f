#include <tessera/graph.hpp>

#include <fmt/core.h>

#include "engine/engine.hpp"
#include "graph/device_runs.hpp"
#include "graph/replay.hpp"

namespace tessera {
namespace detail {
namespace {

std::vector<GraphNode> link_tasks(const CapturedWork& work) {
  std::unordered_map<const Datum*, History> histories;
  std::vector<GraphNode> nodes(work.tasks.size());
  for (Index32 t = 0; t < std::ssize(nodes); ++t) {
    const Task& task = *work.tasks[t].task;
    GraphNode& node = nodes[t];
    node.priority = task.priority;
    // Data that it changes have to leave the other caches, so they count for more.
    std::size_t most = 0;
    for (const Task::Access& access : task.accesses) {
      const History& history = histories[access.datum];
      const bool writes = access.mode != Mode::read;
      const Index last =
          writes && !history.readers.empty() && history.writer == 0 ? history.readers.back() : history.writer;
      const std::size_t weight = (access.datum->home.bytes() + 1) * (writes ? 2 : 1);
      if (last == 0 || weight <= most) continue;
      most = weight;
      node.kin = static_cast<Index32>(last - 1);
      node.follows_owner = writes && history.writer != 0;
    }
    for (const Index id : follow(task, t + 1, [&](const Datum& datum) { return &histories[&datum]; })) {
      node.predecessors.push_back(static_cast<Index32>(id - 1));
      nodes[id - 1].successors.push_back(t);
    }
  }
  return nodes;
}

/// One more submission of a captured task.
class Resubmission final : public Task {
 public:
  explicit Resubmission(std::shared_ptr<Task> original) : original_(std::move(original)) {
    engine = original_->engine;
    accesses = original_->accesses;
    windows = original_->windows;
    scratch_bytes = original_->scratch_bytes;
  }

 private:
  const CodeletInfo& info() const override { return original_->info(); }
  bool has_cuda_body() const override { return original_->has_cuda_body(); }
  void run(const TaskContext& context) override { original_->run(context); }
  std::optional<Work> work(const TaskContext& context) const override { return original_->work(context); }

  std::shared_ptr<Task> original_;
};

std::string escaped_for_graphviz(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c == '&' ? "&amp;" : static_cast<unsigned char>(c) < ' ' ? " " : std::string(1, c);
  }
  return escaped;
}

}  // namespace

/// What a Graph shares with its unfinished launches.
class GraphState : public std::enable_shared_from_this<GraphState> {
 public:
  GraphState(Runtime& owner, std::shared_ptr<Engine> engine, CapturedWork work)
      : runtime_(owner),
        engine_(std::move(engine)),
        work_(std::move(work)),
        nodes_(link_tasks(work_)),
        device_runs_(DeviceRun::find(engine_->machine(), work_)),
        token_(owner, {.element_bytes = 1}, Partition(0), Partition(0), Memory::uninitialized) {
    accesses_.push_back({token_.tiles().front().get(), Mode::read_write});
    for (const auto& [key, use] : work_.uses)
      accesses_.push_back({use.datum.get(), use.is_written ? Mode::read_write : Mode::read});
    check_data();
    for (const CapturedWork::Submitted& each : work_.tasks) {
      priority_ = std::max(priority_, each.options.priority);
      is_brief_ = is_brief_ && each.options.brief;
    }
    if (engine_->machine().replays_graphs() && !nodes_.empty())
      replay_.emplace(*engine_, work_.tasks, nodes_);
  }

  /// Its own data go once its launches have run. Ranks have to do this in step, so no task may.
  void release() {
    for (Storage& temporary : work_.temporaries) temporary.release();
    token_.release();
  }

  void launch(Replay::Request request) {
    if (request.rounds < 0)
      throw InputError(fmt::format("a graph cannot be launched {} times", request.rounds));
    ProcessClaim::refuse_if_inherited();
    check_data();
    start(std::move(request), Caller::may_wait);
  }

  void run() {
    check_data();
    const CallScope scope(runtime_);
    start({1}, Caller::waits);
    scope.wait();
  }

  const Engine* engine() const { return engine_.get(); }
  Index size() const { return std::ssize(nodes_); }

  std::string graphviz() const {
    std::string text;
    for (std::size_t t = 0; t < nodes_.size(); ++t) {
      const Task& task = *work_.tasks[t].task;
      const std::string label = task.label.str();
      text += fmt::format("  t{} [label=\"{}{}{}\"];\n", t, escaped_for_graphviz(task.name()),
                          label.empty() ? "" : "\\n", escaped_for_graphviz(label));
      for (const Index32 earlier : nodes_[t].predecessors) text += fmt::format("  t{} -> t{};\n", earlier, t);
    }
    return text;
  }

 private:
  /// To other tasks, a launch is one task with all the graph's data.
  class Launch final : public SharedJob {
   public:
    Launch(std::shared_ptr<GraphState> graph, Replay::Request request)
        : graph_(std::move(graph)), replay_(*graph_->replay_), request_(std::move(request)) {
      engine = graph_->engine();
      accesses = graph_->accesses_;
      first_line = replay_.first_line();
      if (request_.flag.datum != nullptr) accesses.push_back({request_.flag.datum.get(), Mode::read});
    }

   private:
    const CodeletInfo& info() const override {
      static const CodeletInfo launch{"launch"};
      return launch;
    }
    Demand begin() override { return replay_.begin(*this, request_); }
    Leaving work_in(int seat, bool may_give_way) override { return replay_.work(seat, may_give_way); }
    bool end() override {
      replay_.end(request_);
      return request_.rounds > 0;
    }
    bool uses(const Datum& datum) const override { return graph_->work_.uses.contains(&datum); }

    std::shared_ptr<GraphState> graph_;
    Replay& replay_;
    Replay::Request request_;
  };

  enum class Caller : std::uint8_t { may_wait, waits };

  void start(Replay::Request request, Caller caller) {
    if (request.rounds == 0 || (nodes_.empty() && work_.claims.empty())) return;
    if (!replay_ || Capture::current() != nullptr || engine_->observer().is_watched()) {
      for (Index round = 0; round < request.rounds && !should_stop(request.flag); ++round) {
        const bool is_stopped = Scope::stop_requested();
        submit_one_by_one();
        if (is_stopped && engine_->machine().ranks == 1) break;
      }
      return;
    }
    auto job = std::make_unique<Launch>(shared_from_this(), std::move(request));
    const auto submit = [&] { engine_->submit(std::move(job), {.priority = priority_}); };
    if ((caller == Caller::waits || is_brief_) && !Workers::inside_task())
      return engine_->crew().follow(*job, submit);
    submit();
  }

  void check_data() const {
    const auto is_gone = [&](const Task::Access& access) { return access.datum->engine != engine_.get(); };
    if (std::ranges::none_of(accesses_, is_gone)) return;
    for (const CapturedWork::Submitted& each : work_.tasks) {
      if (std::ranges::any_of(each.task->accesses, is_gone))
        each.task->refuse("of this graph uses a tile whose owner or runtime is gone");
    }
    throw InputError("this graph's runtime, or data that it uses, are gone");
  }

  bool should_stop(const StopFlag& flag) {
    if (flag.datum == nullptr) return false;
    engine_->wait_for_values({&flag.datum, 1}, Fetch::yes);
    return ends_launch(flag, engine_->failures());
  }

  void submit_one_by_one() {
    auto claim = work_.claims.begin();
    const bool joins_runs = Capture::current() == nullptr && !engine_->observer().is_watched();
    for (std::size_t t = 0; t <= work_.tasks.size(); ++t) {
      for (; claim != work_.claims.end() && claim->position == t; ++claim)
        runtime_.claim(claim->data, claim->may_change);
      if (t == work_.tasks.size()) break;
      if (const auto run = device_runs_.find(t); joins_runs && run != device_runs_.end()) {
        engine_->submit(run->second.make_task(shared_from_this()), run->second.options());
        t += run->second.size() - 1;
        continue;
      }
      const CapturedWork::Submitted& each = work_.tasks[t];
      std::optional<OnThisRank> alone;
      if (each.is_on_this_rank) alone.emplace();
      engine_->submit(
          std::make_unique<Resubmission>(std::shared_ptr<Task>(shared_from_this(), each.task.get())),
          each.options);
    }
  }

  Runtime& runtime_;
  std::shared_ptr<Engine> engine_;
  CapturedWork work_;
  std::vector<GraphNode> nodes_;
  std::map<std::size_t, DeviceRun> device_runs_;
  /// Every launch changes it, so that they take turns with the one Replay.
  Storage token_;
  std::vector<Task::Access> accesses_;
  int priority_ = std::numeric_limits<int>::min();
  bool is_brief_ = true;
  std::optional<Replay> replay_;
};

}  // namespace detail

Graph Runtime::record(const std::function<void()>& submit) {
  detail::ProcessClaim::refuse_if_inherited();
  detail::Capture capture;
  submit();
  Graph graph;
  graph.state_ = std::make_shared<detail::GraphState>(*this, engine_, capture.finish());
  return graph;
}

Graph::Graph() = default;
Graph::Graph(Graph&& other) noexcept = default;

Graph& Graph::operator=(Graph other) noexcept {
  state_.swap(other.state_);
  return *this;
}

Graph::~Graph() {
  if (state_ != nullptr) state_->release();
}

void Graph::launch(Index times) const {
  if (state_ != nullptr) state_->launch({times});
}

void Graph::launch_until(std::span<const detail::DatumPointer> flag, bool (*is_set)(const void*),
                         Index limit) const {
  if (state_ == nullptr) return;
  detail::Engine::check_may_wait();
  if (flag.size() != 1 || flag[0] == nullptr || flag[0]->engine != state_->engine() ||
      flag[0]->home.bytes() == 0)
    throw InputError("the flag of a launch must be one tile, with an entry, whose owner is alive");
  if (flag[0]->home_node != STARPU_MAIN_RAM || (flag[0]->sharing && !flag[0]->sharing->whole))
    throw InputError("the flag of a launch must have its own memory on the host, and on every rank");
  state_->launch({limit, {flag[0], is_set}});
}

void Graph::run() const {
  if (state_ != nullptr) state_->run();
}

Index Graph::size() const {
  return state_ != nullptr ? state_->size() : 0;
}

std::string Graph::graphviz() const {
  return "digraph tasks {\n  node [shape=box];\n" + (state_ != nullptr ? state_->graphviz() : "") + "}\n";
}

}  // namespace tessera
