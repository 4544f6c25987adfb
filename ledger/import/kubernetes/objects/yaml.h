#pragma once

#include <string>

namespace fairledger::kubernetes {

// One YAML document as JSON, in which every scalar is a string.
std::string yaml_to_json(const std::string& yaml);

}  // namespace fairledger::kubernetes
