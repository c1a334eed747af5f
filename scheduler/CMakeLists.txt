add_subdirectory(symbolic)

# Most of it decides and submits, and leaves the arithmetic to the codelets.
tessera_add_part(scheduler)
target_compile_options(tessera_scheduler PRIVATE ${light_optimisation})
target_sources(tessera_scheduler PRIVATE dense_least_squares.cpp)
tessera_sources(tessera_scheduler dense blas blas_graph checks dense_qr qr_graph qr_plan tiling)
tessera_sources(tessera_scheduler correlation WITH dense correlation graphs)
tessera_sources(tessera_scheduler sparse_product
  banded_matrix local_operator product_graph trial view_product wavefront sparse_operator sparse_triangle whole_matrix
  plan/costs plan/measurement plan/plan
  distributed/distributed_operator distributed/row_blocks)
tessera_sources(tessera_scheduler sparse_qr/factorize factorization factorization_graph inversion_graph traversal_graph)
tessera_sources(tessera_scheduler sparse_qr least_squares problem sparse_qr steps
  plan/batch_plan plan/dense_rows plan/gpu_choice plan/node_order plan/plan plan/prediction plan/rank_choice
  rank/mending rank/split_factorization
  solve/null_pivoting solve/null_space solve/null_vectors solve/stages solve/stiff_solver
  statistics/covariance statistics/leverages statistics/selected_inverse)
tessera_sources(tessera_scheduler sparse_qr/ranks WITH sparse_qr/factorize own_places same_call shared_dense_qr shared_factors team whole_rows)
tessera_sources(tessera_scheduler sparse_qr/constrained bounded_problem constrained_least_squares constrained_problem equalities)
tessera_sources(tessera_scheduler nonlinear WITH sparse_qr/constrained damped_steps evaluator levenberg_marquardt loss)
target_link_libraries(tessera_scheduler PUBLIC tessera_runtime PRIVATE tessera_codelets tessera_symbolic)

# These loop over entries or fronts on the calling thread.
add_library(tessera_scheduler_loops OBJECT)
tessera_compile_as_part(tessera_scheduler_loops)
tessera_sources(tessera_scheduler_loops . common/qr_checks common/qr_costs common/scaling dense/triangle_rank
  sparse_product/plan/survey)
tessera_sources(tessera_scheduler_loops sparse_qr constrained/box constrained/box_solver constrained/box_starts
  plan/schedule plan/tile_choice
  rank/gram_schmidt rank/rank_check rank/weak_directions
  solve/objective solve/refinement solve/solver)
target_include_directories(tessera_scheduler_loops PRIVATE include)
target_link_libraries(tessera_scheduler_loops PRIVATE tessera_codelets tessera_symbolic)
target_sources(tessera_scheduler PRIVATE $<TARGET_OBJECTS:tessera_scheduler_loops>)
