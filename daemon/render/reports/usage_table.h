#pragma once

#include "daemon/render/formats/view.h"
#include "ledger/usage/usage.h"

// The tables of a usage report: in hours for reading, and in exact seconds as CSV.
namespace fairledger::render {

// For reading, the rows past `most_shown` are added up into one.
void write_usage_rows(const View& view, const UsageReport& report, std::size_t most_shown = SIZE_MAX);
void write_role_tree(const View& view, const UsageReport& report, std::size_t most_shown);

}  // namespace fairledger::render
