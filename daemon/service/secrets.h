#pragma once

#include <filesystem>
#include <string>

namespace fairledger::service {

// 256 random bits, in hex.
std::string new_secret();

// The text of a file of secrets. Refuses one that anyone but its owner may read or write.
std::string read_private_file(const std::filesystem::path& path);

}  // namespace fairledger::service
