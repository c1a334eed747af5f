#include "exercises.hpp"

#include <fmt/core.h>

#include <sstream>

namespace tessera::catalogue {

void Exercise::run(Runtime& runtime, const std::string& type, Device device) const {
  const Routine& found = find_routine(routine);
  std::vector<std::string> lines = calls;
  if (device == Device::cuda) lines.insert(lines.end(), gpu_calls.begin(), gpu_calls.end());
  for (const std::string& line : lines) {
    Constraints constraints = {{"type", {type}}};
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      std::istringstream parts(word);
      std::string name;
      std::getline(parts, name, '=');
      for (std::string value; std::getline(parts, value, ',');) constraints[name].push_back(value);
    }
    // Beside a GPU, the planner would leave few subtree tasks to time.
    if (routine == "spqr") constraints.try_emplace("batches", 1, "no");
    for (const Arguments& arguments : catalogue::calls(found, constraints)) {
      // Sparse QR is run twice by its routine.
      const Outcome outcome = time(runtime, found, arguments, routine == "spqr" ? 1 : 3, 0, std::nullopt);
      if (!outcome.failure.empty())
        throw Error(fmt::format("{}: {}", command_line(found, arguments), outcome.failure));
    }
  }
}

const std::vector<Exercise>& exercises() {
  static const std::vector<std::string> products = {
      "mode=tiled n=96 tile=12,32", "mode=tiled n=576 tile=96,288", "mode=tiled n=1024 tile=512"};
  static const std::vector<std::string> matrix_vector = {"mode=tiled n=128 tile=16,64",
                                                         "mode=tiled n=1024 tile=192,512"};
  static const std::vector<std::string> vectors = {"mode=tiled n=4096 tile=128,1024",
                                                   "mode=tiled n=524288 tile=16384,131072"};
  static const std::vector<std::string> large_products = {"mode=tiled n=4096 tile=2048,4096"};
  static const std::vector<std::string> large_matrix_vector = {"mode=tiled n=4096 tile=4096"};
  static const std::vector<std::string> large_vectors = {"mode=tiled n=8388608 tile=4194304"};
  static const std::vector<Exercise> all = {
      {"spqr",
       {"qr.factorize_subtree", "qr.activate_rows", "qr.assemble_rows", "qr.factorize_panel",
        "qr.apply_reflectors", "qr.pack_rows", "qr.repair_rank", "qr.traverse_fronts", "qr.collect_results",
        "qr.substitute_block", "qr.run_step"},
       {"matrix=grid,stencil n=1000,6000,40000", "matrix=cube n=3000,14000 tile=auto,48,96",
        "matrix=scattered n=300,700,1400 tile=auto,96,240,1152", "matrix=cube n=27000 tile=144,192,384,576",
        "matrix=cube n=8000 k=4,24,40", "matrix=scattered n=200,350,500,900 tile=2048",
        "matrix=cube n=6000,12000 tile=2048", "matrix=scattered n=2400 tile=192,576", "matrix=grid n=160000"},
       10,
       true,
       {"matrix=scattered n=2400,5000 tile=1152,2304"}},
      {"spqr",
       {"qr.list_entries", "qr.factorize_batch", "qr.factorize_front", "qr.repair_batch", "qr.traverse_batch",
        "qr.select_rows"},
       {"batches=yes matrix=grid,cube n=100,2000", "batches=yes,panels matrix=scattered n=100,250",
        "batches=panels matrix=cube n=100,500", "batches=yes matrix=cube n=500,2000 tile=auto,48"},
       0.5,
       true,
       {"batches=yes matrix=grid n=40000,160000", "batches=yes matrix=cube n=8000,27000",
        "batches=yes,panels matrix=scattered n=700,1400", "batches=panels matrix=scattered n=2400,5000",
        "batches=panels matrix=cube n=8000"}},
      {"spcov",
       {"qr.invert_fronts"},
       {"matrix=grid,cube n=1000,6000", "matrix=scattered n=300,700"},
       0.5,
       false},
      {"gemm",
       {"blas.gemm"},
       {products[0], products[1], products[2], "mode=tiled m=1024 n=1024 k=16,64 tile=256,512"},
       1.5,
       true,
       large_products},
      {"syrk", {"blas.syrk"}, products, 0.5, true, large_products},
      {"syr2k", {"blas.syr2k"}, products, 0.5, true, large_products},
      {"trmm", {"blas.trmm"}, products, 0.5, true, large_products},
      {"trsm", {"blas.trsm"}, products, 0.5, true, large_products},
      {"gemv", {"blas.gemv"}, matrix_vector, 0.5, true, large_matrix_vector},
      {"symv", {"blas.symv"}, matrix_vector, 0.5, true, large_matrix_vector},
      {"axpy", {"blas.axpy"}, vectors, 0.5, true, large_vectors},
      {"scal", {"blas.scale"}, {vectors[0] + " alpha=0.5", vectors[1] + " alpha=0.5"}},
      {"dot", {"blas.dot", "blas.sum"}, vectors, 0.5, true, large_vectors},
      {"nrm2", {"blas.nrm2"}, vectors, 0.5, true, large_vectors},
      {"rot", {"blas.rot"}, vectors, 0.5, true, large_vectors},
      {"rotm", {"blas.rotm"}, vectors, 0.5, true, large_vectors},
      {"rotg", {"blas.rotg"}, {"mode=tiled n=40"}, 0, false},
      {"rotmg", {"blas.rotmg"}, {"mode=tiled n=40"}, 0, false},
      {"qr", {"blas.copy", "qr.column_scales"}, {"m=400,4000 n=24,96 tile=16,96,384"}, 0.3, false},
      {"corr",
       {"statistics.measure", "statistics.merge", "statistics.standardize", "statistics.finish",
        "statistics.describe", "statistics.mark_present", "statistics.merge_pairs",
        "statistics.finish_pairs"},
       {"m=200 n=40 tile=10,40 block=50 missing=0,0.1", "m=1200 n=300 tile=50,150 block=600 missing=0,0.1"},
       1,
       false},
      {"spmv",
       {"sparse.multiply", "sparse.multiply_add", "sparse.gather", "sparse.gather_add"},
       {"mode=tiled n=2000 tile=1000 k=1,8 beta=0,1 block=1x1,2x2",
        "mode=tiled n=24000 tile=12000 k=1,4 beta=0,1 block=1x1,2x2",
        "mode=view n=2000,24000,90000 k=1,8 beta=1 block=1x1,2x2 tile=1000,12000",
        "mode=tiled matrix=band n=30000 tile=2000,15000 trans-a=transpose beta=0,1"},
       1.5,
       false,
       {"mode=view n=1000000 beta=0,1 block=1x1,2x2 tile=500000"}},
      {"spconvert",
       {"sparse.compare_triangles", "sparse.measure_band", "sparse.fill_band"},
       {"n=2000,30000 tile=1000,8000 block=2x2-triangle,1x1"},
       0.3,
       false},
      {"spnorm", {"sparse.sum_moduli"}, {"n=2000,30000 tile=1000,8000"}},
      {"sptrsv", {"sparse.substitute"}, {"mode=tiled n=500,4000,30000 k=1,8"}},
  };
  return all;
}

}  // namespace tessera::catalogue
