#pragma once

#include <deque>
#include <functional>

#include <tessera/catalogue.hpp>
#include <tessera/operand.hpp>
#include <tessera/tessera.hpp>

namespace tessera::catalogue {

/// The options that most routines share, by name. An option that is given whole replaces the shared one.
TESSERA_EXPORT std::vector<Option> options(const std::vector<std::string>& names,
                                           const std::vector<Option>& own = {});

/// A scalar argument, which the trial's mode keeps on the host or in runtime data.
struct Coefficient : Exact {
  const Operand* entry = nullptr;

  template <class T>
  T host() const {
    if constexpr (is_complex<T>) {
      return T(re, im);
    } else {
      return static_cast<T>(re);
    }
  }
  template <class T>
  ValueRef<T> tiled() const {
    return entry != nullptr ? ValueRef<T>(entry->tiled<T>()) : ValueRef<T>(host<T>());
  }
};

/// One call of a routine: what its function works with.
class TESSERA_EXPORT Trial {
 public:
  struct Plan {
    Index runs = 1;
    double seconds = 0;
    bool recorded = false;
    /// With guards in the runtime's memory too, and every entry compared unless the call is very large.
    bool thorough = false;
    std::optional<Device> device{};
  };
  static Outcome conduct(Runtime& runtime, const Routine& routine, const Arguments& arguments,
                         const Plan& plan);

  Runtime& runtime() const { return runtime_; }
  /// Where every task that can is to run.
  std::optional<Device> device() const { return plan_.device; }

  /// The value of an option, or `otherwise` if the routine has no such option.
  std::string text(const std::string& name, const std::string& otherwise = {}) const;
  Index size(const std::string& name) const;
  /// Empty for "auto".
  std::optional<Index> tile(const std::string& name = "tile") const;
  Exact number(const std::string& name) const;
  Operation operation(const std::string& name = "trans-a") const;
  Side side() const { return text("side") == "left" ? Side::left : Side::right; }
  Triangle triangle() const { return text("triangle") == "lower" ? Triangle::lower : Triangle::upper; }
  Diagonal diagonal() const { return text("diagonal") == "unit" ? Diagonal::unit : Diagonal::stored; }
  ScalarType type() const;
  /// Whether the call is on runtime data rather than on plain views.
  bool tiled() const;

  /// Ends the trial as not applicable, for that reason, unless the condition holds.
  static void require(bool condition, const std::string& reason);

  /// Laid out by the options order-NAME, inc-NAME, pad, offset and tile. With an operation, the shape is that
  /// of op(operand).
  Operand& operand(Operand::Shape shape, Operation operation = Operation::none);
  /// The option of that name, or else the value that is given.
  Coefficient coefficient(const std::string& name, std::optional<Exact> value = {}, bool real = false);

  /// Calls visit with a zero of the trial's scalar type.
  template <class Visit>
  void with_type(Visit visit) const {
    if (type().complex) return type().single ? visit(std::complex<float>()) : visit(std::complex<double>());
    with_real_type(visit);
  }
  template <class Visit>
  void with_real_type(Visit visit) const {
    type().single ? visit(0.0F) : visit(0.0);
  }

  /// Runs the call, once or more, and waits for its tasks. The bytes are those of data that are not operands.
  void run(double multiply_adds, const std::function<void()>& call, double other_bytes = 0);
  /// The same for call(Blas<T>).
  template <class Call>
  void run_blas(double multiply_adds, Call call) {
    with_type([&]<class T>(T /*zero*/) {
      const Blas<T> blas(runtime_, {tile()});
      run(multiply_adds, [&] { call(blas); });
    });
  }

  using Entry = std::function<Exact(Index i, Index j)>;
  /// Compares a matrix with its reference, whose entries are sums of about that many terms. Each may differ
  /// by 4 (terms + 4) ε times the magnitude of both, and the whole by the root of that factor in norm.
  void expect(const std::string& name, Index rows, Index cols, Index terms, const Entry& found,
              const Entry& wanted);
  void expect(const Operand& result, Index terms, const Entry& wanted);
  void expect(bool condition, const std::string& failure);

 private:
  Trial(Runtime& runtime, const Arguments& arguments, const Plan& plan);
  void finish();
  void keep_other_tasks();

  Runtime& runtime_;
  const Arguments& arguments_;
  Plan plan_;
  Outcome outcome_;
  std::optional<Recording> recording_;
  std::deque<Operand> operands_;
  Index coefficients_ = 0;
};

/// Checks one call on each back end that is present, or on one, and prints the verdicts. It gives an exit
/// status.
TESSERA_EXPORT int report(Runtime& runtime, const Routine& routine, const Arguments& arguments,
                          std::optional<Device> device);

}  // namespace tessera::catalogue
