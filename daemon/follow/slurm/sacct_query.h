#pragma once

#include "daemon/follow/slurm/collection_plan.h"
#include "daemon/follow/slurm/job_options.h"
#include "ledger/period.h"

namespace fairledger::slurm {

// Asks sacct for jobs, so that no text of a tenant's can pass for a row or a field.
class SacctQuery {
 public:
  SacctQuery(const SlurmCommands& commands, std::string cluster)
      : commands_(commands), cluster_(std::move(cluster)), options_(commands) {}

  struct Answer {
    std::vector<JobNumber> numbers;                           // of each row's job
    std::vector<std::pair<JobNumber, Period>> measured_runs;  // that have ended, where Slurm gathers their use
  };

  // Writes the jobs that these options choose into the file, with their steps.
  Answer run_into(const std::filesystem::path& file, const SlurmCommands::Words& choice) const;

  // The options that choose these jobs, a thousand at a time.
  static std::vector<SlurmCommands::Words> choices_of(const std::set<JobNumber>& numbers);

 private:
  SlurmCommands::Words words_for(const SlurmCommands::Words& choice, std::string_view delimiter,
                                 bool with_columns = true) const;
  std::set<JobNumber> confirmed(const std::vector<JobNumber>& numbers) const;
  void drop_lines_of_names(const std::filesystem::path& file) const;

  const SlurmCommands& commands_;
  std::string cluster_;
  JobOptionsSource options_;
};

}  // namespace fairledger::slurm
