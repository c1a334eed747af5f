#include <tessera/profile.hpp>

#include <fmt/core.h>

#include <cctype>
#include <cstring>
#include <fstream>

#include <nlohmann/json.hpp>

#include <tessera/io.hpp>

#include "runtime/cache_folder.hpp"

namespace tessera {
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

/// Throws InputError, or the JSON library's exception, with the cause.
Profile::Entries read_entries(const fs::path& path, const Hardware& hardware) {
  if (!fs::is_regular_file(path)) throw InputError("it is not a regular file");
  if (fs::file_size(path) > largest_file) throw InputError("it is larger than " + format_bytes(largest_file));
  std::ifstream file(path);
  if (!file) throw InputError(std::strerror(errno));
  const json root = json::parse(file);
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

  Profile::Entries entries;
  for (const auto& [name, stored] : root.at("laws").get_ref<const json::object_t&>()) {
    Profile::Entry& entry = entries[name];
    entry.law = {stored.at("a"), stored.at("b"), stored.at("c"), stored.at("smallest"), stored.at("largest")};
    if (!entry.law.is_physical())
      throw InputError(fmt::format("the law '{}' does not give positive, rising rates", name));
    for (const json& sample : stored.at("samples").get_ref<const json::array_t&>()) {
      entry.samples.push_back({sample.at("size"), sample.at("fill"), sample.at("raw_rate")});
    }
  }
  return entries;
}

std::string text_of(const Profile::Entries& entries, const Hardware& hardware) {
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
  const json root = {{"format", format_name},
                     {"version", format_version},
                     {"hardware", {{"cpu", hardware.cpu}, {"cache_bytes", hardware.cache_bytes}}},
                     {"laws", laws}};
  return root.dump(1, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace

fs::path Profile::default_path(const Hardware& hardware) {
  if (const char* named = std::getenv("TESSERA_PROFILE"); named != nullptr && *named != '\0') return named;
  const fs::path folder = detail::cache_folder();
  if (folder.empty()) return {};
  std::string name;
  for (const unsigned char c : fmt::format("{} {}k", hardware.cpu, hardware.cache_bytes / 1024)) {
    const bool plain = c < 128 && std::isalnum(c) != 0;
    if (plain || !(name.empty() || name.ends_with('-'))) name += plain ? static_cast<char>(c) : '-';
  }
  return folder / "profiles" / (name + ".json");
}

Profile::Profile(fs::path path, Hardware hardware) : path_(std::move(path)), hardware_(std::move(hardware)) {
  try {
    if (fs::exists(path_)) entries_ = read_entries(path_, hardware_);
  } catch (const std::exception& error) {
    // The JSON library starts with its own code for the error, and may quote any amount of the file.
    std::string_view cause = error.what();
    if (cause.starts_with("[json")) cause.remove_prefix(cause.find(' ') + 1);
    problem_ = fmt::format("{}: the profile cannot be used: {}", path_.string(), cause.substr(0, 300));
    std::ranges::replace_if(
        problem_, [](unsigned char c) { return c < ' '; }, ' ');
  }
}

const Law* Profile::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() ? &found->second.law : nullptr;
}

void Profile::prepare_to_store(bool replace_unusable) const {
  if (path_.empty())
    throw InputError("there is no cache folder for the profile; set HOME or TESSERA_PROFILE");
  if (!problem_.empty() && !replace_unusable)
    throw InputError(problem_ + "; it is left as it is unless you ask to overwrite it");
  if (path_.extension() == ".gz")
    throw InputError(path_.string() + ": a profile is not compressed; give it another name");
  std::error_code reported_below;
  fs::create_directories(path_.parent_path(), reported_below);
  OutputFile{path_};
}

void Profile::store(const Entries& entries, bool replace_unusable) {
  prepare_to_store(true);
  const detail::FolderLock lock(fs::weakly_canonical(fs::absolute(path_)).parent_path());
  Profile current(path_, hardware_);
  current.prepare_to_store(replace_unusable);
  for (const auto& [name, entry] : entries) {
    if (!entry.law.is_physical())
      throw InputError(fmt::format("the law '{}' does not give positive, rising rates", name));
    current.entries_.insert_or_assign(name, entry);
  }
  OutputFile(path_).write_text(text_of(current.entries_, hardware_));
  current.problem_.clear();
  *this = std::move(current);
}

}  // namespace tessera
