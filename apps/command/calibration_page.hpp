#pragma once

#include <string>

#include <tessera/profile.hpp>

namespace tessera::command {

/// One HTML page with no script and no link, which plots every law of a profile with its samples.
std::string calibration_page(const Profile& profile);

}  // namespace tessera::command
