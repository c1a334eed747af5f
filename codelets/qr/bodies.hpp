#pragma once

// The bodies of the codelets. codelets.hpp says what each does.

#include "codelets/qr/codelets.hpp"
#include "codelets/qr/column_scales.hpp"
#include "codelets/workers.hpp"

namespace tessera::qr {

template <class T>
Rows<T> rows_of(const MatrixView<T>& tile) {
  return {tile.data(), tile.stride()};
}

template <class T>
struct SubtreeBody {
  static void factorize(SharedFactors<T> factors, Subtree subtree, List<In<T>> passed_in, Out<T> r,
                        Out<T> reflectors, Out<T> passed_out, Scratch<T> scratch, List<In<Token>> children,
                        Out<Token> done);
  static void list_entries(SharedFactors<T> factors, Index32 first, In<BatchFront> batch, Out<Index32> places,
                           Out<T> values);
  static void repair(SharedFactors<T> factors, Subtree subtree, InOut<T> r, Out<Token> done);
};

template <class T>
struct TileBodies {
  static void activate_rows(SharedFactors<T> factors, Index32 index, TileRow row, List<In<T>> passed_in,
                            List<Out<T>> tiles);
  static void assemble_rows(PassedBand passed, TileRow row, In<Index32> rows_in_parent,
                            In<Index32> columns_in_parent, In<T> values, List<InOut<T>> tiles);
  static void factorize_panel(PanelPart part, In<Index32> stair, List<InOut<T>> tiles, Out<T> reflectors);
  static void apply_reflectors(PanelPart part, Index32 column, Product product, In<Index32> stair,
                               In<T> reflectors, List<InOut<T>> tiles);
  static void pack_rows(Band band, TileRow row, List<In<T>> tiles, Out<T> packed);
};

template <class T>
struct PassBody {
  static void run(In<Object<PassState<T>>> state, Index32 first, Index32 end, Scratch<T> scratch,
                  List<In<Token>> before, Out<Token> done);
  static void invert(In<Object<InverseState<T>>> state, Index32 first, Index32 end, List<In<Token>> before,
                     Out<Token> done);
};

template <class T>
struct ColumnScales {
  static constexpr const char* name = "qr.column_scales";

  static Work work(auto&&... /*parameters*/) { return {}; }
  static void run(auto worker, List<Part<In<T>>> parts, StridedView<Real<T>> scales) {
    for (Index k = 0; k < parts.size(); ++k) {
      worker.launch(scales.rows(),
                    ScalesKernel<tessera::cuda::Number<T>>{k == 0, entries_of(parts[k]), entries_of(scales)});
    }
  }
};

}  // namespace tessera::qr
