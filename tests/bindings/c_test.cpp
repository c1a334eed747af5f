// The Python tests reach QR, products and correlation through this API, so these are about the rest of it.

#include <tessera/tessera.h>

#include "support/support.hpp"

namespace tessera::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;
using Numbers = std::vector<double>;

#define ASSERT_OK(call) ASSERT_EQ(call, TESSERA_OK) << tessera_error()

void expect_refusal(tessera_status status, const char* cause, tessera_status kind = TESSERA_BAD_INPUT) {
  EXPECT_EQ(status, kind) << cause;
  EXPECT_THAT(tessera_error(), HasSubstr(cause));
}

tessera_dense columns(const Numbers& values, int64_t cols = 1) {
  return tessera_columns(TESSERA_DOUBLE, std::ssize(values) / cols, cols, values.data());
}

auto near(const Numbers& expected) {
  return Pointwise(DoubleNear(1e-13), expected);
}

/// [1 0; 2 3; 0 4]
class CApi : public testing::Test {
 protected:
  CApi() {
    tessera_values_create(&options);
    tessera_set_text(options, "profile", "");
    tessera_runtime_create(options, &runtime);
    tessera_free(options);
    tessera_values_create(&options);
  }
  ~CApi() override {
    tessera_free(runtime);
    tessera_free(options);
  }
  tessera_status solve(const tessera_sparse& matrix) {
    const tessera_dense B = columns(b);
    tessera_dense X = columns(x);
    return tessera_least_squares(runtime, &matrix, &B, options, &X, nullptr);
  }

  tessera_runtime* runtime = nullptr;
  tessera_values* options = nullptr;
  std::vector<int32_t> rows = {0, 1, 1, 2}, starts = {0, 2, 4};
  Numbers values = {1, 2, 3, 4}, b = {1, 8, 8}, x = {0, 0};
  tessera_sparse A = {TESSERA_DOUBLE, TESSERA_CSC,   4,      0, 3, 2, 4, rows.data(),
                      starts.data(),  values.data(), nullptr};
};

TEST_F(CApi, AModelsFailureIsTheFits) {
  tessera_model model{};
  model.residual_count = 1;
  model.residuals = [](const double* at, double* residuals, void* /*user*/) {
    residuals[0] = at[0] * at[0] - 4;
    return at[0] > 0 ? TESSERA_OK : TESSERA_NO_MEMORY;
  };
  Numbers place = {1};
  tessera_dense both = columns(place);
  const auto fit = [&] {
    return tessera_nonlinear_least_squares(runtime, &model, &both, nullptr, &both, nullptr, nullptr, nullptr);
  };
  ASSERT_OK(fit());
  EXPECT_NEAR(place[0], 2, 1e-8);
  place[0] = -1;
  expect_refusal(fit(), "'residuals' has failed", TESSERA_NO_MEMORY);
  model.residuals = nullptr;
  expect_refusal(fit(), "no function");
}

TEST_F(CApi, EveryStorageGivesTheSameSolution) {
  struct Storage {
    tessera_compression compression;
    std::vector<int> rows, cols;
    Numbers values;
  };
  const auto check = [&]<class I>(const Storage& storage, I base) {
    std::vector<I> is(storage.rows.begin(), storage.rows.end()), js(storage.cols.begin(), storage.cols.end());
    for (I& i : is) i += base;
    for (I& j : js) j += base;
    x = {0, 0};
    ASSERT_OK(solve({TESSERA_DOUBLE, storage.compression, sizeof(I), static_cast<int>(base), 3, 2,
                     std::ssize(storage.values), is.data(), js.data(), storage.values.data(), nullptr}));
    EXPECT_THAT(x, near({1, 2}));
  };
  for (const Storage& storage : {Storage{TESSERA_CSC, {0, 1, 1, 2}, {0, 2, 4}, {1, 2, 3, 4}},
                                 {TESSERA_CSC, {1, 0, 2, 1}, {0, 2, 4}, {2, 1, 4, 3}},
                                 {TESSERA_CSC, {0, 1, 1, 1, 2}, {0, 3, 5}, {1, 5, -3, 3, 4}},
                                 {TESSERA_CSR, {0, 1, 4, 5}, {0, 1, 0, 1, 1}, {1, 1, 2, 2, 4}},
                                 {TESSERA_TRIPLETS, {2, 1, 0, 1, 2}, {1, 0, 0, 1, 1}, {3, 2, 1, 3, 1}}}) {
    for (const int base : {0, 1}) {
      check(storage, int32_t{base});
      check(storage, int64_t{base});
    }
  }
}

TEST_F(CApi, ABadMatrixIsRefusedWithItsCause) {
  const auto with = [&](auto field, auto value) {
    tessera_sparse changed = A;
    changed.*field = value;
    return solve(changed);
  };
  expect_refusal(with(&tessera_sparse::index_bytes, 2), "4 or 8, not 2");
  expect_refusal(with(&tessera_sparse::base, 2), "0 or 1");
  expect_refusal(with(&tessera_sparse::base, 1), "row index 0, outside the 3 rows");
  expect_refusal(with(&tessera_sparse::rows, 2), "entry 3 has row index 2");
  expect_refusal(with(&tessera_sparse::rows, int64_t{1} << 40), "sizes must be from 0");
  expect_refusal(with(&tessera_sparse::cols, -1), "sizes must be from 0");
  expect_refusal(with(&tessera_sparse::entries, 3), "starts must run from 0 to 3");
  expect_refusal(with(&tessera_sparse::entries, -1), "-1");
  expect_refusal(with(&tessera_sparse::values, nullptr), "values is null");
  expect_refusal(with(&tessera_sparse::type, TESSERA_FLOAT),
                 "B is of type double, and must be of type float");
  expect_refusal(with(&tessera_sparse::type, TESSERA_INDEX), "no type of scalar");
  starts[1] = 5;
  expect_refusal(solve(A), "column 1 runs from 5 to 4");
  starts[1] = 2;
  x.resize(3);
  expect_refusal(solve(A), "X is 3 x 1, and the result is 2 x 1");
  values[2] = NAN;
  expect_refusal(solve(A), "row 1, column 1");
  expect_refusal(tessera_least_squares(runtime, nullptr, nullptr, nullptr, nullptr, nullptr), "A is null");
  expect_refusal(tessera_qr_solve(nullptr, nullptr, nullptr), "the factorization is null");
  expect_refusal(tessera_qr_solve(reinterpret_cast<tessera_qr*>(options), nullptr, nullptr),
                 "another kind of handle");
}

TEST_F(CApi, OptionsAreCheckedByNameAndKind) {
  ASSERT_OK(tessera_set_text(options, "ordering", "best"));
  expect_refusal(solve(A), "one of auto, amd");
  ASSERT_OK(tessera_set_number(options, "ordering", 1));
  expect_refusal(solve(A), "'ordering' is not a text");
  ASSERT_OK(tessera_set_text(options, "ordering", "metis"));
  ASSERT_OK(tessera_set_number(options, "tile_size", 4.5));
  expect_refusal(solve(A), "whole numbers");
  ASSERT_OK(tessera_set_number(options, "tile_size", 4));
  ASSERT_OK(solve(A));
  ASSERT_OK(tessera_set_number(options, "tolerence", 1));
  expect_refusal(solve(A), "'tolerence' is no option of this call; it has absolute_tolerance,");
  EXPECT_STREQ(tessera_name_at(options, 1), "tile_size");
  EXPECT_EQ(tessera_name_at(options, 3), nullptr);
}

TEST_F(CApi, AStopCancelsTheThreadThatObeysItAndNoOther) {
  tessera_stop* stop = nullptr;
  ASSERT_OK(tessera_stop_create(&stop));
  ASSERT_OK(tessera_stop_obey(stop));
  ASSERT_OK(tessera_stop_request(stop));
  tessera_free(stop);
  expect_refusal(solve(A), "cancelled", TESSERA_CANCELLED);
  std::thread([&] { ASSERT_OK(solve(A)); }).join();
  ASSERT_OK(tessera_stop_obey(nullptr));
  ASSERT_OK(solve(A));
}

TEST_F(CApi, FactorsKeepTheRuntimeAlive) {
  tessera_qr* qr = nullptr;
  ASSERT_OK(tessera_qr_create(nullptr, &A, nullptr, &qr));
  tessera_free(std::exchange(runtime, nullptr));
  const tessera_dense B = columns(b);
  tessera_dense X{};
  ASSERT_OK(tessera_qr_solve(qr, &B, &X));
  tessera_free(qr);
  EXPECT_THAT(copy_of<double>({static_cast<double*>(X.data), 2}), near({1, 2}));
  tessera_free(X.owner);
  ASSERT_OK(tessera_runtime_create(nullptr, &runtime));
}

TEST_F(CApi, TasksRunInOrderAndAFailureReachesTheWait) {
  // y = a x, and then z += y; a negative a fails.
  const tessera_body body = [](const tessera_task* task) -> const char* {
    const double a = *static_cast<const double*>(task->argument);
    const auto entry = [&](int k, int64_t i, int64_t j) -> double& {
      return static_cast<double*>(task->tiles[k].data)[i + j * task->tiles[k].col_step];
    };
    for (int64_t j = 0; j < task->tiles[0].cols; ++j) {
      for (int64_t i = 0; i < task->tiles[0].rows; ++i) entry(0, i, j) += entry(2, i, j) = a * entry(1, i, j);
    }
    return a < 0 ? "a is negative" : nullptr;
  };
  tessera_codelet* codelet = nullptr;
  expect_refusal(tessera_codelet_create("step", "rx", body, nullptr, &codelet), "r, w and m");
  ASSERT_OK(tessera_codelet_create("step", "mrw", body, nullptr, &codelet));
  const Numbers given = {1, 2, 3, 4, 5, 6};
  const tessera_dense mine = columns(given, 2), blank = tessera_columns(TESSERA_DOUBLE, 3, 2, nullptr);
  std::array<tessera_data*, 3> data{};
  for (const int k : {0, 1, 2})
    ASSERT_OK(tessera_data_create(runtime, k == 1 ? &mine : &blank, 2, 0, &data[k]));
  const auto submit = [&](double a, int64_t row) {
    const std::array<tessera_tile, 3> tiles = {{{data[0], row, 0}, {data[1], row, 0}, {data[2], row, 0}}};
    return tessera_submit(runtime, codelet, tiles.data(), &a, sizeof(a), 0);
  };
  for (int k = 0; k < 8; ++k) ASSERT_OK(submit(k < 2 ? 7 : 1, k % 2));
  tessera_dense view{};
  ASSERT_OK(tessera_data_wait(data[0], &view));
  EXPECT_THAT(copy_of<double>({static_cast<double*>(view.data), 6}), ElementsAre(10, 20, 30, 40, 50, 60));
  expect_refusal(submit(1, 2), "no tile (2, 0)");
  expect_refusal(tessera_submit(runtime, codelet, nullptr, &view, 129, 0), "at most 128 bytes");
  ASSERT_OK(submit(-1, 0));
  tessera_free(codelet);
  expect_refusal(tessera_wait(runtime), "task 'step' failed: a is negative", TESSERA_FAILED);
  for (tessera_data* each : data) tessera_free(each);
}

TEST_F(CApi, ARecordedGraphIsLaunchedACountOfTimesOrUntilAFlag) {
  const tessera_body body = [](const tessera_task* task) -> const char* {
    const int64_t count = ++*static_cast<int64_t*>(task->tiles[0].data);
    *static_cast<int64_t*>(task->tiles[1].data) = count >= 20 ? 1 : 0;
    return nullptr;
  };
  struct Step {
    tessera_runtime* runtime;
    tessera_codelet* codelet = nullptr;
    tessera_data* data = nullptr;
  } step{runtime};
  std::array<int64_t, 2> cells{};
  const tessera_dense mine = tessera_columns(TESSERA_INDEX, 2, 1, cells.data());
  ASSERT_OK(tessera_codelet_create("count", "mw", body, nullptr, &step.codelet));
  ASSERT_OK(tessera_data_create(runtime, &mine, 1, 0, &step.data));
  const auto submit = [](void* user) {
    const Step& own = *static_cast<Step*>(user);
    const std::array<tessera_tile, 2> tiles = {{{own.data, 0, 0}, {own.data, 1, 0}}};
    return tessera_submit(own.runtime, own.codelet, tiles.data(), nullptr, 0, 0);
  };
  const auto wait = [](void* user) { return tessera_wait(static_cast<Step*>(user)->runtime); };
  tessera_graph* graph = nullptr;
  expect_refusal(tessera_record(runtime, wait, &step, &graph), "inside record", TESSERA_FAILED);
  EXPECT_EQ(graph, nullptr);
  ASSERT_OK(tessera_record(runtime, submit, &step, &graph));
  tessera_free(step.codelet);

  ASSERT_OK(tessera_graph_launch(graph, 3));
  ASSERT_OK(tessera_graph_run(graph));
  EXPECT_THAT(cells, ElementsAre(4, 0));
  const tessera_tile flag{step.data, 1, 0};
  ASSERT_OK(tessera_graph_launch_until(graph, &flag, 1000));
  tessera_free(step.data);
  EXPECT_THAT(cells, ElementsAre(20, 1));
  expect_refusal(tessera_graph_launch(graph, 1), "'count' of this graph");

  tessera_values* about = nullptr;
  const char* text = nullptr;
  ASSERT_OK(tessera_graph_summary(graph, &about));
  ASSERT_OK(tessera_get_text(about, "graphviz", &text));
  EXPECT_THAT(text, HasSubstr("t0 [label=\"count\"]"));
  tessera_free(about);
  tessera_free(graph);
}

TEST_F(CApi, DenseCallsGiveWhatTheirFormulasDo) {
  const Numbers l = {2, 1, 0, 4}, m = {1, 2, 3, 4}, v = {3, 4};
  Numbers c = {1, 1, 1, 1};
  const tessera_dense L = columns(l, 2), M = columns(m, 2), V = columns(v), C = columns(c, 2), X = columns(x);
  const double two = 2;
  ASSERT_OK(tessera_gemm(runtime, TESSERA_TRANSPOSE, TESSERA_PLAIN, nullptr, &L, &M, &two, &C));
  EXPECT_THAT(c, near({6, 10, 12, 18}));
  ASSERT_OK(
      tessera_trmm(runtime, TESSERA_LEFT, TESSERA_LOWER, TESSERA_PLAIN, TESSERA_STORED, nullptr, &L, &C));
  EXPECT_THAT(c, near({12, 46, 24, 84}));
  ASSERT_OK(
      tessera_trsm(runtime, TESSERA_RIGHT, TESSERA_LOWER, TESSERA_PLAIN, TESSERA_UNIT, nullptr, &L, &C));
  EXPECT_THAT(c, near({-12, -38, 24, 84}));
  ASSERT_OK(tessera_syrk(runtime, TESSERA_LOWER, TESSERA_PLAIN, nullptr, &V, nullptr, &C));
  EXPECT_THAT(c, near({9, 12, 24, 16}));
  ASSERT_OK(tessera_syr2k(runtime, TESSERA_UPPER, TESSERA_PLAIN, nullptr, &V, &V, nullptr, &C));
  EXPECT_THAT(c, near({18, 12, 24, 32}));
  ASSERT_OK(tessera_gemv(runtime, TESSERA_PLAIN, nullptr, &M, &V, nullptr, &X));
  EXPECT_THAT(x, near({15, 22}));
  ASSERT_OK(tessera_symv(runtime, TESSERA_LOWER, nullptr, &M, &V, nullptr, &X));
  ASSERT_OK(tessera_axpy(runtime, &two, &V, &X));
  ASSERT_OK(tessera_scal(runtime, &two, &X));
  EXPECT_THAT(x, near({34, 60}));
  double number = 0;
  ASSERT_OK(tessera_dot(runtime, &V, &X, &number));
  EXPECT_EQ(number, 342);
  ASSERT_OK(tessera_nrm2(runtime, &V, &number));
  EXPECT_EQ(number, 5);
  expect_refusal(tessera_gemv(runtime, static_cast<tessera_operation>(3), nullptr, &M, &V, nullptr, &X),
                 "3 is no operation");

  tessera_dense Q{}, R{};
  ASSERT_OK(tessera_dense_qr(runtime, &M, &Q, &R));
  ASSERT_OK(tessera_gemm(runtime, TESSERA_PLAIN, TESSERA_PLAIN, nullptr, &Q, &R, nullptr, &C));
  EXPECT_THAT(c, near(m));
  EXPECT_NEAR(std::abs(*static_cast<double*>(R.data)), std::sqrt(5), 1e-14);
  tessera_free(Q.owner);
  tessera_free(R.owner);
}

using CFiles = FolderTest;

TEST_F(CFiles, ATriangleFromAFileSolves) {
  tessera_runtime* runtime = nullptr;
  ASSERT_OK(tessera_runtime_create(nullptr, &runtime));
  tessera_sparse L{};
  tessera_dense X{};
  expect_refusal(tessera_read_sparse(file("1\nx\n").c_str(), TESSERA_DOUBLE, &L), "a:2:");
  ASSERT_OK(tessera_read_sparse(file("%%MatrixMarket matrix array real general\n2 2\n2\n1\n9\n4\n").c_str(),
                                TESSERA_DOUBLE, &L));
  ASSERT_OK(tessera_read_dense(file("2\n9\n").c_str(), TESSERA_DOUBLE, &X));
  tessera_triangular* triangular = nullptr;
  ASSERT_OK(tessera_triangular_create(runtime, &L, TESSERA_LOWER, TESSERA_STORED, &triangular));
  ASSERT_OK(tessera_triangular_solve(triangular, TESSERA_PLAIN, &X));
  EXPECT_THAT(copy_of<double>({static_cast<double*>(X.data), 2}), near({1, 2}));
  for (void* each : std::array<void*, 4>{runtime, L.owner, X.owner, triangular}) tessera_free(each);
}

}  // namespace
}  // namespace tessera::test
