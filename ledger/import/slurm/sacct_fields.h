#pragma once

#include <optional>
#include <string_view>

#include "ledger/import/input/reading.h"
#include "ledger/import/input/sacct_values.h"
#include "ledger/import/table/table.h"

// The values in Slurm's output.
namespace fairledger::sacct {

std::int64_t parse_count(std::string_view what, std::string_view cell);

// "cpu=4,mem=16G,gres/gpu=2" by the names of allocator/resource_names.h, zeros included. With `exact`, memory that
// sacct has rounded is a BadFile.
Ceiling parse_every_tres(std::string_view cell, bool exact);

// A job's total from ReqMem, which older versions give for each core ("5000Mc") or each node ("5000Mn").
Amount parse_requested_memory(std::string_view cell, std::int64_t cpus, std::optional<std::int64_t> nodes);

// sacct escapes nothing, so a bar in a job's name or command adds fields. This takes them out again. It refuses a row
// where that can be done in two ways that differ in one of the `used` columns. A text that differs between the ways is
// left empty, since part of a command line could end up in it. Only Constraints and SubmitLine are as is likeliest.
void mend_row(Table::Fields& row, const std::vector<std::string>& names, const std::vector<std::size_t>& used);

// For a dump with such texts, whether a line is the rest of one that has a line break. Empty for any other dump.
Table::Continues continuation_test(const Table& table);

// Whether the last cell of a file that lacks its last line break is sure to be whole, or is of no matter.
bool looks_whole(std::string_view column, std::string_view cell);

}  // namespace fairledger::sacct
