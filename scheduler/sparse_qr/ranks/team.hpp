#pragma once

#include <map>
#include <optional>

#include <tessera/detail/messages.hpp>
#include <tessera/runtime.hpp>

namespace tessera::qr {

template <class T>
inline constexpr int scalar_number = (is_complex<T> ? 2 : 0) + (std::same_as<Real<T>, double> ? 1 : 0);

/// Of a dense operand, the columns that the other ranks hold at once.
inline constexpr Index columns_per_step = 48;

/// The ranks as they work on one problem. The first analyses it, decides what is to be factorized or solved,
/// and orders each step on the factors. In a step every rank runs its own part of one graph.
class Team {
 public:
  enum class Step : std::uint8_t {
    leave,
    tell_memory,
    factorize,
    traverse,
    invert,
    fetch,
    take_columns,
    reflect
  };
  struct Order {
    Step step = Step::leave;
    /// Of the factors: the scalar_number of their type, and their ticket.
    int scalar = 0;
    Index ticket = 0;
  };
  /// Stands for one set of factors.
  using Ticket = std::shared_ptr<const Index>;

  explicit Team(Runtime& runtime) : runtime_(runtime) {}

  /// Every rank calls it. The first runs the job, and the others follow its orders. If it throws, all ranks
  /// do.
  void run(const std::function<void()>& job);

  // These are for that job. On any other thread, the team is the one process.

  static int size();
  static Ticket new_ticket();
  /// Has the others take a step, and does the first rank's part of it. Throws Error if the factors are
  /// another team's. A failure in a step ends every rank, as the others would wait for ever.
  static void lead(Step step, int scalar, const Ticket& ticket, const std::function<void()>& part);
  /// Of the first of the other ranks that has less memory left than its entry.
  static std::optional<MemoryError> find_shortage(const char* job, std::span<const std::size_t> bytes);
  static void require_memory(const char* job, std::span<const std::size_t> bytes);

 private:
  static Team& current();
  /// From the first rank to the others, who also drop the factors that it no longer has.
  void pass_order(Order& order);
  void take_step(const std::function<void()>& part);
  void follow();

  static inline thread_local Team* current_ = nullptr;

  Runtime& runtime_;
  /// On the first rank.
  std::vector<std::weak_ptr<const Index>> tickets_;
  Index tickets_given_ = 0;
  /// On the others, by ticket.
  std::map<Index, std::shared_ptr<void>> shares_;
};

/// Every rank calls it. If the job throws on any, all throw what the first of those did.
void succeed_together(Runtime& runtime, const std::function<void()>& job);

}  // namespace tessera::qr
