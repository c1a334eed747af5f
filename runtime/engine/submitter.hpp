#pragma once

#include "engine/executor.hpp"

namespace tessera::detail {

/// Hands this process's tasks and messages to the Crew and to StarPU. It runs a brief task itself if that is
/// ready.
class Submitter {
 public:
  Submitter(const Machine& machine, Activity& activity, DataTable& data, Observer& observer,
            Executor& executor, const TaskDescriber& describer, Crew& crew)
      : machine_(machine),
        activity_(activity),
        data_(data),
        observer_(observer),
        executor_(executor),
        describer_(describer),
        crew_(crew) {}

  /// Throws unless a GPU could run it.
  void check_suits_gpu(const Task& task) const;
  void submit(std::unique_ptr<Task> task, const TaskOptions& options);
  /// Sends or receives a tile, after the tasks that have been submitted with it.
  void post(Network& network, Datum& datum, Network::Message message);

 private:
  void wait_for_room();
  /// Counts one more use of a datum, which may take it to another memory node.
  void use(Datum& datum, const ScopeState* scope) const;

  const Machine& machine_;
  Activity& activity_;
  DataTable& data_;
  Observer& observer_;
  Executor& executor_;
  const TaskDescriber& describer_;
  Crew& crew_;
};

}  // namespace tessera::detail
