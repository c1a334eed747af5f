#pragma once

#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include <tessera/access.hpp>
#include <tessera/detail/parameter.hpp>

struct CUstream_st;
struct cublasContext;
struct cusolverDnContext;

namespace tessera {

namespace detail {
struct CudaStream;
}

/// Converts to a cublasHandle_t or a cusolverDnHandle_t, which is made the first time.
template <class Library>
struct LibraryHandle {
  operator Library*() const;

  detail::CudaStream* owner = nullptr;
};
template <>
TESSERA_EXPORT LibraryHandle<cublasContext>::operator cublasContext*() const;
template <>
TESSERA_EXPORT LibraryHandle<cusolverDnContext>::operator cusolverDnContext*() const;

/// What a CUDA body works with. It queues work on the stream and returns without synchronising.
struct TESSERA_EXPORT CudaContext {
  /// A cudaStream_t.
  CUstream_st* stream = nullptr;
  /// They are already on that stream. Leave their settings as they are found.
  LibraryHandle<cublasContext> cublas{};
  LibraryHandle<cusolverDnContext> cusolver{};
  /// The current device, as CUDA numbers it.
  int device = 0;
  const char* task = "";
  detail::CudaStream* state = nullptr;

  /// Device memory for what is queued on the stream from now until the pointer is dropped. The task fails if
  /// it would hold over a quarter of the GPU's limit.
  std::shared_ptr<std::byte> allocate(std::size_t bytes) const;
  /// The same for what a library asks for, which does not count against the limit.
  std::shared_ptr<std::byte> allocate_workspace(std::size_t bytes) const;
  /// The task's second stream, which has a higher priority. It starts after what is queued so far, and the
  /// task ends after both.
  CudaContext fork() const;
  /// What is queued on this stream from now on starts after what is queued on the other so far.
  void wait_for(const CudaContext& other) const;
  /// Throws an Error that names the task and the device.
  [[noreturn]] void fail(std::string_view cause) const;
};

namespace detail {

template <int position, class parameter>
constexpr bool check_parameter() {
  constexpr bool is_copy =
      !std::is_lvalue_reference_v<parameter> || std::is_const_v<std::remove_reference_t<parameter>>;
  static_assert(is_copy,
                "take this parameter by value: a tile is a view, and a number is the task's own copy");
  return is_copy;
}

template <class Result, class... Parameters>
constexpr bool check_parameters(const std::function<Result(Parameters...)>* /*body*/) {
  return []<int... positions>(std::integer_sequence<int, positions...>) {
    return (check_parameter<positions + 1, Parameters>() && ...);
  }
  (std::make_integer_sequence<int, sizeof...(Parameters)>());
}

/// Says in one message what is wrong with a body, if anything is.
template <class Body, class... Parameters>
constexpr bool check_body() {
  if constexpr (std::is_null_pointer_v<Body>) {
    return true;
  } else if constexpr ((std::same_as<Parameters, Unnamed> || ...)) {
    static_assert(!std::same_as<Body, Body>,
                  "a body cannot have an auto parameter: name its type, such as In<double>, which says what "
                  "the task does with it");
  } else if constexpr (std::is_invocable_v<Body&, Parameters...>) {
    static_assert(std::is_invocable_v<const Body&, Parameters...>,
                  "a body cannot be mutable, because all workers share it; take a Scratch<T> for working "
                  "memory");
    return true;
  } else if constexpr (requires(Body body) { std::function(body); }) {
    static_assert(!check_parameters(static_cast<decltype(std::function(std::declval<Body>()))*>(nullptr)),
                  "this body does not take the codelet's parameters");
  } else {
    static_assert(!std::same_as<Body, Body>, "this body does not take the codelet's parameters");
  }
  return false;
}

/// A std::function that checks what it is made from.
template <class Signature>
struct Body;
template <class Result, class... Parameters>
struct Body<Result(Parameters...)> : std::function<Result(Parameters...)> {
  Body() = default;
  template <class Function>
  Body(Function body) : std::function<Result(Parameters...)>(if_sound(std::move(body))) {}

 private:
  template <class Function>
  static auto if_sound(Function body) {
    if constexpr (check_body<Function, Parameters...>()) {
      return body;
    } else {
      return nullptr;
    }
  }
};

}  // namespace detail

/// An operation that tasks run: a name, a CPU body and perhaps a CUDA body. The parameters of the body
/// (see access.hpp) are its signature. A body may run on many workers at once, and may outlive the Codelet.
template <class Signature>
class Codelet;

template <class... Parameters>
class Codelet<void(Parameters...)> {
  struct Bodies {
    CodeletInfo info;
    std::function<void(Parameters...)> cpu;
    std::function<void(CudaContext&, Parameters...)> cuda;
    std::function<Work(Parameters...)> work;
  };

 public:
  Codelet(std::string name, detail::Body<void(Parameters...)> cpu_body)
      : Codelet(CodeletInfo{std::move(name)}, std::move(cpu_body)) {}
  /// With a version, or with estimates of its own.
  Codelet(CodeletInfo info, detail::Body<void(Parameters...)> cpu_body)
      : bodies_(std::make_shared<const Bodies>(Bodies{std::move(info), std::move(cpu_body), {}, {}})) {
    detail::check_codelet(bodies_->info);
  }

  /// Adds a body that takes a CudaContext and then the same parameters. Tasks submitted later may use it.
  Codelet& on_cuda(detail::Body<void(CudaContext&, Parameters...)> cuda_body) requires(
      !(detail::ObjectAccess<Parameters> || ...)) {
    bodies_ = std::make_shared<const Bodies>(
        Bodies{bodies_->info, bodies_->cpu, std::move(cuda_body), bodies_->work});
    return *this;
  }

  /// States a task's work, from the same parameters. It is called at submission, so it may look at the
  /// shapes of tiles but not at their values. Without it, costs go by the size of the task's data.
  Codelet& with_work(detail::Body<Work(Parameters...)> work) {
    bodies_ =
        std::make_shared<const Bodies>(Bodies{bodies_->info, bodies_->cpu, bodies_->cuda, std::move(work)});
    return *this;
  }

  const CodeletInfo& info() const { return bodies_->info; }
  const std::string& name() const { return bodies_->info.name; }
  bool has_cuda_body() const { return static_cast<bool>(bodies_->cuda); }

 private:
  friend class Runtime;

  class Task final : public detail::Task {
   public:
    explicit Task(std::shared_ptr<const Bodies> bodies) : bodies_(std::move(bodies)) {}

    template <class... Arguments>
    void bind(detail::Submission& submission, Arguments&... arguments) {
      // Braces evaluate from left to right, which fixes the order of the accesses.
      new (&stored) Stored{{detail::Parameter<Parameters>::bind(submission, arguments)}...};
    }

    const CodeletInfo& info() const override { return bodies_->info; }
    bool has_cuda_body() const override { return static_cast<bool>(bodies_->cuda); }

    void run(const detail::TaskContext& context) override { call(context, nullptr); }

    std::optional<Work> work(const detail::TaskContext& context) const override {
      if (!bodies_->work) return std::nullopt;
      Work stated;
      call(context, &stated);
      return stated;
    }

   private:
    using Stored = detail::StoredArguments<std::index_sequence_for<Parameters...>, Parameters...>;
    static_assert(std::is_trivially_destructible_v<Stored>);

    /// The one place that turns the stored arguments into parameters, which is much code for each codelet.
    [[gnu::noinline]] void call(const detail::TaskContext& context, Work* stated) const {
      stored.call(context, [&](const Parameters&... parameters) {
        if (stated != nullptr) {
          *stated = bodies_->work(parameters...);
        } else if (context.cuda != nullptr) {
          bodies_->cuda(*context.cuda, parameters...);
        } else {
          bodies_->cpu(parameters...);
        }
      });
    }

    std::shared_ptr<const Bodies> bodies_;
    /// Binding needs the task, so this is made later.
    union {
      Stored stored;
    };
  };

  std::shared_ptr<const Bodies> bodies_;
};

namespace detail {
template <class Function>
struct SignatureOf {
  using Type = void(Unnamed);
};
template <class Function>
requires requires(Function body) {
  std::function(body);
}
struct SignatureOf<Function> {
  template <class Result, class... Parameters>
  static auto strip(std::function<Result(Parameters...)> function)
      -> void (*)(std::remove_cvref_t<Parameters>...);
  using Type = std::remove_pointer_t<decltype(strip(std::function(std::declval<Function>())))>;
};
}  // namespace detail

template <class Function>
Codelet(std::string, Function body) -> Codelet<typename detail::SignatureOf<Function>::Type>;
template <class Function>
Codelet(CodeletInfo, Function body) -> Codelet<typename detail::SignatureOf<Function>::Type>;

}  // namespace tessera
