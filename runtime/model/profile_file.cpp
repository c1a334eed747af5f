#include "runtime/model/profile_file.hpp"

#include <fmt/core.h>

#include <cstring>
#include <fstream>

#include <nlohmann/json.hpp>

#include <tessera/runtime.hpp>

namespace tessera::detail {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view format_name = "tessera-profile";
constexpr int format_version = 1;
constexpr std::uintmax_t largest_file = 16'000'000;

std::string describe(const Hardware& hardware) {
  return fmt::format("{} with {} of cache", hardware.cpu,
                     format_bytes(static_cast<double>(hardware.cache_bytes)));
}

void check(const Profile::Contents& contents) {
  for (const auto& [name, entry] : contents.entries) {
    if (!entry.law.is_physical())
      throw InputError(fmt::format("the law '{}' does not give positive, rising rates", name));
  }
  for (const auto& [key, cost] : contents.costs) {
    if (!cost.law.is_physical())
      throw InputError(fmt::format("the law '{}' has a term that is negative or not finite", key.name()));
    for (const auto& [work, seconds, weight] : cost.timings) {
      if (!CostLaw{seconds, work.flops, work.bytes, work.counts}.is_physical())
        throw InputError(fmt::format("the law '{}' has a timing that is negative or not finite", key.name()));
    }
  }
  for (const auto& [workers, race] : contents.races) {
    if (std::ranges::count(policies, race.winner) == 0)
      throw InputError(fmt::format("'{}' is not a scheduling policy", race.winner));
  }
}

/// A law and a timing are each a row of numbers, without its last zeros.
json row_of(double first, double flops, double bytes, const decltype(Work::counts)& counts) {
  std::vector<double> row = {first, flops, bytes};
  row.insert(row.end(), counts.begin(), counts.end());
  while (row.size() > 1 && row.back() == 0) row.pop_back();
  return row;
}

CostLaw from_row(const json& stored) {
  CostLaw law;
  auto row = stored.get<std::vector<double>>();
  if (row.empty() || row.size() > 3 + law.per_count.size())
    throw InputError(fmt::format("a law or a timing has {} numbers", row.size()));
  row.resize(3 + law.per_count.size());
  law = {row[0], row[1], row[2]};
  std::copy(row.begin() + 3, row.end(), law.per_count.begin());
  return law;
}

Profile::Entries read_rates(const json& laws) {
  Profile::Entries entries;
  for (const auto& [name, stored] : laws.get_ref<const json::object_t&>()) {
    Profile::Entry& entry = entries[name];
    entry.law = {stored.at("a"), stored.at("b"), stored.at("c"), stored.at("smallest"), stored.at("largest")};
    for (const json& sample : stored.at("samples").get_ref<const json::array_t&>()) {
      entry.samples.push_back({sample.at("size"), sample.at("fill"), sample.at("raw_rate")});
    }
  }
  return entries;
}

json rates_json(const Profile::Entries& entries) {
  json laws = json::object();
  for (const auto& [name, entry] : entries) {
    json samples = json::array();
    for (const Sample& sample : entry.samples) {
      samples.push_back({{"size", sample.size},
                         {"fill", sample.fill},
                         {"raw_rate", sample.rate},
                         {"useful_rate", sample.useful_rate()}});
    }
    const Law& law = entry.law;
    laws[name] = {
        {"a", law.a},        {"b", law.b}, {"c", law.c}, {"smallest", law.smallest}, {"largest", law.largest},
        {"samples", samples}};
  }
  return laws;
}

Profile::Costs read_costs(const json& list) {
  Profile::Costs costs;
  for (const json& stored : list.get_ref<const json::array_t&>()) {
    Profile::Cost& cost =
        costs[{stored.at("codelet"), stored.at("version"), stored.at("type"), stored.at("worker")}];
    cost.law = from_row(stored.at("law"));
    for (const json& timing : stored.at("timings").get_ref<const json::array_t&>()) {
      const CostLaw row = from_row(timing);
      cost.timings.push_back({{row.per_flop, row.per_byte, row.per_count}, row.fixed});
    }
  }
  return costs;
}

json costs_json(const Profile::Costs& costs) {
  json list = json::array();
  for (const auto& [key, cost] : costs) {
    json timings = json::array();
    for (const auto& [work, seconds, weight] : cost.timings)
      timings.push_back(row_of(seconds, work.flops, work.bytes, work.counts));
    list.push_back({{"codelet", key.codelet},
                    {"version", key.version},
                    {"type", key.type},
                    {"worker", key.worker},
                    {"law", row_of(cost.law.fixed, cost.law.per_flop, cost.law.per_byte, cost.law.per_count)},
                    {"timings", timings}});
  }
  return list;
}

}  // namespace

Profile::Contents read_profile(const fs::path& path, const Hardware& hardware) {
  if (!fs::is_regular_file(path)) throw InputError("it is not a regular file");
  if (fs::file_size(path) > largest_file) throw InputError("it is larger than " + format_bytes(largest_file));
  std::ifstream file(path);
  if (!file) throw InputError(std::strerror(errno));
  return read_profile(file, hardware);
}

Profile::Contents read_profile(std::istream& text, const Hardware& hardware) {
  const json root = json::parse(text);
  if (!root.is_object() || root.value("format", "") != format_name)
    throw InputError("it is not a Tessera profile");
  if (const auto version = root.at("version").get<double>(); version != format_version) {
    throw InputError(
        fmt::format("it has version {}, and this Tessera reads version {}", version, format_version));
  }
  const Hardware theirs{root.at("hardware").at("cpu"), root.at("hardware").at("cache_bytes")};
  if (theirs != hardware)
    throw InputError(
        fmt::format("it was measured on {}, and this is {}", describe(theirs), describe(hardware)));

  Profile::Contents contents{read_rates(root.at("laws")), {}, {}};
  if (root.contains("costs")) contents.costs = read_costs(root["costs"]);
  if (root.contains("policies")) {
    for (const auto& [workers, race] : root["policies"].get_ref<const json::object_t&>())
      contents.races[workers] = {race.at("winner"), race.at("seconds")};
  }
  check(contents);
  return contents;
}

std::string profile_text(const Profile::Contents& contents, const Hardware& hardware) {
  check(contents);
  json races = json::object();
  for (const auto& [workers, race] : contents.races)
    races[workers] = {{"winner", race.winner}, {"seconds", race.seconds}};
  const json root = {{"format", format_name},
                     {"version", format_version},
                     {"hardware", {{"cpu", hardware.cpu}, {"cache_bytes", hardware.cache_bytes}}},
                     {"laws", rates_json(contents.entries)},
                     {"costs", costs_json(contents.costs)},
                     {"policies", races}};
  // Every runtime reads it as it starts, so it is not indented.
  std::string text = root.dump(-1, ' ', false, json::error_handler_t::replace) + "\n";
  if (text.size() > largest_file)
    throw InputError("the profile would be larger than " + format_bytes(largest_file));
  return text;
}

}  // namespace tessera::detail
