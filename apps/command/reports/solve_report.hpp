#pragma once

#include <tessera/qr_options.hpp>
#include <tessera/runtime.hpp>
#include <tessera/sparse.hpp>

#include "reports/report.hpp"

namespace tessera::command {

double peak_process_bytes();

/// Of a dry run. The process had `bytes_before` when it began.
void describe_plan(const QrSummary& summary, const Runtime& runtime, double bytes_before, Report& report);
void describe(const QrSummary& summary, double residual_norm, std::optional<double> backward_error,
              Report& report);
/// Every rank calls it, after the solve.
void describe_ranks(Runtime& runtime, Report& report);
/// Under that key and label, counting from 1 as matrix files do.
void describe_columns(const char* key, const char* label, std::vector<Index> columns, Report& report);

}  // namespace tessera::command
