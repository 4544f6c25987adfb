#pragma once

#include "ledger/import/input/reading.h"

namespace fairledger::slurm {

// Slurm's files of KEY=VALUE: a slurm.conf, and the output of `scontrol show config`, `show partition` and `show node`,
// with or without -o. Only what bears on scheduling is kept, so no secret is.

bool looks_like_conf(std::string_view start);
// Into `findings.site`. An Include is looked for by its name, beside the file.
void read_conf(Input& input, const Zone& zone, Findings& findings);
// The names of the files that it includes. Nothing for a file of another kind.
std::vector<std::string> files_included_by(Input& input);

}  // namespace fairledger::slurm
