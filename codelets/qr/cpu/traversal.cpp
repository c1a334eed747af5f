#include <algorithm>

#include "qr/cpu/bodies.hpp"
#include "qr/cpu/front_triangle.hpp"

namespace tessera::qr {
namespace {

/// One node's part of a traversal. Each front is gathered into `local_`, which has a row for each of its rows
/// (products with Q) or columns (solves), transformed there, and scattered.
template <class T>
class NodeTraversal {
 public:
  struct Data {
    const TraversalTask& task;
    const Structure& tree;
    const FactorTables<T>& tables;
    const PivotRecord<T>& record;
    List<In<T>> factors;
    In<T> X;
    List<In<T>> from_children;
    List<InOut<T>> to_children;
    T* own;
    T* scratch;
  };

  explicit NodeTraversal(const Data& data)
      : data_(data),
        tree_(data.tree),
        columns_(data.X.cols()),
        local_{data.scratch, traversal_stride<T>(data.task.traversal, columns_)} {}

  void move_to(Index32 front) {
    index_ = front;
    front_ = &tree_.fronts[front];
  }

  void gather() {
    switch (data_.task.traversal) {
      case Traversal::adjoint_q:
        return gather_for_adjoint_q();
      case Traversal::q:
        return gather_for_q();
      case Traversal::solve:
        return gather_for_solve();
      case Traversal::adjoint_solve:
        return gather_for_adjoint_solve();
    }
  }

  void transform() {
    const Traversal traversal = data_.task.traversal;
    if (!uses_r(traversal)) return apply_stored_reflectors();
    // Null vectors are zero in most fronts.
    if (std::all_of(local_[0], local_[front_->cols], [](T x) { return x == T(0); })) return;
    triangle_.select(*front_, index_, data_.record, data_.factors);
    if (traversal == Traversal::solve) {
      triangle_.substitute(0, front_->pivots, local_, columns_);
    } else {
      triangle_.adjoint_substitute(local_, columns_);
    }
  }

  void scatter() {
    switch (data_.task.traversal) {
      case Traversal::adjoint_q:
        return scatter_adjoint_q();
      case Traversal::q:
        return scatter_q();
      case Traversal::solve:
        return scatter_solve();
      case Traversal::adjoint_solve:
        return scatter_adjoint_solve();
    }
  }

  void copy_to(List<InOut<T>> blocks) const {
    const T* next = local_.data;
    for (Index k = 0; k < blocks.size(); next += blocks[k++].size())
      std::copy_n(next, blocks[k].size(), blocks[k].data());
  }

  void copy_from(List<InOut<T>> blocks) const {
    T* next = local_.data;
    for (Index k = 0; k < blocks.size(); ++k) next = std::copy_n(blocks[k].data(), blocks[k].size(), next);
    if (!uses_r(data_.task.traversal)) std::fill(next, local_[rows_for_q()], T(0));
  }

 private:
  void gather_for_solve() {
    if (local_.stride > columns_) clear(front_->cols);
    for (Index j = 0; const Index32 column : tree_.pivots_of(*front_)) {
      load(column, local_[j], is_live(j) ? Real<T>(1) : inverse_scale(column));
      ++j;
    }
    copy_rows(own_exchange(), front_->nonpivotal_cols(), local_.from(front_->pivots));
  }

  void scatter_solve() {
    for (Index j = 0; const Index32 column : tree_.pivots_of(*front_)) {
      is_live(j) ? copy_row(local_[j], result_of_pivot(j), scale(column)) : load(column, result_of_pivot(j));
      ++j;
    }
    for (const Index32 child : tree_.children_of(*front_))
      pick_rows(tree_.columns_in_parent(tree_.fronts[child]), to_child(child));
  }

  void gather_for_adjoint_solve() {
    clear(front_->cols);
    for (Index j = 0; const Index32 column : tree_.pivots_of(*front_))
      load(column, local_[j++], scale(column));
    for (const Index32 child : tree_.children_of(*front_)) {
      const T* update = from_child(child).data;
      for (const Index32 column : tree_.columns_in_parent(tree_.fronts[child])) {
        for (Index k = 0; k < columns_; ++k) local_[column][k] += *update++;
      }
    }
  }

  void scatter_adjoint_solve() {
    for (Index j = 0; const Index32 column : tree_.pivots_of(*front_)) {
      copy_row(local_[j], result_of_pivot(j), is_live(j) ? Real<T>(1) : inverse_scale(column));
      ++j;
    }
    copy_rows(local_.from(front_->pivots), front_->nonpivotal_cols(), own_exchange());
  }

  void gather_for_adjoint_q() {
    clear(rows_for_q());
    for (Index place = front_->first_own_row; const Index32 row : tree_.own_positions(*front_))
      load(tree_.row_order[place++], local_[row]);
    for (const Index32 child : tree_.children_of(*front_)) {
      const Rows<const T> source = from_child(child);
      for (Index i = 0; const Index32 row : tree_.rows_in_parent(tree_.fronts[child]))
        copy_row(source[i++], local_[row]);
    }
  }

  void scatter_adjoint_q() {
    if (const Repair<T>* const repair = data_.record.repair_of(index_)) {
      const Rows<T> spill = cleared_spill(*repair);
      for (Index next = 0; const auto& [child, rows] : repair->inherited)
        copy_rows(spill_in(from_child(child), child), rows, spill.from(std::exchange(next, next + rows)));
      for (const auto& stored : repair->reflectors) apply(stored, spill);
      copy_rows(spill, repair->rows_for_parent, spill_in(own_exchange(), index_));
    }
    for (Index j = 0; j < front_->pivots; ++j) {
      if (!is_live(j)) std::fill_n(local_[j], columns_, T(0));
      copy_row(local_[j], result_of_pivot(j));
    }
    copy_rows(local_.from(front_->pivots), front_->contribution_rows(), own_exchange());
  }

  void gather_for_q() {
    clear(rows_for_q());
    for (Index j = 0; j < front_->pivots; ++j) {
      if (is_live(j)) load(tree_.column_of(*front_, j), local_[j]);
    }
    copy_rows(own_exchange(), front_->contribution_rows(), local_.from(front_->pivots));
    if (const Repair<T>* const repair = data_.record.repair_of(index_)) {
      const Rows<T> spill = cleared_spill(*repair);
      copy_rows(spill_in(own_exchange(), index_), repair->rows_for_parent, spill);
      for (auto stored = repair->reflectors.rbegin(); stored != repair->reflectors.rend(); ++stored)
        apply(*stored, spill);
      for (Index next = 0; const auto& [child, rows] : repair->inherited)
        copy_rows(spill.from(std::exchange(next, next + rows)), rows, spill_in(to_child(child), child));
    }
  }

  void scatter_q() {
    pick_rows(tree_.own_positions(*front_),
              result().from(front_->first_own_row - tree_.fronts[data_.task.first_front].first_own_row));
    for (const Index32 child : tree_.children_of(*front_))
      pick_rows(tree_.rows_in_parent(tree_.fronts[child]), to_child(child));
  }

  void apply_stored_reflectors() const {
    const Index first = data_.tables.first_reflector[index_], end = data_.tables.first_reflector[index_ + 1];
    for (Index k = first; k < end; ++k) {
      const auto& [H, first_column, tile, offset] =
          data_.tables.reflectors[product() == Product::adjoint_q ? k : first + end - 1 - k];
      kernels<T>().apply(H, tree_.stair_of(*front_).data() + first_column / block_size,
                         data_.factors[tile].data() + offset, local_.from(first_column),
                         local_.from(H.first_row), columns_, product());
    }
  }

  void apply(const typename Repair<T>::Reflectors& stored, Rows<T> spill) const {
    kernels<T>().apply(stored.H, stored.stair.data(), stored.values.data(), local_.from(stored.first_column),
                       spill, columns_, product());
  }

  Product product() const { return data_.task.traversal == Traversal::q ? Product::q : Product::adjoint_q; }
  Index place_in_record(Index pivot) const { return front_->first_pivot - data_.record.first_pivot + pivot; }
  bool is_live(Index pivot) const { return data_.record.pivots[place_in_record(pivot)] == Pivot::live; }
  Real<T> scale(Index column) const { return data_.task.scales ? data_.tables.scales[column] : 1; }
  Real<T> inverse_scale(Index column) const {
    return data_.task.scales ? data_.tables.inverse_scales[column] : 1;
  }
  /// A repair's last block may reach past the last pivot.
  Index rows_for_q() const { return std::max(front_->rows, front_->pivots) + block_size; }

  Rows<T> result() const { return {data_.own + data_.task.result_at, columns_}; }
  T* result_of_pivot(Index j) const { return result()[place_in_record(j)]; }
  T* stack() const { return data_.scratch + data_.task.stack_at; }
  template <class U>
  Rows<U> exchange_of(const PlannedFront& front, U* memory) const {
    return {memory + front.exchange_at * data_.task.rows_for_each * columns_, columns_};
  }
  Rows<T> own_exchange() const {
    return exchange_of(*front_, front_->child_node == none ? stack() : data_.own);
  }
  Rows<const T> from_child(Index32 index) const {
    const PlannedFront& child = tree_.fronts[index];
    return exchange_of<const T>(
        child, child.child_node == none ? stack() : data_.from_children[child.child_node].data());
  }
  Rows<T> to_child(Index32 index) const {
    const PlannedFront& child = tree_.fronts[index];
    return exchange_of(child,
                       child.child_node == none ? stack() : data_.to_children[child.child_node].data());
  }
  template <class U>
  Rows<U> spill_in(Rows<U> exchange, Index32 front) const {
    return exchange.from(tree_.fronts[front].nonpivotal_cols());
  }
  Rows<T> cleared_spill(const Repair<T>& repair) {
    spill_.assign(repair.rows * local_.stride, T(0));
    return {spill_.data(), local_.stride};
  }

  void clear(Index rows) const { std::fill(local_[0], local_[rows], T(0)); }
  void load(Index i, T* row, Real<T> factor = 1) const {
    for (Index k = 0; k < columns_; ++k) row[k] = data_.X(i, k) * factor;
  }
  void copy_row(const T* source, T* target, Real<T> factor = 1) const {
    for (Index k = 0; k < columns_; ++k) target[k] = source[k] * factor;
  }
  void copy_rows(Rows<const T> source, Index count, Rows<T> target) const {
    if (source.stride == target.stride) return void(std::copy(source[0], source[count], target[0]));
    for (Index i = 0; i < count; ++i) copy_row(source[i], target[i]);
  }
  void pick_rows(std::span<const Index32> rows, Rows<T> target) const {
    for (Index i = 0; const Index32 row : rows) copy_row(local_[row], target[i++]);
  }

  const Data data_;
  const Structure& tree_;
  Index columns_;
  Rows<T> local_;
  Index32 index_ = 0;
  const PlannedFront* front_ = nullptr;
  FrontTriangle<T> triangle_;
  std::vector<T> spill_;
};

}  // namespace

template <class T>
void TraversalBodies<T>::traverse(const TraversalTask& task, const Structure& tree,
                                  const FactorTables<T>& tables, ReadRecord<T> record, List<In<T>> factors,
                                  In<T> X, List<In<T>> from_children, List<InOut<T>> to_children,
                                  InOut<T> own, List<InOut<T>> blocks, Scratch<T> scratch) {
  using Stage = TraversalTask::Stage;
  NodeTraversal<T> node(
      {task, tree, tables, *record, factors, X, from_children, to_children, own.data(), scratch.data()});
  for (Index32 k = 0; k < task.end_front - task.first_front; ++k) {
    node.move_to(goes_up(task.traversal) ? task.first_front + k : task.end_front - 1 - k);
    task.stage == Stage::scatter ? node.copy_from(blocks) : node.gather();
    if (task.stage == Stage::whole) node.transform();
    task.stage == Stage::gather ? node.copy_to(blocks) : node.scatter();
  }
}

template <class T>
void TraversalBodies<T>::select(const ResultRanges& ranges, const Structure& tree,
                                const FactorTables<T>& tables, In<T> X, Out<T> input) {
  const std::span<const Index32> order =
      ranges.traversal == Traversal::adjoint_q ? tree.row_order : tree.column_order;
  const bool scales = ranges.scales && ranges.traversal == Traversal::adjoint_solve;
  T* value = input.data();
  for (const Index32 i : order.subspan(ranges.starts[0], ranges.starts[1] - ranges.starts[0])) {
    for (Index k = 0; k < X.cols(); ++k) *value++ = scales ? X(i, k) * tables.scales[i] : X(i, k);
  }
}

template <class T>
void TraversalBodies<T>::collect(const ResultRanges& ranges, const Structure& tree,
                                 const FactorTables<T>& tables, List<In<T>> nodes, InOut<T> X) {
  const std::span<const Index32> order =
      ranges.traversal == Traversal::q ? tree.row_order : tree.column_order;
  for (Index s = 0; s < nodes.size(); ++s) {
    const std::span<const Index32> rows =
        order.subspan(ranges.starts[s], ranges.starts[s + 1] - ranges.starts[s]);
    if (ranges.is_batch[s] && ranges.only_norms) {
      for (const Index32 i : rows) X(i, 0) = i == rows[0] ? nodes[s][0] : T(0);
      continue;
    }
    const bool scales = ranges.is_batch[s] && ranges.scales && ranges.traversal == Traversal::solve;
    const T* value = nodes[s].data() + (nodes[s].size() - std::ssize(rows) * X.cols());
    for (const Index32 i : rows) {
      for (Index k = 0; k < X.cols(); ++k, ++value) X(i, k) = scales ? *value * tables.scales[i] : *value;
    }
  }
}

template <class T>
void TraversalBodies<T>::substitute(BlockOfR block, const Structure& tree, ReadRecord<T> record,
                                    List<In<T>> r, List<In<T>> source, InOut<T> target) {
  FrontTriangle<T> R;
  R.select(tree.fronts[block.front], block.front, *record, r, block.first, block.end, block.right);
  const Rows<T> Y = rows_of(target).from(block.target_row);
  const Index left = block.left - block.first;
  if (source.size() == 0) {
    block.adjoint ? R.adjoint_substitute(Y, block.columns) : R.substitute(0, R.rows(), Y, block.columns);
  } else if (block.adjoint) {
    R.subtract_adjoint(0, R.rows(), left, rows_of(source[0]), Y);
  } else {
    R.subtract(0, R.rows(), left, R.cols(), rows_of(source[0]), Y, block.columns);
  }
}

#define TESSERA_INSTANTIATE(T) template struct TraversalBodies<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
