! Tessera's C API for Fortran 2018. <tessera/tessera.h> describes each function, and docs/c.md is the guide.
!
! A handle is a type(c_ptr). A text that is passed in ends with c_null_char. Leave an optional argument out where
! C would pass null. Arrays that a matrix is made from need the target attribute.
module tessera
  use, intrinsic :: iso_c_binding
  implicit none
  private :: text_at, describe, sparse_of, view_1, view_2

  enum, bind(c)
    enumerator :: tessera_ok, tessera_bad_input, tessera_no_memory, tessera_cancelled, tessera_failed
  end enum
  enum, bind(c)
    enumerator :: tessera_double, tessera_float, tessera_complex_double, tessera_complex_float, tessera_index
  end enum
  enum, bind(c)
    enumerator :: tessera_csc, tessera_csr, tessera_triplets
  end enum
  enum, bind(c)
    enumerator :: tessera_plain, tessera_transpose, tessera_adjoint
  end enum
  enum, bind(c)
    enumerator :: tessera_lower, tessera_upper
  end enum
  enum, bind(c)
    enumerator :: tessera_stored, tessera_unit
  end enum
  enum, bind(c)
    enumerator :: tessera_left, tessera_right
  end enum

  ! As declared it is blank, and Tessera allocates the result that it is passed for.
  type, bind(c) :: tessera_dense
    integer(c_int) :: type = tessera_double
    integer(c_int64_t) :: rows = 0, cols = 0, row_step = 0, col_step = 0
    type(c_ptr) :: data = c_null_ptr, owner = c_null_ptr
  end type

  type, bind(c) :: tessera_sparse
    integer(c_int) :: type = tessera_double, compression = tessera_csc, index_bytes = 4, base = 1
    integer(c_int64_t) :: rows = 0, cols = 0, entries = 0
    type(c_ptr) :: row_indices = c_null_ptr, col_indices = c_null_ptr, values = c_null_ptr, owner = c_null_ptr
  end type

  type, bind(c) :: tessera_task
    type(c_ptr) :: tiles, argument, stream, cublas
  end type

  type, bind(c) :: tessera_tile
    type(c_ptr) :: data
    integer(c_int64_t) :: row, col
  end type

  type, bind(c) :: tessera_constraints
    type(c_ptr) :: c = c_null_ptr, d = c_null_ptr, start = c_null_ptr
  end type

  type, bind(c) :: tessera_model
    integer(c_int64_t) :: residual_count = 0, step_size = 0
    type(c_ptr) :: pattern = c_null_ptr
    type(c_funptr) :: residuals = c_null_funptr, jacobian = c_null_funptr, update = c_null_funptr
    type(c_funptr) :: loss = c_null_funptr, callback = c_null_funptr
    type(c_ptr) :: user = c_null_ptr
  end type

  ! A vector, a matrix or a section of one, where it lies.
  interface tessera_view
    module procedure view_1, view_2
  end interface

  interface
    subroutine tessera_free(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end subroutine
    integer(c_int) function tessera_read_sparse(path, type, a) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: type
      type(tessera_sparse) :: a
    end function
    integer(c_int) function tessera_read_dense(path, type, a) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: type
      type(tessera_dense) :: a
    end function
    integer(c_int) function tessera_values_create(values) bind(c)
      import
      type(c_ptr), intent(out) :: values
    end function
    integer(c_int) function tessera_set_number(values, name, number) bind(c)
      import
      type(c_ptr), value :: values
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: number
    end function
    integer(c_int) function tessera_set_list(values, name, numbers, count) bind(c)
      import
      type(c_ptr), value :: values
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(in) :: numbers(*)
      integer(c_int64_t), value :: count
    end function
    integer(c_int) function tessera_set_text(values, name, text) bind(c)
      import
      type(c_ptr), value :: values
      character(kind=c_char), intent(in) :: name(*), text(*)
    end function
    integer(c_int) function tessera_get_number(values, name, number) bind(c)
      import
      type(c_ptr), value :: values
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(out) :: number
    end function
    integer(c_int) function tessera_set_progress(options, progress, user) bind(c)
      import
      type(c_ptr), value :: options, user
      type(c_funptr), value :: progress
    end function
    integer(c_int) function tessera_runtime_create(options, runtime) bind(c)
      import
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: runtime
    end function
    integer(c_int) function tessera_runtime_summary(runtime, machine) bind(c)
      import
      type(c_ptr), value :: runtime
      type(c_ptr), intent(out) :: machine
    end function
    integer(c_int) function tessera_calibrate(runtime, options) bind(c)
      import
      type(c_ptr), value :: runtime, options
    end function
    integer(c_int) function tessera_stop_create(stop) bind(c)
      import
      type(c_ptr), intent(out) :: stop
    end function
    integer(c_int) function tessera_stop_obey(stop) bind(c)
      import
      type(c_ptr), value :: stop
    end function
    integer(c_int) function tessera_stop_request(stop) bind(c)
      import
      type(c_ptr), value :: stop
    end function
    integer(c_int) function tessera_trace_start(path, options, trace) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: trace
    end function
    integer(c_int) function tessera_trace_finish(trace) bind(c)
      import
      type(c_ptr), value :: trace
    end function
    integer(c_int) function tessera_data_create(runtime, matrix, tile_rows, tile_cols, data) bind(c)
      import
      type(c_ptr), value :: runtime
      type(tessera_dense), intent(in) :: matrix
      integer(c_int64_t), value :: tile_rows, tile_cols
      type(c_ptr), intent(out) :: data
    end function
    integer(c_int) function tessera_data_wait(data, view) bind(c)
      import
      type(c_ptr), value :: data
      type(tessera_dense), optional :: view
    end function
    integer(c_int) function tessera_codelet_create(name, modes, cpu, cuda, codelet) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*), modes(*)
      type(c_funptr), value :: cpu, cuda
      type(c_ptr), intent(out) :: codelet
    end function
    integer(c_int) function tessera_submit(runtime, codelet, tiles, argument, argument_bytes, &
        priority) bind(c)
      import
      type(c_ptr), value :: runtime, codelet
      type(tessera_tile), intent(in) :: tiles(*)
      type(*), intent(in), optional :: argument
      integer(c_size_t), value :: argument_bytes
      integer(c_int), value :: priority
    end function
    integer(c_int) function tessera_wait(runtime) bind(c)
      import
      type(c_ptr), value :: runtime
    end function
    integer(c_int) function tessera_record(runtime, submit, user, graph) bind(c)
      import
      type(c_ptr), value :: runtime, user
      type(c_funptr), value :: submit
      type(c_ptr), intent(out) :: graph
    end function
    integer(c_int) function tessera_graph_launch(graph, times) bind(c)
      import
      type(c_ptr), value :: graph
      integer(c_int64_t), value :: times
    end function
    integer(c_int) function tessera_graph_launch_until(graph, flag, limit) bind(c)
      import
      type(c_ptr), value :: graph
      type(tessera_tile), intent(in) :: flag
      integer(c_int64_t), value :: limit
    end function
    integer(c_int) function tessera_graph_run(graph) bind(c)
      import
      type(c_ptr), value :: graph
    end function
    integer(c_int) function tessera_graph_summary(graph, summary) bind(c)
      import
      type(c_ptr), value :: graph
      type(c_ptr), intent(out) :: summary
    end function
    integer(c_int) function tessera_least_squares(runtime, a, b, options, x, summary) bind(c)
      import
      type(c_ptr), value :: runtime, options
      type(tessera_sparse), intent(in) :: a
      type(tessera_dense), intent(in) :: b
      type(tessera_dense) :: x
      type(c_ptr), intent(out), optional :: summary
    end function
    integer(c_int) function tessera_plan_least_squares(runtime, a, right_hand_sides, options, summary) bind(c)
      import
      type(c_ptr), value :: runtime, options
      type(tessera_sparse), intent(in) :: a
      integer(c_int64_t), value :: right_hand_sides
      type(c_ptr), intent(out) :: summary
    end function
    integer(c_int) function tessera_constrained_least_squares(runtime, a, b, constraints, options, x, multipliers, &
                                                              active, summary) bind(c)
      import
      type(c_ptr), value :: runtime, options
      type(tessera_sparse), intent(in) :: a
      type(tessera_dense), intent(in) :: b
      type(tessera_constraints), intent(in), optional :: constraints
      type(tessera_dense) :: x
      type(tessera_dense), optional :: multipliers, active
      type(c_ptr), intent(out), optional :: summary
    end function
    integer(c_int) function tessera_nonlinear_least_squares(runtime, model, start, options, x, residuals, j, &
                                                            summary) bind(c)
      import
      type(c_ptr), value :: runtime, options
      type(tessera_model), intent(in) :: model
      type(tessera_dense), intent(in) :: start
      type(tessera_dense) :: x
      type(tessera_dense), optional :: residuals
      type(tessera_sparse), optional :: j
      type(c_ptr), intent(out), optional :: summary
    end function
    integer(c_int) function tessera_qr_create_constrained(runtime, a, c, options, qr) bind(c)
      import
      type(c_ptr), value :: runtime, options
      type(tessera_sparse), intent(in) :: a, c
      type(c_ptr), intent(out) :: qr
    end function
    integer(c_int) function tessera_qr_solve_constrained(qr, b, d, x) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense), intent(in) :: b, d
      type(tessera_dense) :: x
    end function
    integer(c_int) function tessera_qr_multipliers(qr, x, b, multipliers) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense), intent(in) :: x, b
      type(tessera_dense) :: multipliers
    end function
    integer(c_int) function tessera_qr_create(runtime, a, options, qr) bind(c)
      import
      type(c_ptr), value :: runtime, options
      type(tessera_sparse), intent(in) :: a
      type(c_ptr), intent(out) :: qr
    end function
    integer(c_int) function tessera_qr_solve(qr, b, x) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense), intent(in) :: b
      type(tessera_dense) :: x
    end function
    integer(c_int) function tessera_qr_refactorize(qr, a, change) bind(c)
      import
      type(c_ptr), value :: qr, change
      type(tessera_sparse), intent(in), optional :: a
    end function
    integer(c_int) function tessera_qr_summary(qr, summary) bind(c)
      import
      type(c_ptr), value :: qr
      type(c_ptr), intent(out), optional :: summary
    end function
    integer(c_int) function tessera_qr_dependent_columns(qr, columns) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense) :: columns
    end function
    integer(c_int) function tessera_qr_null_space(qr, n) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_sparse) :: n
    end function
    integer(c_int) function tessera_qr_estimable(qr, flags) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense) :: flags
    end function
    integer(c_int) function tessera_qr_condition(qr, as_given, unit_columns) bind(c)
      import
      type(c_ptr), value :: qr
      real(c_double), intent(out) :: as_given, unit_columns
    end function
    integer(c_int) function tessera_qr_covariance(qr, entries, values) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense), intent(in) :: entries
      type(tessera_dense) :: values
    end function
    integer(c_int) function tessera_qr_covariance_blocks(qr, columns, sizes, values) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense), intent(in) :: columns, sizes
      type(tessera_dense) :: values
    end function
    integer(c_int) function tessera_qr_leverages(qr, leverages) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense) :: leverages
    end function
    integer(c_int) function tessera_qr_solve_normal_equations(qr, c, x) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense), intent(in) :: c
      type(tessera_dense) :: x
    end function
    integer(c_int) function tessera_qr_solve_adjoint(qr, c, y) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense), intent(in) :: c
      type(tessera_dense) :: y
    end function
    integer(c_int) function tessera_qr_standard_errors(qr, x, b, errors) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense), intent(in) :: x, b
      type(tessera_dense) :: errors
    end function
    integer(c_int) function tessera_qr_r(qr, r) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_sparse) :: r
    end function
    integer(c_int) function tessera_qr_column_order(qr, columns) bind(c)
      import
      type(c_ptr), value :: qr
      type(tessera_dense) :: columns
    end function
    integer(c_int) function tessera_qr_multiply_q(qr, operation, x, y) bind(c)
      import
      type(c_ptr), value :: qr
      integer(c_int), value :: operation
      type(tessera_dense), intent(in) :: x
      type(tessera_dense) :: y
    end function
    integer(c_int) function tessera_qr_solve_r(qr, operation, x, y) bind(c)
      import
      type(c_ptr), value :: qr
      integer(c_int), value :: operation
      type(tessera_dense), intent(in) :: x
      type(tessera_dense) :: y
    end function
    integer(c_int) function tessera_operator_create(runtime, a, options, op) bind(c)
      import
      type(c_ptr), value :: runtime, options
      type(tessera_sparse), intent(in) :: a
      type(c_ptr), intent(out) :: op
    end function
    integer(c_int) function tessera_operator_multiply(op, operation, alpha, x, beta, y) bind(c)
      import
      type(c_ptr), value :: op
      integer(c_int), value :: operation
      type(*), intent(in), optional :: alpha, beta
      type(tessera_dense), intent(in) :: x, y
    end function
    integer(c_int) function tessera_operator_update(op, a) bind(c)
      import
      type(c_ptr), value :: op
      type(tessera_sparse), intent(in) :: a
    end function
    integer(c_int) function tessera_operator_summary(op, summary) bind(c)
      import
      type(c_ptr), value :: op
      type(c_ptr), intent(out), optional :: summary
    end function
    integer(c_int) function tessera_triangular_create(runtime, a, triangle, diagonal, triangular) bind(c)
      import
      type(c_ptr), value :: runtime
      type(tessera_sparse), intent(in) :: a
      integer(c_int), value :: triangle, diagonal
      type(c_ptr), intent(out) :: triangular
    end function
    integer(c_int) function tessera_triangular_solve(triangular, operation, x) bind(c)
      import
      type(c_ptr), value :: triangular
      integer(c_int), value :: operation
      type(tessera_dense), intent(in) :: x
    end function
    integer(c_int) function tessera_gemm(runtime, on_a, on_b, alpha, a, b, beta, c) bind(c)
      import
      type(c_ptr), value :: runtime
      integer(c_int), value :: on_a, on_b
      type(*), intent(in), optional :: alpha, beta
      type(tessera_dense), intent(in) :: a, b, c
    end function
    integer(c_int) function tessera_trmm(runtime, side, triangle, on_a, diagonal, alpha, a, b) bind(c)
      import
      type(c_ptr), value :: runtime
      integer(c_int), value :: side, triangle, on_a, diagonal
      type(*), intent(in), optional :: alpha
      type(tessera_dense), intent(in) :: a, b
    end function
    integer(c_int) function tessera_trsm(runtime, side, triangle, on_a, diagonal, alpha, a, b) bind(c)
      import
      type(c_ptr), value :: runtime
      integer(c_int), value :: side, triangle, on_a, diagonal
      type(*), intent(in), optional :: alpha
      type(tessera_dense), intent(in) :: a, b
    end function
    integer(c_int) function tessera_syrk(runtime, triangle, on_a, alpha, a, beta, c) bind(c)
      import
      type(c_ptr), value :: runtime
      integer(c_int), value :: triangle, on_a
      type(*), intent(in), optional :: alpha, beta
      type(tessera_dense), intent(in) :: a, c
    end function
    integer(c_int) function tessera_syr2k(runtime, triangle, on_both, alpha, a, b, beta, c) bind(c)
      import
      type(c_ptr), value :: runtime
      integer(c_int), value :: triangle, on_both
      type(*), intent(in), optional :: alpha, beta
      type(tessera_dense), intent(in) :: a, b, c
    end function
    integer(c_int) function tessera_gemv(runtime, on_a, alpha, a, x, beta, y) bind(c)
      import
      type(c_ptr), value :: runtime
      integer(c_int), value :: on_a
      type(*), intent(in), optional :: alpha, beta
      type(tessera_dense), intent(in) :: a, x, y
    end function
    integer(c_int) function tessera_symv(runtime, triangle, alpha, a, x, beta, y) bind(c)
      import
      type(c_ptr), value :: runtime
      integer(c_int), value :: triangle
      type(*), intent(in), optional :: alpha, beta
      type(tessera_dense), intent(in) :: a, x, y
    end function
    integer(c_int) function tessera_axpy(runtime, alpha, x, y) bind(c)
      import
      type(c_ptr), value :: runtime
      type(*), intent(in), optional :: alpha
      type(tessera_dense), intent(in) :: x, y
    end function
    integer(c_int) function tessera_scal(runtime, alpha, x) bind(c)
      import
      type(c_ptr), value :: runtime
      type(*), intent(in), optional :: alpha
      type(tessera_dense), intent(in) :: x
    end function
    integer(c_int) function tessera_dot(runtime, x, y, result) bind(c)
      import
      type(c_ptr), value :: runtime
      type(tessera_dense), intent(in) :: x, y
      type(*) :: result
    end function
    integer(c_int) function tessera_nrm2(runtime, x, result) bind(c)
      import
      type(c_ptr), value :: runtime
      type(tessera_dense), intent(in) :: x
      real(c_double), intent(out) :: result
    end function
    integer(c_int) function tessera_dense_qr(runtime, a, q, r) bind(c)
      import
      type(c_ptr), value :: runtime
      type(tessera_dense), intent(in) :: a
      type(tessera_dense), optional :: q, r
    end function
    integer(c_int) function tessera_dense_least_squares(runtime, a, b, x, summary) bind(c)
      import
      type(c_ptr), value :: runtime
      type(tessera_dense), intent(in) :: a, b
      type(tessera_dense) :: x
      type(c_ptr), intent(out), optional :: summary
    end function
    integer(c_int) function tessera_correlate(runtime, x, options, correlation, covariance, summary) bind(c)
      import
      type(c_ptr), value :: runtime, options
      type(tessera_dense), intent(in) :: x
      type(tessera_dense) :: correlation
      type(tessera_dense), optional :: covariance
      type(c_ptr), intent(out), optional :: summary
    end function
  end interface

contains

  function tessera_error() result(text)
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_error() bind(c, name="tessera_error")
        import
      end function
    end interface
    text = text_at(c_error())
  end function

  function tessera_version() result(text)
    character(:), allocatable :: text
    interface
      type(c_ptr) function c_version() bind(c, name="tessera_version")
        import
      end function
    end interface
    text = text_at(c_version())
  end function

  integer(c_int) function tessera_get_text(values, name, text) result(status)
    type(c_ptr), intent(in) :: values
    character(*), intent(in) :: name
    character(:), allocatable, intent(out) :: text
    type(c_ptr) :: found
    interface
      integer(c_int) function c_get_text(values, name, text) bind(c, name="tessera_get_text")
        import
        type(c_ptr), value :: values
        character(kind=c_char), intent(in) :: name(*)
        type(c_ptr), intent(out) :: text
      end function
    end interface
    status = c_get_text(values, name // c_null_char, found)
    if (status == tessera_ok) text = text_at(found)
  end function

  integer(c_int) function tessera_get_list(values, name, numbers) result(status)
    type(c_ptr), intent(in) :: values
    character(*), intent(in) :: name
    real(c_double), allocatable, intent(out) :: numbers(:)
    real(c_double), pointer :: theirs(:)
    type(c_ptr) :: found
    integer(c_int64_t) :: count
    interface
      integer(c_int) function c_get_list(values, name, numbers, count) bind(c, name="tessera_get_list")
        import
        type(c_ptr), value :: values
        character(kind=c_char), intent(in) :: name(*)
        type(c_ptr), intent(out) :: numbers
        integer(c_int64_t), intent(out) :: count
      end function
    end interface
    status = c_get_list(values, name // c_null_char, found, count)
    if (status /= tessera_ok) return
    allocate (numbers(count))
    if (count == 0) return
    call c_f_pointer(found, theirs, [count])
    numbers(:) = theirs
  end function

  ! A sparse matrix over contiguous arrays, with 32-bit or 64-bit indices that count from 1. `compression` is
  ! tessera_csc, tessera_csr or tessera_triplets. Arrays that do not fit one another give one that every call refuses.
  type(tessera_sparse) function tessera_matrix(compression, rows, cols, row_indices, col_indices, values) result(a)
    integer(c_int), intent(in) :: compression
    integer, intent(in) :: rows, cols
    class(*), intent(in), target :: row_indices(:), col_indices(:), values(:)
    a = sparse_of(view_1(row_indices), view_1(col_indices), view_1(values))
    a%compression = compression
    a%rows = rows
    a%cols = cols
    a%index_bytes = storage_size(row_indices) / 8
    if (storage_size(col_indices) /= storage_size(row_indices)) a%index_bytes = 0
    if (size(row_indices, kind=c_int64_t) < merge(a%rows + 1, a%entries, compression == tessera_csr)) &
      a%row_indices = c_null_ptr
    if (size(col_indices, kind=c_int64_t) < merge(a%cols + 1, a%entries, compression == tessera_csc)) &
      a%col_indices = c_null_ptr
  end function

  type(tessera_sparse) function sparse_of(rows, cols, values) result(a)
    type(tessera_dense), intent(in) :: rows, cols, values
    a%type = values%type
    a%entries = values%rows
    if (rows%row_step == 1) a%row_indices = rows%data
    if (cols%row_step == 1) a%col_indices = cols%data
    if (values%row_step == 1) a%values = values%data
  end function

  type(tessera_dense) function view_1(array) result(view)
    class(*), intent(in), target :: array(:)
    if (size(array) == 0) then
      view = describe(array, 0_c_int64_t, 1_c_int64_t)
    else
      view = describe(array, size(array, kind=c_int64_t), 1_c_int64_t, array(1), array(min(2, size(array))), array(1))
    end if
  end function

  type(tessera_dense) function view_2(array) result(view)
    class(*), intent(in), target :: array(:, :)
    integer(c_int64_t) :: m, n
    m = size(array, 1, c_int64_t)
    n = size(array, 2, c_int64_t)
    if (m * n == 0) then
      view = describe(array(1:0, 1), m, n)
    else
      view = describe(array(:, 1), m, n, array(1, 1), array(min(2_c_int64_t, m), 1), array(1, min(2_c_int64_t, n)))
    end if
  end function

  ! From the type of `mold`, the first entry, and the entries under it and beside it.
  type(tessera_dense) function describe(mold, rows, cols, first, under, beside) result(view)
    class(*), intent(in) :: mold(:)
    integer(c_int64_t), intent(in) :: rows, cols
    class(*), intent(in), target, optional :: first, under, beside
    view = tessera_dense(-1, rows, cols, 1, rows)
    select type (mold)
    type is (real(c_double))
      view%type = tessera_double
    type is (real(c_float))
      view%type = tessera_float
    type is (complex(c_double_complex))
      view%type = tessera_complex_double
    type is (complex(c_float_complex))
      view%type = tessera_complex_float
    type is (integer(c_int64_t))
      view%type = tessera_index
    end select
    if (.not. present(first)) return
    view%data = address(first)
    if (rows > 1) view%row_step = distance(under)
    if (cols > 1) view%col_step = distance(beside)
  contains
    type(c_ptr) function address(entry)
      type(*), intent(in), target :: entry
      address = c_loc(entry)
    end function
    integer(c_int64_t) function distance(entry)
      class(*), intent(in), target :: entry
      distance = (transfer(address(entry), 0_c_intptr_t) - transfer(view%data, 0_c_intptr_t)) / (storage_size(first) / 8)
    end function
  end function

  function text_at(pointer) result(text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    interface
      integer(c_size_t) function c_length(text) bind(c, name="strlen")
        import
        type(c_ptr), value :: text
      end function
    end interface
    call c_f_pointer(pointer, letters, [c_length(pointer)])
    text = transfer(letters, repeat(" ", size(letters)))
  end function
end module
