#include "engine/observer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/datum.hpp"

namespace tessera::detail {
namespace {

/// Says too whether the codelet stated it.
std::pair<Work, bool> work_of(const Task& task) {
  thread_local std::vector<const Buffer*> shapes;
  shapes.clear();
  double bytes = 0;
  for (Index position = 0; position < std::ssize(task.accesses); ++position) {
    const Buffer& home = task.accesses[position].datum->home;
    const DataUse use = use_of(task, position);
    shapes.push_back(&home);
    bytes +=
        static_cast<double>(use.rows * use.cols * home.element_bytes) * (use.read && use.written ? 2 : 1);
  }
  // A codelet that states nothing may well be a product of tiles, whose flops go as this count does.
  const std::optional<Work> stated =
      task.work({.buffers = shapes, .windows = task.windows, .shapes_only = true});
  Work work = stated.value_or(Work{.counts = {bytes * std::sqrt(bytes)}});
  if (work.bytes == 0) work.bytes = bytes;
  return {work, stated.has_value()};
}

/// The first tile that it writes, and where that lies in its array.
std::string default_label(const Task& task) {
  for (Index position = 0; position < std::ssize(task.accesses); ++position) {
    const DataUse use = use_of(task, position);
    if (!use.written || use.rows * use.cols == 0) continue;
    return fmt::format("{} x {} at ({}, {})", use.rows, use.cols, use.first_row, use.first_col);
  }
  return {};
}

void check_work(const CodeletInfo& codelet, const Work& work) {
  if (CostLaw{0, work.flops, work.bytes, work.counts}.is_physical()) return;
  throw InputError(fmt::format("task '{}' states work that is negative or not finite", codelet.name));
}

}  // namespace

Observer::Observer(const Machine& machine, std::shared_ptr<const Profile> profile)
    : machine_(machine),
      places_by_cost_(machine.policy.starts_with("dm")),
      kinds_(machine.kinds()),
      free_since_(machine.workers.size()),
      profile_(std::move(profile)) {
  // The calling thread counts as the first kind of core.
  if (std::ranges::count(kinds_, WorkerKind{}) == 0) kinds_.emplace_back();
  publish();
}

void Observer::publish() {
  watched_ = recorder_ != nullptr || learner_ != nullptr;
}

std::shared_ptr<const Profile> Observer::profile() const {
  const std::lock_guard lock(mutex_);
  return profile_;
}

void Observer::set_profile(std::shared_ptr<const Profile> profile) {
  const std::lock_guard lock(mutex_);
  profile_ = std::move(profile);
}

std::shared_ptr<Recorder> Observer::recorder() const {
  if (!watched_) return nullptr;
  const std::lock_guard lock(mutex_);
  return recorder_;
}

void Observer::set_recorder(std::shared_ptr<Recorder> recorder) {
  const std::lock_guard lock(mutex_);
  if (recorder != nullptr && recorder_ != nullptr) throw Error("a runtime has one recording at a time");
  recorder_ = std::move(recorder);
  publish();
}

std::shared_ptr<Learner> Observer::set_learner(std::shared_ptr<Learner> learner,
                                               std::optional<WorkerKind> confined_to) {
  const std::lock_guard lock(mutex_);
  learner_.swap(learner);
  confined_to_ = confined_to;
  publish();
  return learner;
}

std::unique_ptr<Observation> Observer::begin(const CodeletInfo& codelet, const Work& work) {
  check_work(codelet, work);
  auto observation = std::make_unique<Observation>();
  observation->work = work;
  observation->tracer = Tracer::recording();
  const std::lock_guard lock(mutex_);
  for (const WorkerKind kind : kinds_)
    observation->predicted[Observation::index_of(kind)] = profile_->cost(codelet, work, kind)(work);
  observation->recorder = recorder_;
  observation->learner = learner_;
  observation->confined_to = confined_to_;
  observation->device = confined_to_ ? confined_to_->device
                        : recorder_  ? recorder_->options().device
                                     : std::nullopt;
  if (Tracer* const tracer = observation->tracer.get()) {
    if (std::exchange(introduced_to_, tracer->number()) != tracer->number())
      tracer->runtime(machine_, profile_->has_codelet_laws());
    observation->traced.submitted = Clock::now();
  }
  observation->traced.id = Tracer::next_task_id();
  return observation;
}

std::unique_ptr<Observation> Observer::submitted(const Task& task, const TaskOptions& options) {
  std::unique_ptr<Observation> observation = begin(task.info(), work_of(task).first);
  TracedTask& traced = observation->traced;
  if (observation->tracer != nullptr || observation->recorder != nullptr)
    traced.after =
        follow(task, traced.id, [](Datum& datum) { return datum.read_only ? nullptr : &datum.history; });
  if (observation->tracer != nullptr) {
    traced.label = options.label.text.empty() ? default_label(task) : options.label.str();
    traced.node = options.node;
  }
  if (observation->recorder != nullptr)
    observation->record = observation->recorder->note(task, traced.id, traced.after, observation->work);
  return observation;
}

std::optional<double> Observer::predict(const Task& task) const {
  const auto [work, is_stated] = work_of(task);
  check_work(task.info(), work);
  const std::shared_ptr<const Profile> laws = profile();
  if (!is_stated && !laws->costs().contains(CostKey::of(task.info(), work, {}))) return std::nullopt;
  return laws->cost(task.info(), work)(work);
}

void Observer::finished(const CodeletInfo& codelet, Observation& observation) {
  TaskRun& run = observation.run;
  run.end = Clock::now();
  // A GPU may be handed a task while it still runs the last.
  if (run.worker >= 0) run.start = std::max(run.start, std::exchange(free_since_[run.worker], run.end));
  const double prediction = predicted(observation, run.worker);
  if (observation.record != nullptr) {
    observation.record->device = kind_of(run.worker).device;
    observation.record->predicted_seconds = prediction;
  }
  if (observation.learner != nullptr && !run.cancelled && !run.error) {
    observation.learner->add(codelet, kind_of(run.worker),
                             {observation.work, std::chrono::duration<double>(run.end - run.start).count()});
  }
  if (observation.tracer != nullptr)
    observation.tracer->task(codelet.name, observation.traced, run, observation.work, prediction);
}

}  // namespace tessera::detail
