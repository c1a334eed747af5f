#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <tessera/sparse.hpp>

namespace tessera::test {

using Complex = std::complex<double>;
using testing::HasSubstr;

/// The message of the exception that the call throws.
template <class Exception = InputError, class Call>
std::string refusal(const Call& call) {
  try {
    call();
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

template <class T>
std::vector<T> copy_of(std::span<const T> values) {
  return {values.begin(), values.end()};
}

inline std::string content_of(const std::filesystem::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

/// Gives each test an empty folder of its own.
class FolderTest : public testing::Test {
 protected:
  FolderTest() {
    std::string name = std::filesystem::temp_directory_path() / "tessera-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
    folder = name;
  }
  ~FolderTest() override { std::filesystem::remove_all(folder); }

  std::filesystem::path file(const std::string& content) const {
    std::ofstream(folder / "a", std::ios::binary) << content;
    return folder / "a";
  }

  std::filesystem::path folder;
};

}  // namespace tessera::test
