#include <cstring>

#include "matrices.hpp"
#include "values.hpp"

namespace tessera::c {
namespace {

struct Data {
  std::shared_ptr<Runtime> runtime;
  std::variant<TiledMatrix<double>, TiledMatrix<float>, TiledMatrix<std::complex<double>>,
               TiledMatrix<std::complex<float>>, TiledMatrix<Index>>
      matrix;
};

struct Recorded {
  std::shared_ptr<Runtime> runtime;
  Graph graph;
};

const Graph& graph_of(const tessera_graph* graph) {
  return held<Recorded>(graph, "the graph").graph;
}

/// What a task keeps beside its tiles.
struct Call {
  std::array<std::uint8_t, TESSERA_MOST_TILES> types;
  alignas(16) std::array<std::byte, TESSERA_MOST_ARGUMENT_BYTES> argument;
};

/// A tile's sizes count its own elements, so one signature serves every type.
using Read = List<In<std::byte>>;
using Written = List<Out<std::byte>>;
using Modified = List<InOut<std::byte>>;
constexpr std::string_view mode_letters = "rwm";

struct UsersCodelet {
  std::string modes;
  Codelet<void(Call, Read, Written, Modified)> codelet;
};

struct Body {
  std::string name;
  std::string modes;
  tessera_body function;

  void operator()(const CudaContext& gpu, const Call& call, Read read, Written written,
                  Modified modified) const {
    std::array<tessera_dense, TESSERA_MOST_TILES> tiles{};
    std::array<Index, 3> taken{};
    for (std::size_t k = 0; k < modes.size(); ++k) {
      const MatrixView<const std::byte> tile = modes[k] == 'r' ? MatrixView<const std::byte>(read[taken[0]++])
                                               : modes[k] == 'w'
                                                   ? MatrixView<const std::byte>(written[taken[1]++])
                                                   : MatrixView<const std::byte>(modified[taken[2]++]);
      tiles[k] =
          tessera_columns(static_cast<tessera_type>(call.types[k]), tile.rows(), tile.cols(), tile.data());
      tiles[k].col_step = tile.stride();
    }
    const tessera_task task{tiles.data(), call.argument.data(), gpu.stream,
                            gpu.stream != nullptr ? static_cast<cublasContext*>(gpu.cublas) : nullptr};
    if (const char* const cause = function(&task))
      throw Error(fmt::format("task '{}' failed: {}", name, cause));
  }
};

}  // namespace
}  // namespace tessera::c

using namespace tessera;
using namespace tessera::c;

tessera_status tessera_data_create(tessera_runtime* runtime, const tessera_dense* matrix, int64_t tile_rows,
                                   int64_t tile_cols, tessera_data** data) {
  return guarded([&] {
    tessera_data*& place = cleared(data);
    const std::shared_ptr<Runtime> running = runtime_of(runtime);
    const Partition rows(required(matrix, "the matrix").rows, tile_rows == 0 ? untiled : tile_rows);
    const Partition cols(matrix->cols, tile_cols == 0 ? untiled : tile_cols);
    const auto make = [&]<class T>(T) {
      if (matrix->data == nullptr) {
        create<Data>(place, running, TiledMatrix<T>(*running, rows, cols));
        return;
      }
      const StridedView<T> view = view_of<T>(matrix, "the matrix");
      if (!view.is_column_major()) throw InputError("data for tasks must be stored by columns");
      const MatrixView<T> columns(view.data(), view.rows(), view.cols(),
                                  view.cols() > 1 ? view.col_step() : view.rows());
      create<Data>(place, running, TiledMatrix<T>(*running, columns, rows, cols));
    };
    matrix->type == TESSERA_INDEX ? make(Index{}) : with_scalar(matrix->type, make);
  });
}

tessera_status tessera_data_wait(tessera_data* data, tessera_dense* view) {
  return guarded([&] {
    Data& own = held<Data>(data, "the data");
    std::visit(
        [&]<class T>(TiledMatrix<T>& matrix) {
          own.runtime->wait(matrix);
          if (view == nullptr) return;
          *view = tessera_columns(type_of<T>, matrix.rows(), matrix.cols(), matrix.view().data());
          view->col_step = matrix.view().stride();
        },
        own.matrix);
  });
}

tessera_status tessera_codelet_create(const char* name, const char* modes, tessera_body cpu,
                                      tessera_body cuda, tessera_codelet** codelet) {
  return guarded([&] {
    tessera_codelet*& place = cleared(codelet);
    const Body body{required_text(name, "the name"), required_text(modes, "the text of the modes"), cpu};
    if (body.modes.size() > TESSERA_MOST_TILES ||
        body.modes.find_first_not_of(mode_letters) != std::string::npos)
      throw InputError(
          fmt::format("modes are up to {} of the letters r, w and m, not '{}'", TESSERA_MOST_TILES, modes));
    if (cpu == nullptr) throw InputError(fmt::format("codelet '{}' needs a CPU body", name));
    Codelet wrapped(name, [body](Call call, Read read, Written written, Modified modified) {
      body({}, call, read, written, modified);
    });
    if (cuda != nullptr) wrapped.on_cuda(Body{name, modes, cuda});
    create<UsersCodelet>(place, body.modes, wrapped);
  });
}

tessera_status tessera_submit(tessera_runtime* runtime, const tessera_codelet* codelet,
                              const tessera_tile* tiles, const void* argument, size_t argument_bytes,
                              int priority) {
  return guarded([&] {
    const UsersCodelet& own = held<UsersCodelet>(codelet, "the codelet");
    Call call{};
    if (argument_bytes > call.argument.size())
      throw InputError(
          fmt::format("an argument has at most {} bytes, not {}", call.argument.size(), argument_bytes));
    if (argument_bytes > 0)
      std::memcpy(call.argument.data(), required_text(static_cast<const char*>(argument), "the argument"),
                  argument_bytes);
    std::array<std::vector<Tile<std::byte>>, 3> by_mode;
    for (std::size_t k = 0; k < own.modes.size(); ++k) {
      const tessera_tile& tile = (&required(tiles, "the list of tiles"))[k];
      std::visit(
          [&]<class T>(TiledMatrix<T>& matrix) {
            call.types[k] = type_of<T>;
            by_mode[mode_letters.find(own.modes[k])].emplace_back(
                matrix.tile(tile.row, tile.col).data_handles()[0]);
          },
          held<Data>(tile.data, "a tile's data").matrix);
    }
    runtime_of(runtime)->submit(Priority{priority}, own.codelet, call, by_mode[0], by_mode[1], by_mode[2]);
  });
}

tessera_status tessera_wait(tessera_runtime* runtime) {
  return guarded([&] { runtime_of(runtime)->wait(); });
}

tessera_status tessera_record(tessera_runtime* runtime, tessera_status (*submit)(void*), void* user,
                              tessera_graph** graph) {
  tessera_status submitted = TESSERA_OK;
  const tessera_status recorded = guarded([&] {
    tessera_graph*& place = cleared(graph);
    if (submit == nullptr) throw InputError("the function that submits is null");
    const std::shared_ptr<Runtime> running = runtime_of(runtime);
    Graph kept = running->record([&] { submitted = submit(user); });
    if (submitted == TESSERA_OK) create<Recorded>(place, running, std::move(kept));
  });
  return submitted != TESSERA_OK ? submitted : recorded;
}

tessera_status tessera_graph_launch(const tessera_graph* graph, int64_t times) {
  return guarded([&] { graph_of(graph).launch(times); });
}

tessera_status tessera_graph_launch_until(const tessera_graph* graph, const tessera_tile* flag,
                                          int64_t limit) {
  return guarded([&] {
    std::visit(
        [&]<class T>(TiledMatrix<T>& matrix) {
          if constexpr (std::is_arithmetic_v<T>) {
            graph_of(graph).launch_until(matrix.tile(flag->row, flag->col), limit);
          } else {
            throw InputError("a flag cannot be complex");
          }
        },
        held<Data>(required(flag, "the flag").data, "the flag's data").matrix);
  });
}

tessera_status tessera_graph_run(const tessera_graph* graph) {
  return guarded([&] { graph_of(graph).run(); });
}

tessera_status tessera_graph_summary(const tessera_graph* graph, tessera_values** summary) {
  return guarded([&] {
    Values values;
    values.set("tasks", static_cast<double>(graph_of(graph).size()));
    values.set("graphviz", graph_of(graph).graphviz());
    give(std::move(values), &cleared(summary));
  });
}
