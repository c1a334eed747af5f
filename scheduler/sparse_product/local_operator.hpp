#pragma once

#include <tessera/product_options.hpp>

#include "sparse_product/product_graph.hpp"
#include "sparse_product/view_product.hpp"

namespace tessera::sparse {

/// What SparseOperator is made of. Arguments have been checked, and X and Y are apart.
template <class T>
class Operator {
 public:
  virtual ~Operator() = default;

  virtual const ProductSummary& summary() const = 0;
  virtual const Partition& partition() const = 0;
  virtual Partition col_partition() const = 0;

  virtual void run(Operation operation, T alpha, StridedView<const T> X, T beta, StridedView<T> Y) const = 0;
  virtual void submit(Operation operation, T alpha, Operand X, T beta, Operand Y) const = 0;
  virtual std::vector<Real<T>> absolute_row_sums() const = 0;
  /// If it throws, the old values stay.
  virtual void update(SparseView<T> A) = 0;
};

/// A matrix that one process has all of.
template <class T>
class LocalOperator final : public Operator<T> {
 public:
  /// With `bands`, those replace the planner's.
  LocalOperator(Runtime& runtime, SparseView<T> A, const ProductOptions& options,
                std::optional<Partition> bands = {});

  const ProductSummary& summary() const override { return summary_; }
  const Partition& partition() const override { return matrix_->partition(); }
  Partition col_partition() const override {
    return cols_ == partition().size() ? partition() : Partition(cols_);
  }

  void run(Operation operation, T alpha, StridedView<const T> X, T beta, StridedView<T> Y) const override {
    on_views_.run(runtime_, *matrix_, operation, alpha, X, beta, Y);
  }
  void submit(Operation operation, T alpha, Operand X, T beta, Operand Y) const override {
    submit_product(runtime_, *matrix_, operation, alpha, X, beta, Y);
  }
  std::vector<Real<T>> absolute_row_sums() const override;
  void update(SparseView<T> A) override;

  /// Gives the memory up without waiting for the tasks that read it.
  void release() { matrix_->release(); }
  void set_priority(int priority) { matrix_->priority = priority; }

 private:
  void place(bool on_gpus, std::optional<Device> device);

  Runtime& runtime_;
  Index cols_;
  Symmetry declared_;
  std::unique_ptr<BandedMatrix<T>> matrix_;
  ProductSummary summary_;
  mutable ViewProducts<T> on_views_;
};

}  // namespace tessera::sparse
