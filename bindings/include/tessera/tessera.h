/* Tessera's C API. docs/c.md is its guide, and the C++ headers say what each operation does.
 *
 * A function that can fail returns a status, and none aborts. Handles may be freed in any order: each keeps
 * what it needs alive. Any thread may call, but one at a time on a factorization. */

#ifndef TESSERA_TESSERA_H
#define TESSERA_TESSERA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum tessera_status {
  TESSERA_OK,
  TESSERA_BAD_INPUT,
  TESSERA_NO_MEMORY,
  TESSERA_CANCELLED,
  TESSERA_FAILED
} tessera_status;

/* One line on the calling thread's latest failure. It lasts until its next one. */
const char* tessera_error(void);
const char* tessera_version(void);

/* Frees any handle, or the `owner` of a matrix that Tessera allocated. It ignores null. */
void tessera_free(void* handle);

/* ---- Matrices */

typedef enum tessera_type {
  TESSERA_DOUBLE,
  TESSERA_FLOAT,
  TESSERA_COMPLEX_DOUBLE,
  TESSERA_COMPLEX_FLOAT,
  /* int64_t, for lists of columns. They count from the `base` of their matrix. */
  TESSERA_INDEX
} tessera_type;

/* Entry (i, j) is data[i * row_step + j * col_step]. A vector is one column.
 * Where a function fills one in, you may pass one that is all zeros. Tessera then allocates it by columns,
 * and you free its `owner`. */
typedef struct tessera_dense {
  tessera_type type;
  int64_t rows;
  int64_t cols;
  int64_t row_step;
  int64_t col_step;
  void* data;
  void* owner;
} tessera_dense;

/* A view of a matrix that is stored column after column. */
tessera_dense tessera_columns(tessera_type type, int64_t rows, int64_t cols, const void* data);

typedef enum tessera_compression { TESSERA_CSC, TESSERA_CSR, TESSERA_TRIPLETS } tessera_compression;

/* Entries come in any order, and repeated ones are summed. No function keeps a pointer to the arrays.
 * Those that Tessera fills in are sorted CSC with 8-byte indices, and you free their `owner`. */
typedef struct tessera_sparse {
  tessera_type type;
  tessera_compression compression;
  /* 4 for int32_t, 8 for int64_t. */
  int index_bytes;
  /* What indices and starts count from: 0 or 1. */
  int base;
  int64_t rows;
  int64_t cols;
  int64_t entries;
  /* For CSR it has rows + 1 starts, and otherwise the row of each entry. */
  const void* row_indices;
  /* For CSC it has cols + 1 starts, and otherwise the column of each entry. */
  const void* col_indices;
  const void* values;
  void* owner;
} tessera_sparse;

tessera_status tessera_read_sparse(const char* path, tessera_type type, tessera_sparse* A);
tessera_status tessera_read_dense(const char* path, tessera_type type, tessera_dense* A);

typedef enum tessera_operation { TESSERA_PLAIN, TESSERA_TRANSPOSE, TESSERA_ADJOINT } tessera_operation;
typedef enum tessera_triangle { TESSERA_LOWER, TESSERA_UPPER } tessera_triangle;
typedef enum tessera_diagonal { TESSERA_STORED, TESSERA_UNIT } tessera_diagonal;
typedef enum tessera_side { TESSERA_LEFT, TESSERA_RIGHT } tessera_side;

/* ---- Options and summaries
 *
 * Both are values by name, with the names of the fields in C++. A value is a text or a list of numbers; a
 * flag is 0 or 1. Null stands for no options. A call refuses an option that it does not know. */

typedef struct tessera_values tessera_values;

tessera_status tessera_values_create(tessera_values** values);
tessera_status tessera_set_number(tessera_values* values, const char* name, double number);
tessera_status tessera_set_list(tessera_values* values, const char* name, const double* numbers,
                                int64_t count);
tessera_status tessera_set_text(tessera_values* values, const char* name, const char* text);

/* Lists and texts last until their name is set again, or the values are freed. */
tessera_status tessera_get_number(const tessera_values* values, const char* name, double* number);
tessera_status tessera_get_list(const tessera_values* values, const char* name, const double** numbers,
                                int64_t* count);
tessera_status tessera_get_text(const tessera_values* values, const char* name, const char** text);
/* The names in alphabetical order, from 0 on; null after the last. */
const char* tessera_name_at(const tessera_values* values, int64_t place);

/* Called on the calling thread with a phase of QR or a step of calibration, and the share that is done. */
typedef void (*tessera_progress)(const char* phase, double fraction, void* user);
tessera_status tessera_set_progress(tessera_values* options, tessera_progress progress, void* user);

/* ---- The runtime */

typedef struct tessera_runtime tessera_runtime;

/* A process has one at a time. Wherever a function takes one, null stands for the one that the process has,
 * or else for one that is started then and lasts until the process ends. */
tessera_status tessera_runtime_create(const tessera_values* options, tessera_runtime** runtime);
tessera_status tessera_runtime_summary(tessera_runtime* runtime, tessera_values** machine);
tessera_status tessera_calibrate(tessera_runtime* runtime, const tessera_values* options);

typedef struct tessera_stop tessera_stop;

tessera_status tessera_stop_create(tessera_stop** stop);
/* From now on, QR and calibration on the calling thread end with TESSERA_CANCELLED once that stop has been
 * requested. Null ends this. */
tessera_status tessera_stop_obey(const tessera_stop* stop);
/* From any thread, but not from a signal handler. It cannot be taken back. */
tessera_status tessera_stop_request(tessera_stop* stop);

typedef struct tessera_trace tessera_trace;

tessera_status tessera_trace_start(const char* path, const tessera_values* options, tessera_trace** trace);
/* Freeing a trace finishes it too, but cannot say that a write failed. */
tessera_status tessera_trace_finish(tessera_trace* trace);

/* ---- Tasks of your own */

typedef struct tessera_data tessera_data;
typedef struct tessera_codelet tessera_codelet;

/* Cuts a matrix into tiles; a size of 0 leaves that side whole. The matrix is stored by columns and outlives
 * the handle. If its `data` is null, the runtime allocates it as zeros. Freeing it waits for its tasks. */
tessera_status tessera_data_create(tessera_runtime* runtime, const tessera_dense* matrix, int64_t tile_rows,
                                   int64_t tile_cols, tessera_data** data);
/* Waits for its tasks, and fails if one of them did. `view` may be null; otherwise it is pointed at the
 * values, which you may touch until the next task that uses them. */
tessera_status tessera_data_wait(tessera_data* data, tessera_dense* view);

#define TESSERA_MOST_TILES 16
#define TESSERA_MOST_ARGUMENT_BYTES 128

/* What a body is given. On a GPU the tiles are in device memory, and it queues work on the stream. */
typedef struct tessera_task {
  const tessera_dense* tiles;
  const void* argument;
  /* A cudaStream_t and a cublasHandle_t. Null on a CPU. */
  void* stream;
  void* cublas;
} tessera_task;

/* It returns null, or a text that says why it failed, which is copied at once. */
typedef const char* (*tessera_body)(const tessera_task* task);

/* `modes` has a letter for each tile that a task takes: r if it reads it, w if it overwrites all of it, and m
 * if it modifies it. The CUDA body may be null. */
tessera_status tessera_codelet_create(const char* name, const char* modes, tessera_body cpu,
                                      tessera_body cuda, tessera_codelet** codelet);

/* Tiles count from 0. */
typedef struct tessera_tile {
  tessera_data* data;
  int64_t row;
  int64_t col;
} tessera_tile;

/* Queues a task, with a tile for each mode and a copy of the argument's bytes. */
tessera_status tessera_submit(tessera_runtime* runtime, const tessera_codelet* codelet,
                              const tessera_tile* tiles, const void* argument, size_t argument_bytes,
                              int priority);
/* Waits for every task, and gives the first failure that no wait has given. */
tessera_status tessera_wait(tessera_runtime* runtime);

typedef struct tessera_graph tessera_graph;

/* Calls `submit`, and keeps the tasks that this thread submits meanwhile. None of them runs, and waiting
 * fails. If `submit` returns another status than TESSERA_OK, so does this, and there is no graph. */
tessera_status tessera_record(tessera_runtime* runtime, tessera_status (*submit)(void* user), void* user,
                              tessera_graph** graph);
/* Submits its tasks that many times over, and does not wait. It fails if their data have been freed. */
tessera_status tessera_graph_launch(const tessera_graph* graph, int64_t times);
/* The same while the first entry of a tile that is not complex is zero, at most `limit` times. */
tessera_status tessera_graph_launch_until(const tessera_graph* graph, const tessera_tile* flag,
                                          int64_t limit);
/* Launches it once, takes part, and waits for that launch alone. */
tessera_status tessera_graph_run(const tessera_graph* graph);
/* The number `tasks`, and the text `graphviz`. */
tessera_status tessera_graph_summary(const tessera_graph* graph, tessera_values** summary);

/* ---- Sparse QR. All the matrices of a call have one type. A pointer for a summary may be null. */

tessera_status tessera_least_squares(tessera_runtime* runtime, const tessera_sparse* A,
                                     const tessera_dense* B, const tessera_values* options, tessera_dense* X,
                                     tessera_values** summary);

typedef struct tessera_qr tessera_qr;

/* Only the analysis of tessera_least_squares. The summary has what that decides and predicts. */
tessera_status tessera_plan_least_squares(tessera_runtime* runtime, const tessera_sparse* A,
                                          int64_t right_hand_sides, const tessera_values* options,
                                          tessera_values** summary);

tessera_status tessera_qr_create(tessera_runtime* runtime, const tessera_sparse* A,
                                 const tessera_values* options, tessera_qr** qr);
tessera_status tessera_qr_solve(tessera_qr* qr, const tessera_dense* B, tessera_dense* X);
/* A has the first matrix's pattern or a part of it, or is null to keep the values. `change` may set weights,
 * damping and damping_scales. */
tessera_status tessera_qr_refactorize(tessera_qr* qr, const tessera_sparse* A, const tessera_values* change);
tessera_status tessera_qr_summary(tessera_qr* qr, tessera_values** summary);

tessera_status tessera_qr_dependent_columns(tessera_qr* qr, tessera_dense* columns);
tessera_status tessera_qr_null_space(tessera_qr* qr, tessera_sparse* N);
/* Of type TESSERA_INDEX: 1 or 0 for each unknown. */
tessera_status tessera_qr_estimable(tessera_qr* qr, tessera_dense* flags);
tessera_status tessera_qr_condition(tessera_qr* qr, double* as_given, double* unit_columns);

/* `entries` has a row and a column of the covariance in each of its rows. */
tessera_status tessera_qr_covariance(tessera_qr* qr, const tessera_dense* entries, tessera_dense* values);
/* `columns` lists those of each block in turn, and `sizes` says how many each has. `values` is one column,
 * with each block stored by columns. */
tessera_status tessera_qr_covariance_blocks(tessera_qr* qr, const tessera_dense* columns,
                                            const tessera_dense* sizes, tessera_dense* values);
/* They are real, even if X is complex. */
tessera_status tessera_qr_standard_errors(tessera_qr* qr, const tessera_dense* X, const tessera_dense* B,
                                          tessera_dense* errors);
/* One real number for each row of A. */
tessera_status tessera_qr_leverages(tessera_qr* qr, tessera_dense* leverages);
/* X solves A' A X = C, and Y is the least-squares solution of A' Y = C. */
tessera_status tessera_qr_solve_normal_equations(tessera_qr* qr, const tessera_dense* C, tessera_dense* X);
tessera_status tessera_qr_solve_adjoint(tessera_qr* qr, const tessera_dense* C, tessera_dense* Y);

tessera_status tessera_qr_r(tessera_qr* qr, tessera_sparse* R);
tessera_status tessera_qr_column_order(tessera_qr* qr, tessera_dense* columns);
tessera_status tessera_qr_multiply_q(tessera_qr* qr, tessera_operation operation, const tessera_dense* X,
                                     tessera_dense* Y);
tessera_status tessera_qr_solve_r(tessera_qr* qr, tessera_operation operation, const tessera_dense* X,
                                  tessera_dense* Y);

/* ---- Constraints, bounds and nonlinear fits. Bounds are the options `lower` and `upper`. */

/* Each may be null. C X = D, where D is zero by default. `start` is a guess at X, for a problem with bounds.
 */
typedef struct tessera_constraints {
  const tessera_sparse* C;
  const tessera_dense* D;
  const tessera_dense* start;
} tessera_constraints;

/* `constraints`, `multipliers` and `active` may be null. The last is of type TESSERA_INDEX. */
tessera_status tessera_constrained_least_squares(tessera_runtime* runtime, const tessera_sparse* A,
                                                 const tessera_dense* B,
                                                 const tessera_constraints* constraints,
                                                 const tessera_values* options, tessera_dense* X,
                                                 tessera_dense* multipliers, tessera_dense* active,
                                                 tessera_values** summary);

tessera_status tessera_qr_create_constrained(tessera_runtime* runtime, const tessera_sparse* A,
                                             const tessera_sparse* C, const tessera_values* options,
                                             tessera_qr** qr);
tessera_status tessera_qr_solve_constrained(tessera_qr* qr, const tessera_dense* B, const tessera_dense* D,
                                            tessera_dense* X);
tessera_status tessera_qr_multipliers(tessera_qr* qr, const tessera_dense* X, const tessera_dense* B,
                                      tessera_dense* multipliers);

/* All but `residual_count` and `residuals` may be zero. The functions are called on the calling thread. If
 * one returns another status than TESSERA_OK, so does the fit. */
typedef struct tessera_model {
  int64_t residual_count;
  /* The length of a step, if it is not that of x. */
  int64_t step_size;
  /* Where the Jacobian can have entries. Its values are doubles, and mean nothing. */
  const tessera_sparse* pattern;
  tessera_status (*residuals)(const double* x, double* residuals, void* user);
  /* It describes arrays of your own in J. They must last until the next of these functions is called. */
  tessera_status (*jacobian)(const double* x, tessera_sparse* J, void* user);
  tessera_status (*update)(const double* x, const double* step, double* moved, void* user);
  /* For each z in turn it writes the loss and its first two derivatives. */
  tessera_status (*loss)(const double* z, int64_t count, double* rho, void* user);
  /* After each step. With TESSERA_CANCELLED it ends the fit there, which then succeeds. */
  tessera_status (*callback)(const double* x, const tessera_values* summary, void* user);
  void* user;
} tessera_model;

/* Everything is in double precision. `residuals` and `J` may be null. J counts from the pattern's base, or
 * else from 0. The summary also has the lists `gradient` and `active`. */
tessera_status tessera_nonlinear_least_squares(tessera_runtime* runtime, const tessera_model* model,
                                               const tessera_dense* start, const tessera_values* options,
                                               tessera_dense* x, tessera_dense* residuals, tessera_sparse* J,
                                               tessera_values** summary);

/* ---- Sparse products. Here and below, alpha and beta point to a number of the matrices' type; null stands
 * for 1 as alpha and for 0 as beta. A matrix that is changed in place is always yours. */

typedef struct tessera_operator tessera_operator;

tessera_status tessera_operator_create(tessera_runtime* runtime, const tessera_sparse* A,
                                       const tessera_values* options, tessera_operator** op);
/* Y = alpha op(A) X + beta Y */
tessera_status tessera_operator_multiply(const tessera_operator* op, tessera_operation operation,
                                         const void* alpha, const tessera_dense* X, const void* beta,
                                         const tessera_dense* Y);
tessera_status tessera_operator_update(tessera_operator* op, const tessera_sparse* A);
tessera_status tessera_operator_summary(const tessera_operator* op, tessera_values** summary);

typedef struct tessera_triangular tessera_triangular;

tessera_status tessera_triangular_create(tessera_runtime* runtime, const tessera_sparse* A,
                                         tessera_triangle triangle, tessera_diagonal diagonal,
                                         tessera_triangular** triangular);
/* X = op(T)^-1 X */
tessera_status tessera_triangular_solve(const tessera_triangular* triangular, tessera_operation operation,
                                        const tessera_dense* X);

/* ---- Dense operations, as in <tessera/blas.hpp>. To transpose a matrix, swap its sizes and its steps. */

tessera_status tessera_gemm(tessera_runtime* runtime, tessera_operation on_a, tessera_operation on_b,
                            const void* alpha, const tessera_dense* A, const tessera_dense* B,
                            const void* beta, const tessera_dense* C);
tessera_status tessera_trmm(tessera_runtime* runtime, tessera_side side, tessera_triangle triangle,
                            tessera_operation on_a, tessera_diagonal diagonal, const void* alpha,
                            const tessera_dense* A, const tessera_dense* B);
tessera_status tessera_trsm(tessera_runtime* runtime, tessera_side side, tessera_triangle triangle,
                            tessera_operation on_a, tessera_diagonal diagonal, const void* alpha,
                            const tessera_dense* A, const tessera_dense* B);
tessera_status tessera_syrk(tessera_runtime* runtime, tessera_triangle triangle, tessera_operation on_a,
                            const void* alpha, const tessera_dense* A, const void* beta,
                            const tessera_dense* C);
tessera_status tessera_syr2k(tessera_runtime* runtime, tessera_triangle triangle, tessera_operation on_both,
                             const void* alpha, const tessera_dense* A, const tessera_dense* B,
                             const void* beta, const tessera_dense* C);
tessera_status tessera_gemv(tessera_runtime* runtime, tessera_operation on_a, const void* alpha,
                            const tessera_dense* A, const tessera_dense* x, const void* beta,
                            const tessera_dense* y);
tessera_status tessera_symv(tessera_runtime* runtime, tessera_triangle triangle, const void* alpha,
                            const tessera_dense* A, const tessera_dense* x, const void* beta,
                            const tessera_dense* y);
tessera_status tessera_axpy(tessera_runtime* runtime, const void* alpha, const tessera_dense* x,
                            const tessera_dense* y);
tessera_status tessera_scal(tessera_runtime* runtime, const void* alpha, const tessera_dense* x);
/* It conjugates x. `result` points to a number of its type. */
tessera_status tessera_dot(tessera_runtime* runtime, const tessera_dense* x, const tessera_dense* y,
                           void* result);
tessera_status tessera_nrm2(tessera_runtime* runtime, const tessera_dense* x, double* result);

/* The first min(rows, cols) columns of Q and rows of R. Either may be null. */
tessera_status tessera_dense_qr(tessera_runtime* runtime, const tessera_dense* A, tessera_dense* Q,
                                tessera_dense* R);
tessera_status tessera_dense_least_squares(tessera_runtime* runtime, const tessera_dense* A,
                                           const tessera_dense* B, tessera_dense* X,
                                           tessera_values** summary);

/* Between the columns of a real X. `covariance` may be null. */
tessera_status tessera_correlate(tessera_runtime* runtime, const tessera_dense* X,
                                 const tessera_values* options, tessera_dense* correlation,
                                 tessera_dense* covariance, tessera_values** summary);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
