#pragma once

#include <map>

#include <tessera/operand.hpp>

namespace tessera::catalogue {

/// The entries of an operand of which each rank holds only its own tiles. What they were before the call is
/// computed again, and what they are afterwards comes from the owner. Rows and columns are as they are
/// stored.
class Shares {
 public:
  Shares(Runtime& runtime, const detail::Storage& storage, ScalarType type)
      : runtime_(runtime), storage_(storage), type_(type) {}

  void change(Operand::Change replace);
  /// Gives the tiles their values from before the call.
  void restore();
  Exact before(Index i, Index j) const;
  Exact after(Index i, Index j);

 private:
  /// References run along rows and along columns, so an owner sends this much of both around an entry.
  static constexpr Index reach = 512;
  static constexpr std::size_t most_runs = 1024;
  /// By the first entry.
  using Runs = std::map<std::pair<Index, Index>, std::vector<std::byte>>;

  Runtime& runtime_;
  const detail::Storage& storage_;
  ScalarType type_;
  std::vector<Operand::Change> changes_;
  Runs down_;
  Runs across_;
};

}  // namespace tessera::catalogue
