#pragma once

#include <map>

#include "daemon/follow/slurm/collection_plan.h"
#include "daemon/follow/slurm/slurm_commands.h"
#include "ledger/records/stated_options.h"

namespace fairledger::slurm {

// What a replay needs of jobs beyond the main query. A collection goes on without it where Slurm does not give it.
class JobOptionsSource {
 public:
  // Reads the queue.
  explicit JobOptionsSource(const SlurmCommands& commands);

  // `sacct` is a query for some jobs, without its columns. The rows of the file, which are those jobs, gain two
  // columns. SubmitLine is not among them, since it can hold secrets.
  void add_columns(const std::filesystem::path& file, SlurmCommands::Words sacct, std::string_view delimiter) const;

 private:
  const SlurmCommands& commands_;
  std::map<JobNumber, StatedOptions> queued_;
};

}  // namespace fairledger::slurm
