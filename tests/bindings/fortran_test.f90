module bodies
  use tessera
  implicit none
contains
  ! Multiplies a tile of one column by the argument.
  type(c_ptr) function scale_tile(task) bind(c)
    type(tessera_task), intent(in) :: task
    type(tessera_dense), pointer :: tile
    real(c_double), pointer :: factor, values(:)
    call c_f_pointer(task%tiles, tile)
    call c_f_pointer(task%argument, factor)
    call c_f_pointer(tile%data, values, [tile%rows])
    values = factor * values
    scale_tile = c_null_ptr
  end function
end module

program fortran_test
  use bodies
  implicit none

  call factors_count_columns_from_one
  call sections_are_used_where_they_lie
  call arrays_that_do_not_fit_are_refused
  call a_codelet_runs_on_each_tile

contains

  subroutine ok(status)
    integer(c_int), intent(in) :: status
    if (status /= tessera_ok) error stop tessera_error()
  end subroutine

  subroutine expect(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  ! [1 2; 2 4; 0 0] by rows, with a repeated entry.
  subroutine factors_count_columns_from_one
    integer(c_int64_t), target :: starts(4) = [1, 3, 6, 6], cols(5) = [2, 1, 2, 1, 2], dependent(1)
    real(c_double), target :: values(5) = [2, 1, 3, 2, 1], b(3) = [5, 10, 3], x(2)
    real(c_double), allocatable :: listed(:)
    character(:), allocatable :: ordering
    type(c_ptr) :: options, qr, summary
    call ok(tessera_values_create(options))
    call ok(tessera_set_number(options, "last_columns" // c_null_char, 1d0))
    call ok(tessera_set_text(options, "ordering" // c_null_char, "colamd" // c_null_char))
    call ok(tessera_qr_create(c_null_ptr, tessera_matrix(tessera_csr, 3, 2, starts, cols, values), options, qr))
    call ok(tessera_qr_solve(qr, tessera_view(b), tessera_view(x)))
    call expect(norm2(x - [1, 2]) < 1d-13, "the solution")
    call ok(tessera_qr_dependent_columns(qr, tessera_view(dependent)))
    call ok(tessera_qr_summary(qr, summary))
    call ok(tessera_get_list(summary, "dependent_columns", listed))
    call ok(tessera_get_text(summary, "ordering", ordering))
    call expect(dependent(1) == 1 .and. all(nint(listed) == [1]) .and. ordering == "colamd", "the summary")
    call tessera_free(options)
    call tessera_free(qr)
    call tessera_free(summary)
  end subroutine

  subroutine sections_are_used_where_they_lie
    complex(c_float_complex), target :: a(4, 6), c(3, 3)
    integer :: k
    a = reshape([(cmplx(k, 2 - k), k = 1, 24)], shape(a))
    c = 0
    call ok(tessera_gemm(c_null_ptr, tessera_plain, tessera_plain, (0.0, 2.0), tessera_view(a(4:1:-3, 2:6:2)), &
                         tessera_view(a(1:3, 1:2)), c=tessera_view(c(1:3:2, 2:3))))
    call expect(all(abs(c(1:3:2, 2:3) - (0, 2) * matmul(a(4:1:-3, 2:6:2), a(1:3, 1:2))) < 1e-3), "the product")
    call expect(all(abs(c(2, :)) <= 0), "the rest of its matrix")
  end subroutine

  subroutine arrays_that_do_not_fit_are_refused
    integer, target :: indices(3) = [1, 2, 3]
    real, target :: values(3) = 1
    type(c_ptr) :: op
    integer(c_int) :: status
    status = tessera_operator_create(c_null_ptr, tessera_matrix(tessera_csc, 3, 3, indices, indices, values), c_null_ptr, op)
    call expect(status == tessera_bad_input .and. index(tessera_error(), "col_indices") > 0, "a short array")
    call ok(tessera_operator_create(c_null_ptr, tessera_matrix(tessera_triplets, 3, 3, indices, indices, values), &
                                    c_null_ptr, op))
    call tessera_free(op)
  end subroutine

  subroutine a_codelet_runs_on_each_tile
    real(c_double), target :: x(5) = [1, 2, 3, 4, 5]
    type(c_ptr) :: codelet, data
    integer(c_int64_t) :: k
    call ok(tessera_codelet_create("scale" // c_null_char, "m" // c_null_char, c_funloc(scale_tile), c_null_funptr, codelet))
    call ok(tessera_data_create(c_null_ptr, tessera_view(x), 2_c_int64_t, 0_c_int64_t, data))
    do k = 0, 2
      call ok(tessera_submit(c_null_ptr, codelet, [tessera_tile(data, k, 0)], 3d0, c_sizeof(3d0), 0))
    end do
    call ok(tessera_data_wait(data))
    call expect(all(nint(x) == [3, 6, 9, 12, 15]), "the scaled vector")
    call tessera_free(data)
    call tessera_free(codelet)
  end subroutine
end program
