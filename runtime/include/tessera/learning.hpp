#pragma once

// Fitting cost laws to the times that tasks take.

#include <functional>

#include <tessera/runtime.hpp>

namespace tessera {

/// Runs the workload once on each kind of worker, or of one device, and returns a law for each codelet, type
/// and kind that ran. It should submit tasks of several sizes, enough to keep every worker busy. Nothing else
/// should be running.
TESSERA_EXPORT Profile::Costs measure_costs(Runtime& runtime, const std::function<void()>& workload,
                                            std::optional<Device> only = {});

/// The same for each Overhead but messages. Transfers are measured only where there is a second memory.
TESSERA_EXPORT Profile::Costs measure_overheads(Runtime& runtime);

/// Every rank calls it, and the first gets the law of its messages to the last. Throws InputError if there is
/// only one rank.
TESSERA_EXPORT Profile::Costs measure_network(Runtime& runtime);

/// Measures the application's own codelets in the workload, and stores their laws in the runtime's profile.
/// Tasks submitted later are placed by them. Throws InputError first if the profile cannot be written.
TESSERA_EXPORT Profile::Costs calibrate_codelets(Runtime& runtime, const std::function<void()>& workload);

}  // namespace tessera
