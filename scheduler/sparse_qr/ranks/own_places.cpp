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

std::vector<Index32> renumber(Fronts& fronts, const Schedule& schedule, int rank) {
  fronts.row_order.assign(fronts.row_in_front.size(), 0);
  for (Index32 row = 0; const OwnPlace& own : own_places(schedule, rank, Side::rows))
    fronts.row_order[own.place] = row++;

  std::vector<Index32> numbers(fronts.column_order.size(), none);
  Index32 next = 0;
  for (const OwnPlace& own : own_places(schedule, rank, Side::pivots))
    numbers[fronts.column_order[own.place]] = next++;
  for (Index32& number : numbers) {
    if (number == none) number = next++;
  }
  for (Array<Index32>* columns : {&fronts.column_order, &fronts.nonpivotal_columns}) {
    for (Index32& column : *columns) column = numbers[column];
  }
  return numbers;
}

void transfer_plan(detail::Wire& wire, const Fronts& fronts, const Schedule& schedule) {
  wire(fronts.fronts, fronts.children, fronts.column_order, fronts.row_in_front, fronts.nonpivotal_columns,
       fronts.column_in_parent, fronts.row_in_parent, fronts.stairs);
  wire(schedule.nodes, schedule.children.starts, schedule.children.items, schedule.fronts, schedule.ranks,
       schedule.row_holders);
}

}  // namespace tessera::qr
