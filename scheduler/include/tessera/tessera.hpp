#pragma once

#include <tessera/calibration.hpp>
#include <tessera/generate.hpp>
#include <tessera/io.hpp>
#include <tessera/runtime.hpp>
#include <tessera/sparse_operator.hpp>
#include <tessera/sparse_qr.hpp>
