#include "sparse_qr/rank/weak_directions.hpp"

#include <algorithm>

#include <tessera/generate.hpp>

#include "sparse_qr/rank/gram_schmidt.hpp"

namespace tessera::qr {
namespace {

constexpr Index first_block = 8, columns_at_once = 48;
/// After one step from a random start, an estimate this far from 1 is on the right side of it. Others need
/// more.
constexpr double clear_factor = 30;
constexpr int steps_to_settle = 3;

template <class T>
class SubspaceIteration {
  using R = Real<T>;

  /// Between the entries of a solve and those of the left and right vectors.
  struct Factors {
    R left;
    R right;
  };

  /// The vectors of a component after its `count`, which are being iterated on.
  struct Block {
    Component<T>* component;
    Index live;
    Index width = 0;
    int steps = 0;

    MatrixView<T> all(std::vector<T>& vectors) const {
      return component->first(vectors, component->count + width);
    }
  };

 public:
  SubspaceIteration(Factorization<T>& qr, std::span<const R> units, std::span<const R> factors)
      : qr_(qr), factors_(qr.cols()) {
    for (Index j = 0; j < qr.cols(); ++j)
      factors_[j] = qr.is_dead(j) ? Factors{0, factors[j] / units[j]} : Factors{units[j], factors[j]};
  }

  void run(std::span<Component<T>> components) {
    for (Component<T>& component : components) {
      const auto live = std::ranges::count_if(component.columns, [&](Index32 j) { return !qr_.is_dead(j); });
      start(blocks_.emplace_back(Block{&component, live}));
    }
    while (drop_finished()) {
      // V ← Y W
      multiply(Operation::none);
      for (Block& block : blocks_) {
        if (is_in_range(block, block.component->left))
          orthonormalise(block.all(block.component->left), block.component->count);
      }
      // W ← Yᴴ V
      multiply(Operation::adjoint);
      for (Block& block : blocks_) {
        if (block.width > 0 && is_in_range(block, block.component->right))
          advance(block, orthonormalise(block.all(block.component->right), block.component->count));
      }
    }
  }

 private:
  bool drop_finished() {
    std::erase_if(blocks_, [](const Block& block) { return block.width == 0; });
    return !blocks_.empty();
  }

  void start(Block& block) {
    Component<T>& component = *block.component;
    const Index rows = std::ssize(component.columns);
    const Index guess = std::max(component.expected - component.count, component.count / 2);
    const Index wanted =
        guess == 0 ? first_block : std::min(round_up(guess, 3 * first_block), 4 * columns_at_once);
    block.width = std::min(wanted, block.live - component.count);
    block.steps = 0;
    const Index entries = rows * (component.count + block.width);
    held_ += 2.0 * sizeof(T) * static_cast<double>(entries - std::ssize(component.left));
    // Pivoting copies them, and a vector that grows is there twice.
    qr_.caller().require_memory("finding the dependent columns", 2 * held_);
    for (std::vector<T>* const vectors : {&component.left, &component.right}) {
      vectors->reserve(entries);
      vectors->resize(entries);
    }
    const Index fresh = rows * block.width;
    if (component.count > 0 || std::ssize(random_.values()) < fresh)
      random_ = random_dense<T>(fresh, 1, ++draws_);
    std::copy_n(random_.values().begin(), fresh, component.right.data() + rows * component.count);
    if (component.count > 0) orthonormalise(block.all(component.right), component.count);
  }

  bool is_in_range(Block& block, std::vector<T>& vectors) const {
    Component<T>& component = *block.component;
    const MatrixView<T> all = block.all(vectors);
    for (Index k = component.count; k < all.cols(); ++k) {
      if (norm<T>(all.column(k)) < resolvable_excess<T>) continue;
      component.excess = INFINITY;
      component.count = block.width = 0;
      return false;
    }
    return true;
  }

  void advance(Block& block, std::span<const double> estimates) {
    Component<T>& component = *block.component;
    component.excess = std::max(component.excess, std::ranges::max(estimates));
    const bool is_settled = ++block.steps >= steps_to_settle;
    const auto rest =
        std::ranges::find_if(estimates, [&](double each) { return each <= (is_settled ? 1 : clear_factor); });
    component.count += rest - estimates.begin();
    if (rest == estimates.end()) return start(block);
    // Those that may yet pass 1 go on, with a few more to speed them.
    const Index open =
        std::count_if(rest, estimates.end(), [](double each) { return each * clear_factor > 1; });
    block.width = is_settled || open == 0
                      ? 0
                      : std::min<Index>(estimates.end() - rest, round_up(open + 1, first_block));
  }

  void multiply(Operation operation) {
    const bool forward = operation == Operation::none;
    const Index width = std::ranges::max(blocks_, {}, &Block::width).width;
    for (Index first = 0; first < width; first += columns_at_once) {
      DenseMatrix<T> X(qr_.cols(), std::min(columns_at_once, width - first));
      // The left vectors or the right ones, beside their entries of X.
      const auto for_each_entry = [&](bool left, auto visit) {
        for (const Block& block : blocks_) {
          Component<T>& component = *block.component;
          const MatrixView<T> vectors = block.all(left ? component.left : component.right);
          for (Index k = first; k < std::min(block.width, first + X.cols()); ++k) {
            T *const x = &X(0, k - first), *entry = &vectors(0, component.count + k);
            for (const Index32 j : component.columns)
              visit(x[j], *entry++, left ? factors_[j].left : factors_[j].right);
          }
        }
      };
      for_each_entry(!forward, [](T& x, T entry, R factor) { x = factor * entry; });
      forward ? qr_.solve(X, Units::scaled) : qr_.adjoint_solve(X, Units::scaled);
      for_each_entry(forward, [](T x, T& entry, R factor) { entry = factor * x; });
    }
  }

  Factorization<T>& qr_;
  std::vector<Factors> factors_;
  std::vector<Block> blocks_;
  /// Components are independent, so they can start from the same numbers.
  DenseMatrix<T> random_;
  std::uint64_t draws_ = 0;
  double held_ = 0;
};

}  // namespace

template <class T>
void find_weak_directions(Factorization<T>& qr, std::span<const Real<T>> units,
                          std::span<const Real<T>> factors, std::span<Component<T>> components) {
  SubspaceIteration<T>(qr, units, factors).run(components);
}

#define TESSERA_INSTANTIATE(T)                                                                              \
  template void find_weak_directions(Factorization<T>&, std::span<const Real<T>>, std::span<const Real<T>>, \
                                     std::span<Component<T>>);
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::qr
