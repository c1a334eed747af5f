#include "sparse_qr/ranks/own_places.hpp"

namespace tessera::qr {

std::vector<OwnPlace> own_places(const Schedule& schedule, int rank, Side side) {
  std::vector<OwnPlace> places;
  for (const TaskNode& node : schedule.nodes) {
    if (!node.ranks().has(rank)) continue;
    const Index32 first = side == Side::rows ? node.first_own_row : node.first_pivot;
    for (Index32 k = 0; k < (side == Side::rows ? node.own_rows : node.pivots); ++k)
      places.push_back({first + k, node.leader == rank});
  }
  return places;
}

void transfer_task_tree(detail::Wire& wire, const Schedule& schedule) {
  wire(schedule.nodes, schedule.children.starts, schedule.children.items, schedule.ranks,
       schedule.row_holders);
}

void transfer_own_fronts(detail::Wire& wire, const Fronts& fronts, const Schedule& schedule, int rank) {
  for (const TaskNode& node : schedule.nodes) {
    if (!schedule.concerns(node, rank)) continue;
    wire.part(fronts.fronts, node.fronts.first_front, node.fronts.end_front);
    wire.part(schedule.fronts, node.fronts.first_front, node.fronts.end_front);
    const Front &first = fronts.fronts[node.fronts.first_front],
                &last = fronts.fronts[node.fronts.end_front - 1];
    wire.part(fronts.children, first.first_child, last.first_child + last.child_count);
    wire.part(fronts.row_in_front, first.first_own_row, last.first_own_row + last.own_rows);
    wire.part(fronts.column_in_parent, first.first_nonpivotal,
              last.first_nonpivotal + last.nonpivotal_cols());
    wire.part(fronts.row_in_parent, first.first_contribution_row,
              last.first_contribution_row + last.contribution_rows());
    wire.part(fronts.stairs, first.first_stair, last.first_stair + last.stair_steps());
  }
}

void renumber(Fronts& fronts, const Schedule& schedule, int rank) {
  if (fronts.fronts.empty()) return;
  fronts.row_order.assign(fronts.row_in_front.size(), 0);
  for (Index32 row = 0; const OwnPlace& own : own_places(schedule, rank, Side::rows))
    fronts.row_order[own.place] = row++;
  fronts.column_order.resize(schedule.nodes.back().first_pivot + schedule.nodes.back().pivots);
  for (Index32 column = 0; const OwnPlace& own : own_places(schedule, rank, Side::pivots))
    fronts.column_order[own.place] = column++;
  fronts.nonpivotal_columns.resize(fronts.column_in_parent.size());
  for_each_own_front(fronts, schedule, rank, [&](const Front& front) {
    std::fill_n(fronts.nonpivotal_columns.begin() + front.first_nonpivotal, front.nonpivotal_cols(), 0);
  });
}

}  // namespace tessera::qr
