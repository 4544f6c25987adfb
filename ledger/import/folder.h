#pragma once

#include <filesystem>

#include "ledger/import/input/reading.h"

namespace fairledger {

// Visits each file of a folder that is not hidden, and that no slurm.conf there includes. It refuses the folder before
// the first visit if a file is of no known kind. The site's files come first, and `collect`'s note sets the zone.
void for_each_file_in(const std::filesystem::path& folder, const ReadOptions& options, const Progress& progress,
                      const std::function<void(Input&, const ReadOptions&)>& visit);

// The settings, nodes, QOS and accounts in a folder, or in one file. Jobs and outages there are passed over.
Site read_site(const std::filesystem::path& path);

}  // namespace fairledger
