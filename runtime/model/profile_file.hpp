#pragma once

// The JSON of a profile.

#include <tessera/profile.hpp>

namespace tessera::detail {

/// Throws InputError, or the JSON library's exception, with the cause.
Profile::Contents read_profile(const std::filesystem::path& path, const Hardware& hardware);
Profile::Contents read_profile(std::istream& text, const Hardware& hardware);
/// Throws InputError for anything that could not be read back.
std::string profile_text(const Profile::Contents& contents, const Hardware& hardware);

}  // namespace tessera::detail
