#pragma once

#include <tessera/blas.hpp>
#include <tessera/constraints.hpp>
#include <tessera/correlation.hpp>
#include <tessera/dense_qr.hpp>
#include <tessera/generate.hpp>
#include <tessera/io.hpp>
#include <tessera/learning.hpp>
#include <tessera/nonlinear.hpp>
#include <tessera/ranks.hpp>
#include <tessera/recording.hpp>
#include <tessera/runtime.hpp>
#include <tessera/sparse_arrays.hpp>
#include <tessera/sparse_operator.hpp>
#include <tessera/sparse_qr.hpp>
#include <tessera/table.hpp>
