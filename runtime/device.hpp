#pragma once

// The runtime's own calls to CUDA. A build without it has no devices, and reaches only count_devices.

#include <cstddef>
#include <memory>

#include <tessera/codelet.hpp>

namespace tessera::detail::device {

extern const bool compiled;

/// Zero when there is no driver.
int count_devices();
void start_libraries();
void stop_libraries();

// These act on the stream of the worker that calls them.
CudaContext current_context();
/// Memory for what is queued on the stream from now until the pointer is dropped.
std::shared_ptr<std::byte> allocate(std::size_t bytes);
void fill_with_zeros(const Buffer& buffer);
/// Throws Error if a launch since the last check has failed.
void check_launches(const char* task_name);

}  // namespace tessera::detail::device
