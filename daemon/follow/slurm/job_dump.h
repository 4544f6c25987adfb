#pragma once

#include <set>

#include "daemon/follow/slurm/slurm_commands.h"
#include "ledger/journal.h"

namespace fairledger::slurm {

// Writes every job that touches the period into the folder, in pieces that are small enough for slurmdbd. `unfinished`
// are the ids of jobs whose end is wanted, whenever it was.
void dump_jobs(const SlurmCommands& commands, const std::string& cluster, const Period& period,
               std::set<std::string> unfinished, const std::filesystem::path& folder, const Progress& progress);

}  // namespace fairledger::slurm
