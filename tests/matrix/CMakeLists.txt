tessera_test_program(matrix_tests
  SOURCES matrix_test.cpp read_test.cpp write_test.cpp
  LIBRARIES tessera_matrix ZLIB::ZLIB)
add_test(NAME matrix COMMAND matrix_tests)
