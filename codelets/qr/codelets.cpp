#include "codelets/qr/codelets.hpp"

#include "codelets/qr/bodies.hpp"
#include "codelets/qr/repair.hpp"
#ifdef TESSERA_WITH_CUDA
#include "codelets/qr/cuda_bodies.hpp"
#endif

namespace tessera::qr {
namespace {

template <class T>
Codelets<T> make_codelets() {
  const auto repair_rank = [](SharedFactors<T> factors, Index32 front, Band band, InOut<T> r,
                              List<In<Token>> /*children*/,
                              InOut<Token> /*done*/) { settle_pivots(*factors, front, band, r.data()); };
  Codelets<T> all{
      {"qr.factorize_subtree", SubtreeBody<T>::factorize},
      {"qr.activate_rows", TileBodies<T>::activate_rows},
      {"qr.assemble_rows", TileBodies<T>::assemble_rows},
      {"qr.factorize_panel", TileBodies<T>::factorize_panel},
      {"qr.apply_reflectors", TileBodies<T>::apply_reflectors},
      {"qr.pack_rows", TileBodies<T>::pack_rows},
      {"qr.repair_rank", repair_rank},
      {"qr.pass_over_fronts", PassBody<T>::run},
  };
#ifdef TESSERA_WITH_CUDA
  using Cuda = cuda::Bodies<T, cuda::StreamLauncher>;
  all.assemble_rows.on_cuda(Cuda::assemble_rows);
  all.factorize_panel.on_cuda(Cuda::factorize_panel);
  all.apply_reflectors.on_cuda(Cuda::apply_reflectors);
  all.pack_rows.on_cuda(Cuda::pack_rows);
#endif
  return all;
}

}  // namespace

template <class T>
const Codelets<T>& codelets() {
  static const Codelets<T> all = make_codelets<T>();
  return all;
}

#define TESSERA_INSTANTIATE(T) template const Codelets<T>& codelets();
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)

}  // namespace tessera::qr
