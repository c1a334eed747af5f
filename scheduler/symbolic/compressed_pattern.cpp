#include "compressed_pattern.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tessera::symbolic {
namespace {

/// Equal columns start in the same row, so each is compared with the latest few before it there. Gives for
/// each column the nearest such equal, or `none`.
Array<Index32> find_equal_columns(const Host& host, const SparsePattern& A, const Rows& rows,
                                  const Singletons& singletons, std::span<const Index32> last_positions) {
  constexpr Index comparisons = 8;
  const auto may_merge = [&](Index j) {
    return !singletons.takes_column[j] && (last_positions.empty() || last_positions[j] == none);
  };
  const auto find_equal = [&](Index j) {
    const std::span<const Index32> column = A.column(j);
    const std::span<const Rows::Entry> row = rows[column.front()];
    auto entry = std::ranges::lower_bound(row, j, {}, &Rows::Entry::column);
    for (const auto furthest = entry - std::min(comparisons, entry - row.begin()); entry != furthest;) {
      if ((--entry)->place != 0) continue;
      const std::span<const Index32> other = A.column(entry->column);
      if (other.back() == column.back() && may_merge(entry->column) &&
          std::equal(column.begin(), column.end(), other.begin(), other.end()))
        return entry->column;
    }
    return none;
  };
  return tabulate(host, "find equal columns", A.cols, 12.0 * static_cast<double>(A.cols),
                  [&](Index j) { return may_merge(j) ? find_equal(j) : none; });
}

/// What a row is in the compressed pattern.
struct RowKey {
  std::uint32_t hash;
  /// Zero if it repeats the row before it.
  Index32 nodes;
  /// The latest row before it that is known to be equal, or `none`.
  Index32 equal;
};

/// Looking a shorter row up costs about what its copies do later.
constexpr Index32 shortest_hashed = 4;
/// Rows are looked up in so many separate tables, which the top bits of their hashes choose.
constexpr int table_bits = 5, tables = 1 << table_bits;

bool have_same_columns(std::span<const Rows::Entry> a, std::span<const Rows::Entry> b) {
  return std::ranges::equal(a, b, {}, &Rows::Entry::column, &Rows::Entry::column);
}

Array<RowKey> find_keys(const Host& host, const Rows& rows, std::span<const Index32> node_led_by) {
  const double nanoseconds = 2.0 * static_cast<double>(rows.entries.size());
  const std::vector<Interval> ranges = cut_by_totals(rows.starts, host.parts_for(nanoseconds));
  Array<RowKey> keys(rows.starts.size() - 1);
  run_loop(
      host, {"hash the rows", std::ssize(ranges), nanoseconds},
      [&](Index k, Slice<RowKey> own) {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        for (Index i = ranges[k].first; i < ranges[k].end; ++i) {
          if (i > 0 && have_same_columns(rows[i], rows[i - 1])) {
            own[i] = {0, 0, static_cast<Index32>(i - 1)};
            continue;
          }
          std::uint64_t sum = 0;
          Index32 nodes = 0;
          for (const Rows::Entry entry : rows[i]) {
            const std::uint64_t code = (entry.column + 1) * golden_ratio;
            sum += code ^ (code >> 29);
            nodes += node_led_by[entry.column] != none ? 1 : 0;
          }
          own[i] = {static_cast<std::uint32_t>(sum * golden_ratio >> 32), nodes, none};
        }
      },
      Output(keys, ranges));
  return keys;
}

/// Pairs of a row and the latest equal one before it, among the rows of some of the tables.
using RowPairs = Array<std::array<Index32, 2>>;

RowPairs find_equal_rows(const Rows& rows, std::span<const RowKey> keys, Index table_size, Interval own) {
  constexpr std::size_t probes = 4, ahead = 8;
  Array<Index32> hashed(keys.size() + 1);
  std::size_t count = 0;
  const auto table_of = [&](Index32 i) { return Index{keys[i].hash >> (32 - table_bits)} - own.first; };
  for (Index32 i = 0; i < std::ssize(keys); ++i) {
    hashed[count] = i;
    count +=
        keys[i].nodes >= shortest_hashed && table_of(i) >= 0 && table_of(i) < own.end - own.first ? 1 : 0;
  }
  struct Slot {
    std::uint32_t hash = 0;
    Index32 row = none;
  };
  Array<Slot> slots((own.end - own.first) * table_size);
  const auto slot_of = [&](Index32 i, std::size_t probe) -> Slot& {
    return slots[table_of(i) * table_size + ((keys[i].hash + probe) & (table_size - 1))];
  };
  RowPairs pairs;
  for (std::size_t k = 0; k < count; ++k) {
    if (k + 2 * ahead < count) {
      __builtin_prefetch(&slot_of(hashed[k + 2 * ahead], 0));
      if (const Slot slot = slot_of(hashed[k + ahead], 0);
          slot.row != none && slot.hash == keys[hashed[k + ahead]].hash) {
        for (const Index32 i : {slot.row, hashed[k + ahead]}) {
          __builtin_prefetch(rows[i].data());
          __builtin_prefetch(&rows[i].back());
        }
      }
    }
    const Index32 i = hashed[k];
    Index32 last = i;
    while (last + 1 < std::ssize(keys) && keys[last + 1].equal == last) ++last;
    for (std::size_t probe = 0;; ++probe) {
      Slot& slot = slot_of(i, probe);
      const bool is_equal =
          slot.row != none && slot.hash == keys[i].hash && have_same_columns(rows[i], rows[slot.row]);
      if (is_equal) pairs.push_back({i, slot.row});
      if (!is_equal && slot.row != none && probe < probes) continue;
      slot = {keys[i].hash, last};
      break;
    }
  }
  return pairs;
}

void link_equal_rows(const Host& host, const Rows& rows, std::span<RowKey> keys) {
  const Index hashed = std::ranges::count_if(keys, [](RowKey key) { return key.nodes >= shortest_hashed; });
  if (hashed == 0) return;
  constexpr Index spare_slots = 16;
  const auto table_size = static_cast<Index>(std::bit_ceil<std::size_t>(hashed / tables + spare_slots));
  // Each step looks at every key.
  const double nanoseconds = 30.0 * static_cast<double>(hashed);
  const Index steps =
      std::min({host.parts_for(nanoseconds), Index{tables}, 1 + 8 * hashed / std::ssize(keys)});
  const std::vector<Interval> ranges = cut_evenly(tables, steps);
  for (const RowPairs& pairs : run_loop(host, {"find equal rows", steps, nanoseconds}, [&](Index k) {
         return find_equal_rows(rows, keys, table_size, ranges[k]);
       })) {
    for (const auto [row, equal] : pairs) keys[row].equal = equal;
  }
}

/// Makes the groups, and the starts of their lists.
CompressedPattern group_rows(const Rows& rows, const Singletons& singletons, std::span<const RowKey> keys,
                             Index most_copies) {
  CompressedPattern pattern;
  Array<Index32> group_of(keys.size());
  pattern.groups.resize(keys.size());
  pattern.rows.starts.resize(keys.size() + 1);
  pattern.group_led_by.resize(keys.size());
  pattern.next_copy.resize(keys.size());
  const std::span<Index> starts = pattern.rows.starts;
  Index32 count = 0;
  for (Index32 i = 0, nodes = 0; i < std::ssize(keys); ++i) {
    const Index32 equal = keys[i].equal;
    if (equal == none || keys[i].nodes != 0) nodes = keys[i].nodes;
    pattern.group_led_by[i] = none;
    // No row that a singleton takes has an equal.
    if (nodes == 0 || singletons.takes_row[i]) continue;
    const auto length = static_cast<Index32>(rows[i].size());
    if (equal != none && pattern.groups[group_of[equal]].copies < std::max<Index>(length, most_copies)) {
      ++pattern.groups[group_of[i] = group_of[equal]].copies;
      pattern.next_copy[equal] = i;
      continue;
    }
    pattern.groups[pattern.group_led_by[i] = group_of[i] = count] = {i, 1, length};
    starts[count + 1] = starts[count] + nodes;
    ++count;
  }
  pattern.groups.resize(count);
  pattern.rows.starts.resize(count + 1);
  return pattern;
}

void list_nodes(const Host& host, const Rows& rows, std::span<const Index32> node_led_by,
                CompressedPattern& pattern) {
  const std::span<const Index> starts = pattern.rows.starts;
  const double nanoseconds = 3.0 * static_cast<double>(starts.back());
  const std::vector<Interval> ranges = cut_by_totals(starts, host.parts_for(nanoseconds));
  pattern.rows.items.resize(starts.back());
  run_loop(
      host, {"compress the rows", std::ssize(ranges), nanoseconds},
      [&](Index k, Slice<Index32> items) {
        Index next = starts[ranges[k].first];
        for (Index g = ranges[k].first; g < ranges[k].end; ++g) {
          for (const Rows::Entry entry : rows[pattern.groups[g].first_row]) {
            if (const Index32 node = node_led_by[entry.column]; node != none) items[next++] = node;
          }
        }
      },
      Output(pattern.rows.items, items_of(starts, ranges)));
}

}  // namespace

CompressedPattern compress(const Host& host, const SparsePattern& A, const Rows& rows,
                           const Singletons& singletons, std::span<const Index32> last_positions,
                           Index most_copies) {
  Array<Index32> node_of = find_equal_columns(host, A, rows, singletons, last_positions), node_led_by(A.cols);
  Index32 nodes = 0;
  for (Index j = 0; j < A.cols; ++j) {
    node_led_by[j] = node_of[j] != none || singletons.takes_column[j] ? none : nodes++;
    node_of[j] = node_of[j] != none ? node_of[node_of[j]] : node_led_by[j];
  }
  Array<RowKey> keys = find_keys(host, rows, node_led_by);
  link_equal_rows(host, rows, keys);
  auto [pattern, members] = side_by_side(
      host, "group the rows and columns", 8.0 * static_cast<double>(A.rows + A.cols),
      [&] { return group_rows(rows, singletons, keys, most_copies); },
      [&] {
        return group(nodes, [&](auto add) {
          for (Index32 j = 0; j < A.cols; ++j) {
            if (node_of[j] != none) add(node_of[j], j);
          }
        });
      });
  pattern.members = std::move(members);
  list_nodes(host, rows, node_led_by, pattern);
  return std::move(pattern);
}

}  // namespace tessera::symbolic
