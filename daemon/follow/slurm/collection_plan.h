#pragma once

#include <optional>
#include <set>

#include "daemon/follow/slurm/site_dump.h"

// What a collection asks Slurm for. docs/import/slurm.md says how it finds the jobs that come late.
namespace fairledger::slurm {

// What Slurm counts its jobs by: JobIDRaw.
enum class JobNumber : std::uint32_t {};
std::optional<JobNumber> job_number_in(std::string_view text);

// Where the ledger's collections have come to.
struct Resumption {
  std::string cluster;
  std::uint64_t collections = 0;
  Period collected = Period::nothing();
  Period last = Period::nothing();  // what the last one added to that
  Instant jobs_owed_from = never;   // by a backlog, or by lines that could not be read
  Instant events_owed_from = never;
  std::set<JobNumber> wanted;    // that have not ended, or are set aside
  Instant wanted_since = never;  // when the first of those was submitted
  std::set<JobNumber> recent;    // all that are known, from the first that was submitted within the last month
};

// Of an empty path, or of a ledger that is yet to be made, it is empty.
Resumption resumption_of(const std::filesystem::path& ledger);

struct CollectionPlan {
  Period period;  // of which the collection will have every job
  Period jobs;    // that, with some time before it
  std::vector<Period> second_looks;
  Period events;
  std::set<JobNumber> wanted;
  Instant wanted_since;
  std::set<JobNumber> recent;
  std::uint64_t turn = 0;  // which picks among the numbers that are missing
};

// `from` is the user's.
CollectionPlan plan_collection(const Resumption& resumption, const Controller& controller, std::optional<Instant> from);

// At most a thousand numbers that Slurm may have given to jobs which are not `known`: the newest, and the others in
// turn.
std::set<JobNumber> missing_numbers(const std::set<JobNumber>& known, std::uint64_t turn);

}  // namespace fairledger::slurm
