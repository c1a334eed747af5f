#pragma once

#include <tessera/dense_qr.hpp>

#include "sparse_qr/caller.hpp"
#include "sparse_qr/ranks/team.hpp"

namespace tessera::qr {

/// The QR factorization of a tall dense matrix that the first rank of a Team makes a few columns at a time,
/// and never holds whole. Each rank keeps the reflectors of one block of columns, and the first has R.
template <class T>
class SharedDenseQR {
 public:
  using Columns = std::function<DenseMatrix<T>(Index first, Index count)>;

  /// A narrow matrix takes fewer of the ranks. Throws MemoryError first if one of them lacks the room.
  SharedDenseQR(const Caller& caller, const char* job, Index rows, Index cols, int ranks,
                const Columns& columns);

  const DenseMatrix<T>& r() const { return r_; }
  /// X ← Qᴴ X
  void multiply_by_adjoint_q(DenseMatrix<T>& X) const { reflect(X, static_cast<int>(blocks_.tiles())); }

  /// Another rank's part of a step.
  static void follow(Runtime& runtime, Team::Step step, std::shared_ptr<void>& held);

 private:
  /// The rows of a block that lie under the triangles of those before it.
  struct Block {
    std::vector<T> gathered;
    std::optional<DenseQR<T>> factors;

    /// Returns its triangle once it has all its columns.
    DenseMatrix<T> take(Runtime& runtime, MatrixView<const T> columns, Index width,
                        std::stop_token stop = {});
  };

  /// With the reflectors of so many blocks.
  void reflect(DenseMatrix<T>& X, int blocks) const;

  // Every rank calls these two.
  static void pass_round(Runtime& runtime, const Block& own, DenseMatrix<T>& X, int blocks);
  static DenseMatrix<T> hand_over(Runtime& runtime, Block& own, DenseMatrix<T> columns, int rank,
                                  Index width);

  Runtime* runtime_;
  Partition blocks_;
  Team::Ticket ticket_;
  Block own_;
  DenseMatrix<T> r_;
};

}  // namespace tessera::qr
