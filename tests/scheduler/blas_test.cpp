// `tessera check` sweeps the options of every operation. These are the cases that it cannot draw.

#include <sys/mman.h>

#include <future>
#include <set>

#include <tessera/catalogue.hpp>
#include <tessera/tessera.hpp>

#include "support/runtime.hpp"
#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::DoubleEq;
using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::IsNan;
using testing::Pointwise;
using Matrix = DenseMatrix<double>;
using Values = std::vector<double>;
constexpr Operation plain = Operation::none;

class DenseBlas : public RuntimeTest {
 protected:
  Blas<double> blas{runtime};
};

TEST_F(DenseBlas, ZeroBetaDoesNotLetAnOldNanThrough) {
  const Matrix A(2, 2, {1, 0, 2, 3});
  const Values x = {1, 1};
  for (const Blas<double>& each : {blas, Blas<double>(runtime, {1})}) {
    Values y(2, NAN), transposed(2, NAN), as_matrix(2, NAN);
    each.gemv(plain, 1, A, x, 0, y);
    each.gemv(Operation::transpose, 1, A, x, 0, transposed);
    each.gemm(plain, plain, 1, A, x, 0, as_matrix);
    EXPECT_THAT(y, ElementsAre(3, 3));
    EXPECT_THAT(transposed, ElementsAre(1, 5));
    EXPECT_THAT(as_matrix, ElementsAre(3, 3));
  }
}

TEST_F(DenseBlas, ScalByZeroKeepsANanAndNormKeepsOneToo) {
  Values x = {1, NAN, INFINITY};
  EXPECT_THAT(Blas<double>(runtime, {1}).nrm2(x), IsNan());
  blas.scal(0, x);
  EXPECT_THAT(x, ElementsAre(0, IsNan(), IsNan()));
}

TEST_F(DenseBlas, LargeCallsAreRightAsTheyAreCutByDefault) {
  const auto expect_right = [&](const char* name, const catalogue::Constraints& given) {
    const catalogue::Routine& routine = catalogue::find_routine(name);
    for (const catalogue::Arguments& call : calls(routine, given)) {
      const catalogue::Outcome outcome = explain(runtime, routine, call, {});
      EXPECT_EQ(outcome.failure + outcome.not_applicable, "") << command_line(routine, call);
      if (runtime.machine().threads > 1) {
        EXPECT_GT(outcome.tasks.size(), 1) << command_line(routine, call);
      }
    }
  };
  expect_right("gemm", {{"m", {"301"}}, {"n", {"203"}}});
  expect_right("trsm", {{"m", {"301"}}, {"n", {"170", "270"}}, {"side", {"left", "right"}}});
  expect_right("syr2k", {{"n", {"301"}}, {"k", {"50"}}, {"order-b", {"row"}}});
  expect_right("symv", {{"n", {"701"}}, {"inc-y", {"-2"}}});
  expect_right("rot", {{"n", {"200003"}}, {"inc-x", {"-1"}}});
}

TEST_F(DenseBlas, ViewsThatBlasCannotDescribeAreCopiedWithoutTouchingAnythingElse) {
  // Every second row and column, backwards; and one value repeated.
  Values memory(16, -1);
  const StridedView<double> C(&memory[10], 2, 2, -2, -8);
  const double two = 2;
  blas.syrk(Triangle::lower, plain, 1, StridedView<const double>(&two, 2, 3, 0, 0), 0, C);
  EXPECT_EQ(std::tuple(C(0, 0), C(1, 0), C(1, 1)), std::tuple(12, 12, 12));
  EXPECT_EQ(std::ranges::count(memory, -1), 13);
  EXPECT_EQ(blas.dot(StridedView<const double>::vector(&two, 3, 0), Values{1, 2, 3}), 12);
}

TEST_F(DenseBlas, OffsetsAndStridesMayPassThirtyTwoBits) {
  constexpr std::size_t bytes = std::size_t{20} << 30;
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "there is not that much address space";
  for (const Index stride : {Index{1} << 30, (Index{1} << 31) + 2}) {
    const MatrixView<float> A(static_cast<float*>(memory), 2, 3, stride);
    for (Index k = 0; k < 6; ++k) A(k % 2, k / 2) = static_cast<float>(k);
    std::vector<float> y(2);
    Blas<float>(runtime).scal(2, StridedView<float>(A).row_range(1, 1));
    Blas<float>(runtime).gemv(plain, 1, A, std::vector<float>(3, 1), 0, y);
    EXPECT_THAT(y, ElementsAre(6, 18)) << stride;
  }
  munmap(memory, bytes);
}

TEST_F(DenseBlas, PlainInputsMayOverlapTheOutputAndRowsOfOneMatrixMayBeRotated) {
  Matrix A(2, 2, {1, 3, 2, 4});
  Blas<double>(runtime, {1}).gemm(plain, plain, 1, A, A, 0, A);
  EXPECT_THAT(copy_of<double>(A.values()), ElementsAre(7, 15, 10, 22));
  const StridedView<double> view = A;
  blas.rot(view.row_range(0, 1), view.row_range(1, 1), 0, 1);
  EXPECT_THAT(copy_of<double>(A.values()), ElementsAre(15, -7, 22, -10));
}

TEST_F(DenseBlas, BadArgumentsAreRefusedAndNamed) {
  Matrix A(2, 3), C(2, 2);
  Values x(3);
  TiledMatrix<double> M(runtime, 4, 4, 2, 2);
  const TiledView all(M);
  EXPECT_EQ(refusal([&] { blas.gemm(plain, plain, 1, A, A, 0, C); }),
            "gemm: op(B) is 2 x 3, and has to be 3 x 3");
  EXPECT_EQ(refusal([&] { blas.gemv(plain, 1, A, x, 0, x); }), "gemv: y is 3 x 1, and has to be 2 x 1");
  EXPECT_THAT(refusal([&] { blas.trsm(Side::right, Triangle::lower, plain, Diagonal::unit, 1, C, A); }),
              HasSubstr("A is 2 x 2"));
  EXPECT_THAT(refusal([&] { blas.scal(2, StridedView<double>::vector(x.data(), 3, 0)); }),
              HasSubstr("overlap"));
  EXPECT_THAT(refusal([&] { blas.rot(x, x, 0, 1); }), HasSubstr("shares entries"));
  EXPECT_THAT(refusal([&] { blas.submit_gemm(plain, plain, 1, M, M, 0, M); }), HasSubstr("shares entries"));
  EXPECT_THAT(refusal([&] { blas.submit_scal(all.entry(1), all.column(0)); }), HasSubstr("shares entries"));
  EXPECT_THAT(
      refusal([&] { blas.submit_symv(Triangle::lower, 1, all.every(-1), all.column(0), 0, all.column(1)); }),
      HasSubstr("only a vector may"));
  EXPECT_THAT(refusal([&] { Blas<double>(runtime, {0}); }), HasSubstr("tile size must be at least 1"));
  DenseMatrix<Complex> Z(2, 2), W(2, 2);
  EXPECT_THAT(refusal([&] { Blas<Complex>(runtime).syrk(Triangle::lower, Operation::adjoint, 1, Z, 0, W); }),
              HasSubstr("adjoint"));

  runtime.submit(Codelet("nested", [&] { blas.scal(2, x); }));
  EXPECT_THAT(refusal<Error>([&] { runtime.wait(); }), HasSubstr("a task cannot wait"));
}

TEST_F(DenseBlas, CallsAndUsersTasksChainWithNoBarrier) {
  // The first tile of x is held back. Everything can still be submitted, and what does not need it finishes.
  std::promise<void> gate;
  const Codelet held("held", [opened = gate.get_future().share()](Out<double> tile) {
    opened.wait();
    std::fill_n(tile.data(), tile.size(), 1);
  });
  const Codelet root("root", [](InOut<double> value) { value[0] = std::sqrt(value[0]); });
  Values ones(8, 1), identity(64);
  for (Index i = 0; i < 8; ++i) identity[9 * i] = 1;
  Vector<double> x(runtime, ones, 4), y(runtime, 8, 4), z(runtime, 8, 3), norm(runtime, 1);
  const TiledMatrix<double> A(runtime, {identity.data(), 8, 8}, 5, 2);

  runtime.submit(held, x.tile(0));
  blas.submit_axpy(3, x, y);
  if (runtime.machine().threads > 1 && runtime.machine().memory_nodes == 1) {
    // Under work stealing, a task that is queued behind the held one is taken by another worker.
    runtime.wait(y.tile(1));
    EXPECT_EQ(y.values()[7], 3);
  }
  blas.submit_dot(y, y, norm);
  runtime.submit(root, norm);
  blas.submit_gemv(plain, norm, A, y, 0, z);
  gate.set_value();
  runtime.wait(z);
  EXPECT_THAT(copy_of<double>(z.values()), Each(DoubleEq(3 * std::sqrt(72))));
}

TEST_F(DenseBlas, BlocksOfOneTiledMatrixServeAsInputsAndOutput) {
  // A left-looking Cholesky factorization, column by column, of L Lᵀ with ones in L.
  constexpr Index n = 9;
  TiledMatrix<double> storage(runtime, n, n, 4, 4);
  for (Index j = 0; j < n; ++j) std::fill_n(&storage.view()(j, j), n - j, j + 1.0);
  const TiledView A(storage);
  for (Index j = 0; j < n; ++j)
    blas.submit_gemv(plain, -1, A.block(j, 0, n - j, j), A.block(j, 0, 1, j), 1, A.block(j, j, n - j, 1));
  runtime.wait(storage);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) EXPECT_EQ(storage.view()(i, j), i >= j ? 1 : 0) << i << ", " << j;
  }
}

struct Modified {
  Modified(double first, double second, double x, double y)
      : d1(first), d2(second), x1(x), h(Blas<double>::rotmg(d1, d2, x1, y)) {}
  double d1, d2, x1;
  std::array<double, 5> h;
};

TEST(Rotations, RotmgRescalesOnce) {
  const Modified made(5 * 0x1p26, 5 * 0x1p26, 2, 1);
  EXPECT_THAT(made.h, ElementsAre(-1, 4096, -2048, 2048, 4096));
  EXPECT_EQ(std::tuple(made.d1, made.d2, made.x1), std::tuple(16, 16, 10240));
}

TEST(Rotations, RotmgKeepsItsCompactFlag) {
  const Modified made(1, 1, 2, 1);
  EXPECT_THAT(made.h, ElementsAre(0, 1, -0.5, 0.5, 1));
  EXPECT_EQ(std::tuple(made.d1, made.d2, made.x1), std::tuple(0.8, 0.8, 2.5));
}

TEST(Rotations, RotmgReturnsForWeightsThatAreNotFinite) {
  EXPECT_EQ(Modified(INFINITY, 1, 2, 1).d1, INFINITY);
  EXPECT_EQ(Modified(1, INFINITY, 2, 1).d1, INFINITY);
  EXPECT_THAT(Modified(NAN, 1, 2, 1).d2, IsNan());
}

TEST(Rotations, RotmgGivesZerosWhereNoRotationExists) {
  for (const Modified& made : {Modified(-1, 1, 2, 1), Modified(1, -1, 1, 2), Modified(1, -1, 1, 1)}) {
    EXPECT_THAT(made.h, ElementsAre(-1, 0, 0, 0, 0));
    EXPECT_EQ(std::tuple(made.d1, made.d2, made.x1), std::tuple(0, 0, 0));
  }
}

TEST(Rotations, RotmgHasItsDefiningPropertyForEveryFlagAndScale) {
  std::set<double> flags;
  const Values weights = {1e-290, 1e-40,        0x1p-48, 0x1p-24, 1.1 * 0x1p-24, 0.3,
                          1,      0.9 * 0x1p24, 0x1p24,  0x1p49,  1e15};
  for (const double d1 : weights) {
    for (const double d2 : weights) {
      for (const auto& [x, y] : {std::pair(2.0, -1.0), {1e-9, 3}, {-5, 1e-7}, {0, 1}, {1, 0}}) {
        // A negative weight removes a row, which is possible while it is the smaller part.
        for (const double sign : {1.0, d1 * x * x > 2 * d2 * y * y ? -1.0 : 1.0}) {
          SCOPED_TRACE(testing::Message() << d1 << " " << sign * d2 << " " << x << " " << y);
          const Modified made(d1, sign * d2, x, y);
          const auto [flag, h11, h21, h12, h22] = made.h;
          flags.insert(flag);
          EXPECT_NEAR(h11 * x + h12 * y, made.x1, 1e-15 * std::abs(made.x1));
          EXPECT_NEAR(h21 * x + h22 * y, 0, 1e-15 * std::abs(h22 * y));
          EXPECT_NEAR(h11 * made.d1 * h11 + h21 * made.d2 * h21, d1, 1e-14 * d1);
          EXPECT_NEAR(h12 * made.d1 * h12 + h22 * made.d2 * h22, sign * d2, 1e-14 * d2);
          EXPECT_NEAR(h11 * made.d1 * h12 + h21 * made.d2 * h22, 0, 1e-14 * std::sqrt(d1) * std::sqrt(d2));
          for (const double d : {made.d1, made.d2})
            EXPECT_TRUE(flag == -2 || std::abs(std::log2(std::abs(d))) <= 24);
        }
      }
    }
  }
  EXPECT_THAT(flags, ElementsAre(-2, -1, 0, 1));
}

TEST(Rotations, RotgFollowsBlasInSignsAndInZ) {
  const auto made = [](double a, double b) {
    double c = NAN, s = NAN;
    Blas<double>::rotg(a, b, c, s);
    return Values{c, s, a, b};
  };
  EXPECT_THAT(made(-4, 3), Pointwise(DoubleNear(1e-15), {0.8, -0.6, -5.0, -0.6}));
  EXPECT_THAT(made(3, -4), Pointwise(DoubleNear(1e-15), {-0.6, 0.8, -5.0, -1 / 0.6}));
  EXPECT_THAT(made(0, -2), ElementsAre(0, 1, -2, 1));
  EXPECT_THAT(made(0, 0), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(made(4e307, 3e307), ElementsAre(DoubleEq(0.8), DoubleEq(0.6), DoubleEq(5e307), DoubleEq(0.6)));
}

}  // namespace
}  // namespace tessera::test
