// Streams, events and graphs of the CUDA runtime.

#include <utility>

#include "machine.hpp"

using namespace tessera::simulator;

namespace {

cudaError_t run_to(const cudaEvent_t& event) {
  const Machine machine;
  if (event == nullptr || event->stream == nullptr) return machine.status();
  Gpu& gpu = machine.gpu(event->stream->device);
  gpu.run(*event->stream, event->position);
  return Machine::report(gpu.fault);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/, int priority) {
  const Machine machine;
  *stream = &machine.gpu().make_stream(priority < 0);
  return machine.status();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (stream == nullptr) return Machine::report(cudaErrorInvalidResourceHandle);
  const Machine machine;
  machine.gpu(stream->device).run(*stream);
  std::erase(machine.gpu(stream->device).streams, stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  check_waiting(__builtin_return_address(0));
  const Machine machine;
  Gpu& gpu = stream != nullptr ? machine.gpu(stream->device) : machine.gpu();
  gpu.run(stream != nullptr ? *stream : gpu.default_stream);
  return Machine::report(gpu.fault);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const Machine machine;
  return stream->queue.empty() ? Machine::report(machine.gpu(stream->device).fault) : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const Machine machine;
  if (event == nullptr || event->stream == nullptr) return machine.status();
  if (event->capture != nullptr) {
    if (stream->capture == nullptr) event->capture->forked.push_back(stream);
    stream->capture = event->capture;
    event->capture->unjoined.erase(event->stream);
    return cudaSuccess;
  }
  if (stream->capture != nullptr) return Machine::refuse_in_capture(*stream);
  const LostWaits lost = controls().lost_waits;
  if (!(lost == LostWaits::of_side_streams && stream->is_side) &&
      !(lost == LostWaits::for_side_streams && event->stream->is_side))
    stream->queue.push_back({[] {}, event->stream, event->position});
  return machine.status();
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  return Machine().queue(stream, [=] { function(argument); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const cudaError_t status = Machine().status();
  *event = status == cudaSuccess ? new CUevent_st : nullptr;
  return status;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return Machine().status();
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Machine machine;
  if (event != nullptr) *event = {stream, stream->finished + stream->queue.size(), stream->capture};
  return machine.status();
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  // Meanwhile the other streams get their work.
  constexpr int vain_polls = 3;
  if (event != nullptr && event->stream != nullptr && ++event->polls <= vain_polls) return cudaErrorNotReady;
  return run_to(event);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  check_waiting(__builtin_return_address(0));
  return run_to(event);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const Machine machine;
  stream->capture = std::make_shared<Capture>(stream->device);
  return machine.status();
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Machine machine;
  const std::shared_ptr<Capture> capture = std::move(stream->capture);
  for (Stream* const forked : capture->forked) forked->capture = nullptr;
  capture->unjoined.erase(stream);
  *graph = nullptr;
  if (capture->is_invalid) return Machine::report(cudaErrorStreamCaptureInvalidated);
  if (!capture->unjoined.empty()) return Machine::report(cudaErrorStreamCaptureUnjoined);
  *graph = new CUgraph_st{capture};
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{graph->capture};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Machine machine;
  ++controls().counts.graph_launches;
  stream->is_computing = true;
  return machine.queue(stream, [capture = executable->capture] {
    for (const std::function<void()>& operation : capture->operations) operation();
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return Machine().status();
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
