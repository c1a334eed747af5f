#include "sparse_product/local_operator.hpp"

#include "common/stopwatch.hpp"
#include "sparse_product/plan/plan.hpp"
#include "sparse_product/trial.hpp"
#include "sparse_product/whole_matrix.hpp"

namespace tessera::sparse {
namespace {

template <class T>
Gpus gpus_of(const Machine& machine, const Profile& profile) {
  const WorkerKind kind{Device::cuda};
  Gpus gpus{machine.gpus, profile.cost(codelets<T>().multiply.info(), Work::of<T>(0), kind),
            profile.cost(Overhead::upload, kind), profile.cost(Overhead::download, kind)};
  for (const Gpu& gpu : machine.devices) gpus.memory += matrix_room(gpu);
  gpus.largest_task = static_cast<double>(machine.largest_gpu_task());
  return gpus;
}

}  // namespace

template <class T>
LocalOperator<T>::LocalOperator(Runtime& runtime, SparseView<T> A, const ProductOptions& options,
                                std::optional<Partition> bands)
    : runtime_(runtime), cols_(A.cols), declared_(options.symmetry) {
  Stopwatch stopwatch;
  WholeMatrix<T> whole(runtime, A, options.symmetry);
  require_memory_for_rows(runtime, A.rows);
  const std::shared_ptr<const Profile> profile = runtime.planning_profile();
  const bool may_time = !runtime.machine().reproducible && !bands;
  Plan plan =
      make_plan({.pattern = whole.view(),
                 .type = NumberType::of<T>(),
                 .options = options,
                 .workers = runtime.machine().threads,
                 .least_saving = runtime.machine().replays_graphs() ? brief_replayed_seconds : brief_seconds,
                 .room_for_trials = may_time ? static_cast<double>(runtime.memory_left()) : 0,
                 .is_symmetric = [&] { return whole.symmetry() != Symmetry::as_given; },
                 .gpus = gpus_of<T>(runtime.machine(), *profile)},
                Costs(*profile));
  if (bands) plan.bands = {std::move(*bands)};

  std::vector<std::unique_ptr<BandedMatrix<T>>> forms;
  for (std::size_t k = 0; k < plan.bands.size(); ++k) {
    const FormatEstimate& form = plan.candidates[k];
    const bool hermitian = form.format.one_triangle && whole.symmetry() == Symmetry::hermitian;
    const bool brief =
        !plan.for_gpus && plan.bands[k].tiles() == 1 && form.product_seconds < 2 * brief_seconds;
    forms.push_back(std::make_unique<BandedMatrix<T>>(runtime, whole.view(), form.format, hermitian,
                                                      plan.bands[k], brief));
    forms.back()->device = Device::cpu;
  }
  const std::size_t chosen = forms.size() > 1 ? fastest_of<T>(runtime, forms, A.cols, options) : 0;
  matrix_ = std::move(forms[chosen]);
  std::swap(plan.candidates[0], plan.candidates[chosen]);
  summary_.timed_formats = forms.size() > 1 ? std::ssize(forms) : 0;
  place(plan.for_gpus, options.device);
  summary_.calibrated = plan.calibrated;
  summary_.candidates = std::move(plan.candidates);
  summary_.seconds = stopwatch.lap();
}

template <class T>
void LocalOperator<T>::place(bool on_gpus, std::optional<Device> device) {
  if (on_gpus) matrix_->copy_to_gpus(runtime_);
  matrix_->device = device;
  summary_.bands_on_gpus = matrix_->bands_on_gpus();
  summary_.format = matrix_->band(0).pieces[0].format;
  summary_.fill = matrix_->fill();
  summary_.bytes = matrix_->bytes();
  summary_.bands = matrix_->size();
}

template <class T>
std::vector<Real<T>> LocalOperator<T>::absolute_row_sums() const {
  const BandedMatrix<T>& A = *matrix_;
  std::vector<Real<T>> sums(partition().size());
  const detail::CallScope scope(runtime_);
  Vector<Real<T>> tiles(runtime_, sums, partition());
  for (Index b = 0; b < A.size(); ++b)
    runtime_.submit({.brief = A.brief()}, codelets<T>().sum_moduli, A.band(b), A.storage(b), tiles.tile(b));
  runtime_.wait(tiles);
  return sums;
}

template <class T>
void LocalOperator<T>::update(SparseView<T> A) {
  WholeMatrix<T> whole(runtime_, A, declared_);
  SparseFormat format = summary_.format;
  format.one_triangle = format.one_triangle && whole.symmetry() != Symmetry::as_given;
  const bool hermitian = format.one_triangle && whole.symmetry() == Symmetry::hermitian;
  BandedMatrix<T> converted(runtime_, whole.view(), format, hermitian, partition(), matrix_->brief());
  const std::optional<Device> device = matrix_->device;
  on_views_.forget();
  matrix_->release();
  *matrix_ = std::move(converted);
  place(summary_.bands_on_gpus > 0, device);
}

#define TESSERA_INSTANTIATE(T) template class LocalOperator<T>;
TESSERA_FOR_EACH_SCALAR(TESSERA_INSTANTIATE)
#undef TESSERA_INSTANTIATE

}  // namespace tessera::sparse
