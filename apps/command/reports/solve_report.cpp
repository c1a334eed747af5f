#include "reports/solve_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

namespace tessera::command {
namespace {

/// Adds a field of a QrSummary to a report. Columns are left to describe_columns, which counts them from 1.
struct AddField {
  nlohmann::ordered_json& json;

  void operator()(const char* name, const auto& field) const { json[name] = field; }
  void operator()(const char* name, Ordering ordering) const { json[name] = name_of(ordering); }
  void operator()(const char* name, QrSummary::Seconds seconds) const {
    json[name] = {{"analyse", seconds.analyse}, {"factorize", seconds.factorize}, {"solve", seconds.solve}};
  }
  void operator()(const char* /*name*/, const std::vector<Index>& /*columns*/) const {}
};

std::string factorization_in_words(const QrSummary& summary) {
  return fmt::format(
      "{} entries in R, {:.3g} flops, {} ordering{}", summary.r_entries, summary.flops,
      name_of(summary.ordering),
      summary.dense_rows > 0 ? fmt::format(", dense rows split off: {}", summary.dense_rows) : "");
}

/// Their least and their most.
void describe_shares(const QrSummary& summary, Report& report) {
  if (summary.r_entries_by_rank.size() == 1) return;
  const auto [fewest, most] = std::ranges::minmax(summary.r_entries_by_rank);
  const auto [least_bytes, most_bytes] = std::ranges::minmax(summary.planned_bytes_by_rank);
  const auto [shortest, longest] = std::ranges::minmax(summary.predicted_seconds_by_rank);
  report.lines.emplace_back(
      "ranks",
      fmt::format("{}, each with {} to {} entries of R, and planned for {} to {} and {:.3g} to {:.3g} s",
                  summary.r_entries_by_rank.size(), fewest, most,
                  format_bytes(static_cast<double>(least_bytes)),
                  format_bytes(static_cast<double>(most_bytes)), shortest, longest));
}

}  // namespace

double peak_process_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return 1024.0 * static_cast<double>(usage.ru_maxrss);
}

void describe_plan(const QrSummary& summary, const Runtime& runtime, double bytes_before, Report& report) {
  const auto [analyse, factorize, solve] = std::tuple(
      summary.seconds.analyse, summary.predicted_seconds.factorize, summary.predicted_seconds.solve);
  const std::size_t limit = runtime.machine().memory_limit, left = runtime.memory_left();
  const std::size_t least = summary.least_bytes + (limit - left);
  const bool fits = least <= limit;
  const std::size_t planned = std::clamp(left, summary.least_bytes, summary.planned_bytes);
  const double peak = std::max(peak_process_bytes(), bytes_before + static_cast<double>(planned));
  const bool calibrated = runtime.planning_profile()->costs().contains({"qr.factorize_subtree"});
  QrSummary::for_each_planned_field(summary, AddField{report.json});
  report.json.update(nlohmann::ordered_json{{"predicted_peak_memory_bytes", static_cast<std::uint64_t>(peak)},
                                            {"least_memory_limit_bytes", least},
                                            {"fits_in_memory", fits},
                                            {"calibrated", calibrated},
                                            {"seconds", {{"analyse", analyse}}}});
  report.lines.insert(
      report.lines.end(),
      {{"factorization", factorization_in_words(summary)},
       {"plan", fmt::format("{} tasks for small fronts and {} tiled fronts, on {}",
                            summary.subtree_tasks + summary.batches, summary.tiled_fronts,
                            runtime.machine().workers_in_words())},
       {"peak memory",
        "about " + format_bytes(peak) +
            (fits ? "" : ", which is over the limit of " + format_bytes(static_cast<double>(limit)))},
       {"time",
        fmt::format(
            "about {:.3g} s (analyse {:.3g}, measured; factorize {:.3g}, solve {:.3g}), if the rank is full",
            analyse + factorize + solve, analyse, factorize, solve)},
       {"costs", calibrated ? "this machine's profile"
                            : "built-in estimates; 'tessera calibrate' measures this machine"}});
  describe_shares(summary, report);
}

void describe(const QrSummary& summary, double residual_norm, std::optional<double> backward_error,
              Report& report) {
  const auto [analyse, factorize, solve] = summary.seconds;
  const double peak = peak_process_bytes();
  QrSummary::for_each_field(summary, AddField{report.json});
  report.json["seconds"]["total"] = analyse + factorize + solve;
  report.json.update(
      {{"residual_norm", residual_norm}, {"peak_memory_bytes", static_cast<std::uint64_t>(peak)}});
  std::string residual = fmt::format("{:.6g}", residual_norm);
  if (backward_error) {
    report.json["backward_error"] = *backward_error;
    residual += fmt::format(" (backward error {:.1e})", *backward_error);
  }
  if (summary.row_sizes_hide_rank) {
    report.lines.emplace_back("warning",
                              "the rank is doubtful: some rows are so large that they hide others; give "
                              "their sizes as --weights instead");
  } else if (summary.rank_is_doubtful) {
    report.lines.emplace_back("warning",
                              fmt::format("the rank is doubtful: the singular values have no clear gap, so "
                                          "the solution is truncated at --tolerance {:.1e}",
                                          summary.tolerance));
  }
  report.lines.insert(report.lines.end(),
                      {{"residual", residual},
                       {"factorization", factorization_in_words(summary)},
                       {"peak memory", format_bytes(peak) + " for the whole process"},
                       {"time", fmt::format("{:.3g} s (analyse {:.3g}, factorize {:.3g}, solve {:.3g})",
                                            analyse + factorize + solve, analyse, factorize, solve)}});
  describe_shares(summary, report);
}

void describe_ranks(Runtime& runtime, Report& report) {
  const auto peaks = runtime.gather(static_cast<std::uint64_t>(peak_process_bytes()));
  report.json["peak_memory_bytes_by_rank"] = peaks;
  for (auto& [label, text] : report.lines) {
    if (label == "peak memory" && peaks.size() > 1)
      text = format_bytes(static_cast<double>(std::ranges::max(peaks))) + " for the largest process";
  }
}

void describe_columns(const char* key, const char* label, std::vector<Index> columns, Report& report) {
  constexpr std::size_t most_shown = 10;
  for (Index& column : columns) ++column;
  report.json[key] = columns;
  if (columns.empty()) return;
  const std::size_t shown = std::min(columns.size(), most_shown);
  std::string text = fmt::format("{} {}", columns.size() > 1 ? "columns" : "column",
                                 fmt::join(std::span(columns).first(shown), ", "));
  if (shown < columns.size())
    text += fmt::format(" and {} more; --json lists them all", columns.size() - shown);
  report.lines.emplace_back(label, text);
}

}  // namespace tessera::command
