#pragma once

// What every function of the C API does first: catching exceptions, and checking handles.

#include <fmt/core.h>

#include <memory>
#include <stop_token>

#include <tessera/tessera.h>
#include <tessera/runtime.hpp>

namespace tessera::c {

/// A pointer that C holds is to this base, whatever its type is called there.
struct Handle {
  virtual ~Handle() = default;
};

template <class Value>
struct Held : Handle {
  template <class... Arguments>
  explicit Held(Arguments&&... arguments) : value{std::forward<Arguments>(arguments)...} {}

  Value value;
};

/// Keeps the text of the exception that is being handled, for tessera_error.
tessera_status note_failure() noexcept;

tessera_status guarded(const auto& body) noexcept {
  try {
    body();
    return TESSERA_OK;
  } catch (...) {
    return note_failure();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw InputError(fmt::format("{} is null", name));
  return *pointer;
}

inline const char* required_text(const char* text, const char* name) {
  return &required(text, name);
}

template <class Value>
Value& held(const void* handle, const char* name) {
  auto* const found = dynamic_cast<Held<Value>*>(static_cast<Handle*>(const_cast<void*>(handle)));
  if (found == nullptr)
    throw InputError(fmt::format("{} is {}", name, handle == nullptr ? "null" : "another kind of handle"));
  return found->value;
}

/// Clears the place for a new handle, so that it can be freed even if the call fails.
template <class Opaque>
Opaque*& cleared(Opaque** place) {
  return required(place, "the place for the new handle") = nullptr;
}

template <class Value, class Opaque, class... Arguments>
Value& create(Opaque*& place, Arguments&&... arguments) {
  auto* const made = new Held<Value>(std::forward<Arguments>(arguments)...);
  place = reinterpret_cast<Opaque*>(static_cast<Handle*>(made));
  return made->value;
}

/// C's enumerations count as C++'s do.
template <class Enumeration>
Enumeration checked(int value, Enumeration last, const char* name) {
  if (value < 0 || value > static_cast<int>(last)) throw InputError(fmt::format("{} is no {}", value, name));
  return static_cast<Enumeration>(value);
}
inline Operation from_c(tessera_operation value) {
  return checked(value, Operation::adjoint, "operation");
}
inline Triangle from_c(tessera_triangle value) {
  return checked(value, Triangle::upper, "triangle");
}
inline Diagonal from_c(tessera_diagonal value) {
  return checked(value, Diagonal::unit, "kind of diagonal");
}
inline Side from_c(tessera_side value) {
  return checked(value, Side::right, "side");
}

/// For null, the process's own.
std::shared_ptr<Runtime> runtime_of(tessera_runtime* runtime);
/// The one that this thread obeys.
std::stop_token& current_stop();

}  // namespace tessera::c
