// Every product kernel, for every instruction set that this processor has and as CUDA, against the naive
// loop.

#include <cstring>
#include <deque>

#include "sparse/cpu/conversion.hpp"
#include "sparse/cuda/bodies.hpp"
#include "support/places.hpp"
#include "support/sparse_reference.hpp"

namespace tessera::sparse {
namespace {

using test::Dice;
using test::Mirror;
using test::RandomProduct;

/// Calls check(dice, matrix, its conversion) for random matrices in every format.
template <class T, class Check>
void for_each_case(int trials, Check check) {
  unsigned seed = 0;
  for (const bool one_triangle : {false, true}) {
    for (const SparseFormat& format : sparse_formats(is_complex<T>, one_triangle)) {
      // There are few kernels other than oblong blocks, and they have more paths.
      for (int trial = 0; trial < (format.block_rows == format.block_cols ? 3 * trials : trials); ++trial) {
        SCOPED_TRACE(testing::Message() << name_of(format) << ", seed " << ++seed);
        Dice<T> dice(seed);
        const Mirror mirror =
            one_triangle ? dice.one_of({Mirror::symmetric, Mirror::hermitian}) : Mirror::none;
        const SparseMatrix<T> A = dice.matrix(mirror);
        Conversion<T> conversion(A, {0, A.rows()}, format, mirror == Mirror::hermitian);
        conversion.measure();
        check(dice, A, conversion);
        if (testing::Test::HasFailure()) return;
      }
    }
  }
}

template <class T>
class ProductKernels : public testing::Test {};
TYPED_TEST_SUITE(ProductKernels, test::ScalarTypes, );

TYPED_TEST(ProductKernels, MatchTheNaiveLoop) {
  using T = TypeParam;
  for_each_case<T>(test::trials_over(25), [](Dice<T>& dice, const SparseMatrix<T>& A,
                                             const Conversion<T>& conversion) {
    const Band& band = conversion.band();
    std::vector<std::byte> storage(band.bytes, std::byte{0xff});
    conversion.fill(storage.data());
    const Index many = A.cols() > 10'000 ? batch<T> / 2 : dice.template one_of<Index>({2, 5, 8, 8, 11, 16});
    for (const Operation operation :
         {Operation::none, dice.one_of({Operation::transpose, Operation::adjoint})}) {
      for (const Index vectors : {Index{1}, many}) {
        const RandomProduct<T> original(dice, A, operation, vectors);
        for (const Kernels<T>& set : supported_kernels<T>()) {
          RandomProduct<T> p = original;
          std::vector<T> scratch(packing_space<T>(band, operation, vectors,
                                                  needs_packing<T>(vectors, p.X.row_step, p.X.col_step),
                                                  needs_packing<T>(vectors, p.Y.row_step, p.Y.col_step)),
                                 T(NAN));
          multiply_band<T>({band, operation, p.alpha, p.beta}, storage.data(), p.X.view(), p.Y.view(),
                           scratch, set);
          ASSERT_TRUE(p.is_done()) << set.instruction_set << ", operation " << static_cast<int>(operation)
                                   << ", " << vectors << " vectors";
        }
      }
    }
  });
}

/// Tiles in a place's memory, each in an allocation of its own.
template <class T, class Place>
class Tiles {
 public:
  /// Cuts the rows of X into `count` tiles.
  Tiles(StridedView<T> X, Index count, Placement placement) : X_(X), placement_(placement) {
    for (Index k = 0; k < count; ++k) {
      const StridedView<T> part =
          X.row_range(X.rows() * k / count, X.rows() * (k + 1) / count - X.rows() * k / count);
      const Index rows = placement.transposed ? part.cols() : part.rows();
      memory_.emplace_back(Place::allocate((part.rows() * part.cols() + 1) * sizeof(T)), Place::free);
      pointers_.push_back(&buffers_.emplace_back(detail::Buffer{
          memory_.back().get(), rows, placement.transposed ? part.rows() : part.cols(), rows, sizeof(T)}));
      copy(part, operand_in(at<InOut<T>>(k), placement));
    }
  }

  template <class Access>
  Access at(Index k) const {
    return List<Access>(pointers_)[k];
  }
  List<In<T>> list() const { return List<In<T>>(pointers_); }
  void copy_back() const { copy(operand_in(at<InOut<T>>(0), placement_), X_); }

 private:
  static void copy(StridedView<T> source, StridedView<T> target) {
    for (Index k = 0; k < source.rows() * source.cols(); ++k)
      target(k % source.rows(), k / source.rows()) = source(k % source.rows(), k / source.rows());
  }

  StridedView<T> X_;
  Placement placement_;
  std::vector<std::unique_ptr<void, void (*)(void*)>> memory_;
  std::deque<detail::Buffer> buffers_;
  std::vector<const detail::Buffer*> pointers_;
};

template <class T, class Place>
void check_cuda_products() {
  for_each_case<T>(1, [](Dice<T>& dice, const SparseMatrix<T>& A, const Conversion<T>& conversion) {
    if (A.cols() > 10'000) return;  // Host threads would take seconds.
    std::vector<std::byte> bytes(conversion.band().bytes);
    conversion.fill(bytes.data());
    const Tiles<std::byte, Place> storage(bytes, 1, {});
    RandomProduct<T> p(dice, A, dice.operation(), dice.one_of({1, 1, 2, 3, 9}));
    const Placement x_place{0, dice.below(2) == 0};
    const Placement y_place{0, dice.below(2) == 0};
    const Tiles<T, Place> x(p.X.view(), 1 + dice.below(3), x_place);
    const Tiles<T, Place> y(p.Y.view(), 1, y_place);
    const Tiles<T, Place> scratch(p.X.view(), 1, {});
    CudaContext gpu;
    CudaBodies<T, typename Place::Launcher>::multiply(
        gpu, {conversion.band(), p.operation, p.alpha, p.beta}, List<In<T>>({}),
        storage.template at<In<std::byte>>(0), x_place, x.list(), y_place, y.template at<InOut<T>>(0),
        {std::span(scratch.template at<Out<T>>(0).data(), p.X.rows * p.X.cols)});
    Place::finish();
    y.copy_back();
    EXPECT_TRUE(p.is_done());
  });
}

template <class T, class Place>
void check_cuda_gather() {
  for (unsigned seed = 0; seed < 10; ++seed) {
    Dice<T> dice(seed);
    const Placement place{10, dice.below(2) == 0};
    const T beta = dice.one_of({T(0), T(1), T(-2)});
    // Three parts of 20 rows, the last two of which overlap each other and the rows 10 to 40 of y.
    std::vector<Range> windows = {{0, 0}, {50, 70}, {3, 23}, {21, 41}};
    test::Vectors<T> parts = dice.vectors(60, 2);
    test::Vectors<T> Y = dice.vectors(30, 2);
    test::Vectors<T> expected = Y;
    for (Index k = 0; k < 60; ++k) expected.view()(k / 2, k % 2) *= beta;
    for (Index k = 0; k < 120; ++k) {
      const Index row = windows[1 + k / 40].begin + k / 2 % 20 - place.first_row;
      if (row >= 0 && row < 30) expected.view()(row, k % 2) += parts.view()(k / 2, k % 2);
    }
    const Tiles<T, Place> y(Y.view(), 1, place);
    const Tiles<T, Place> part_tiles(parts.view(), 3, place);
    const Tiles<Range, Place> window_tile(windows, 1, {});
    CudaContext gpu;
    CudaBodies<T, typename Place::Launcher>::gather(gpu, beta, List<In<T>>({}),
                                                    window_tile.template at<In<Range>>(0), 1,
                                                    part_tiles.list(), place, y.template at<InOut<T>>(0));
    Place::finish();
    y.copy_back();
    EXPECT_TRUE(test::same_numbers(Y.memory, expected.memory)) << "seed " << seed;
  }
}

template <class Place>
class CudaProducts : public testing::Test {};
TYPED_TEST_SUITE(CudaProducts, test::Places, );

TYPED_TEST(CudaProducts, MatchTheNaiveLoop) {
  if (!TypeParam::present()) GTEST_SKIP() << "there is no GPU";
#define TESSERA_CHECK(T)               \
  check_cuda_products<T, TypeParam>(); \
  check_cuda_gather<T, TypeParam>();
  TESSERA_FOR_EACH_SCALAR(TESSERA_CHECK)
}

}  // namespace
}  // namespace tessera::sparse
