#pragma once

#include <string_view>

#include "allocator/name.h"

namespace fairledger {

// An id of a simulation's own, made from one of the record. Where the two parts are too long for a name together, a
// hash stands for the end of the first.
Name derived_name(std::string_view base, std::string_view suffix);

}  // namespace fairledger
