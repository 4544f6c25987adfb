#pragma once

#include <string_view>
#include "allocator/time.h"

namespace fairledger::sacct {

// Values as sacct spells them, which other tables of jobs often copy.

// Whether a cell says "no value": empty, Unknown, None, UNLIMITED and the like.
bool is_blank(std::string_view cell);
// "[D-]HH:MM:SS" or "MM:SS".
Duration parse_elapsed(std::string_view cell);
// The same, or "MM:SS.mmm". A blank is no time.
Duration parse_cpu_time(std::string_view cell);
// "3:0"
bool is_exit_code(std::string_view cell);

}  // namespace fairledger::sacct
