#pragma once

#include <absl/container/inlined_vector.h>

#include <optional>
#include <string>
#include <vector>

#include "allocator/state.h"
#include "ledger/history/vocabulary.h"
#include "ledger/journal.h"
#include "ledger/resource_time.h"
#include "ledger/text/time_text.h"
#include "replay/demand/job_fold.h"
#include "replay/demand/past_use.h"

// What was wanted of a cluster, apart from what it got: the input of a simulation.
namespace fairledger {

// A task that is running when the demand begins. It stays where it is, and ends when it did.
struct OngoingTask {
  AllocatorState::Task task;
  std::optional<JobSubmitted> job;
  Instant end;
};

// Jobs that become eligible a moment after some others are all over.
struct Chain {
  std::vector<JobId> before;
  std::vector<JobId> after;
  Duration delay{};
};

struct Demand {
  std::vector<TimedEvent> config_changes;  // policy, agents and frameworks, in time order
  JobTable jobs;                           // by arrival, with ids of their own
  Notes caveats;                           // what the history cannot answer, to be said first
  Notes notes;                             // what had to be assumed
  std::vector<std::string> missing;        // what a simulation needs, and the ledger lacks
  std::vector<Chain> chains;
  Period period;                    // that was asked for
  std::vector<Outage> outages;      // of whole nodes, as they were recorded
  Period span = Period::nothing();  // of the record
  bool from_import = false;
  Vocabulary words;
  bool keeps_unexplained = false;

  // Set if it begins in the middle of a record. Jobs that arrived before then are waiting.
  std::optional<Instant> resumes_at;
  std::vector<OngoingTask> ongoing;
  std::vector<AllocatorState::OpenOffer> open_offers;
  std::vector<AllocatorState::GrantCount> grant_counts;
  PastUse past;  // only where Slurm's scheduler needs it

  // The same jobs as a scenario changes them. Null if it does not.
  std::shared_ptr<const Demand> changed;
};

// Takes the demand out of decided history, record by record.
class DemandCollector {
 public:
  DemandCollector(bool is_simulated, const Period& period);

  void follow(const Record& record);
  Demand finish();

 private:
  Period period_;
  Demand demand_;
  bool is_at_end_ = false;
  JobFold fold_;
};

// The demand that arrived in the period, or was waiting at its start. Its notes give times in `zone`.
// Imported jobs hold their GPUs of the `limited` types as such, so that a limit on those binds.
Demand demand_of(const Journal& journal, const Period& period, const Zone& zone, const Progress& progress = {},
                 const std::vector<Kind>& counted = {}, const std::set<Kind>& limited = {}, bool with_use = false);

// How long a job's tasks run in a simulation, in the order in which they are launched.
struct TaskLengths {
  struct Run {
    TaskCount count = 0;
    Duration length{};
    bool is_assumed = false;  // the record does not show them running to their own end, so they end at a withdrawal
  };

  // Those that the record does not show to their end get the job's duration, else its time limit, else the rest of the
  // record, and no less than they are known to have run.
  static TaskLengths of(const JobRow& job, Instant record_end);

  absl::InlinedVector<Run, 1> runs;
};

// Sorts the jobs, tells apart those that share an id, and notes how many lengths are guesses.
void settle_jobs(Demand& demand);

// An id of a simulation's own, made from one of the record. Where the two parts are too long for a name together, a
// hash stands for the end of the first.
Name derived_name(std::string_view base, std::string_view suffix);

}  // namespace fairledger
