#include "replay/whatif/unexplained.h"

#include <absl/container/flat_hash_map.h>

#include "ledger/text/amount_text.h"
#include "replay/waits/wait_tally.h"

namespace fairledger {

void keep_unexplained(const Journal& journal, const ReplayQuery& query, Demand& demand) {
  // Jobs that arrive in the period may wait beyond its end.
  const audit::QueueRecord record =
      audit::queue_record_of(journal, {.period = {query.period.from}, .zone = query.zone});

  // The demand has ids of its own, so a job is known by its user, its size and its wait.
  const auto key_of = [](const JobRow& job) {
    const JobSubmitted& declared = job.spec->declared;
    return std::tuple(job.spec->user, job.submit.time_since_epoch().count(),
                      (declared.resources.by_name()[Kind::cpus()] * declared.tasks).thousandths(),
                      job.eligible_in(job.recorded).time_since_epoch().count(),
                      (job.recorded.started() ? job.recorded.start() : never).time_since_epoch().count());
  };
  absl::flat_hash_map<decltype(key_of({})), Instant> held;
  for (const auto& [index, moment] : audit::last_unexplained(record)) {
    held[key_of(record.jobs[index])] = moment;
  }
  double all_waiting = 0;
  double kept_waiting = 0;
  for (JobRow& job : demand.jobs) {
    const Instant start = job.recorded.started() ? job.recorded.start() : never;
    if (const auto found = held.find(key_of(job)); found != held.end()) {
      job.held_until = found->second;
    }
    if (start != never) {
      const Instant eligible = job.eligible_in(job.recorded);
      all_waiting += static_cast<double>((start - eligible).count());
      kept_waiting += static_cast<double>((std::max(job.release(), eligible) - eligible).count());
    }
  }
  demand.caveats.push_back(private_note(
      "held_back",
      "Each job is held back until the last moment at which it could have started and did not, which fixes {} of the "
      "recorded waiting on both sides. So the baseline comes near the record by construction, and this is the cautious "
      "estimate of a change; a replay without --keep-unexplained is the hopeful one.",
      format_percent(all_waiting > 0 ? kept_waiting / all_waiting : 0)));
  demand.keeps_unexplained = true;
}

}  // namespace fairledger
