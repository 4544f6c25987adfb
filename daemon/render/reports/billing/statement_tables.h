#pragma once

#include "daemon/render/reports/sections.h"
#include "ledger/statement.h"

namespace fairledger::render {

// For reading. Those that would have no rows are left out.
// It says so if charges are among them.
const char* adjustments_label(const Statement& statement);

std::vector<TableSection> statement_sections(const View& outer, const Statement& statement);

// Its lines, credits and adjustments as one table, or else its jobs.
void write_statement_csv(const View& view, const Statement& statement);

// Exactly, to nine decimals.
std::string exact_hours(const Kind& resource, AmountTime used);

}  // namespace fairledger::render
