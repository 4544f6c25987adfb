#pragma once

#include "ledger/import/input/reading.h"
#include "ledger/import/table/table.h"

namespace fairledger::slurm {

// The tables of a site that flags name too, and that site_files.cc reads as files of an import.

bool is_accounts_header(const std::vector<std::string>& names);
Accounts read_accounts_from(Input& input, Findings& findings);

bool is_nodes_header(const std::vector<std::string>& names);
NodeList read_nodes_from(Input& input);

}  // namespace fairledger::slurm
