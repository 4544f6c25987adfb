#pragma once

#include <deque>

#include "allocator/site/order/decayed_usage.h"
#include "allocator/site/order/priority.h"
#include "ledger/period.h"
#include "ledger/records/observed_job.h"

namespace fairledger {

// Finds the jobs whose recorded priority is so far below ours that their users must have lowered it.
class Niceness {
 public:
  // The rules must outlive it. It judges no job that ended before `from`.
  Niceness(const site::Rules& rules, const std::map<AgentId, Resources>& nodes, Instant from);

  // Each job up to the end of the period, since all count in fair share.
  void see(const ObservedJob& job, const Resources& requested, bool is_of_period);
  void conclude();

  // 0 for most.
  std::int32_t nice_of(const ObservedJob& job) const;

 private:
  using Identity = std::pair<JobId, Duration::rep>;  // with its submit time
  struct Change {
    Instant time;
    std::size_t place;
    std::int64_t rate;
  };
  struct Judged {
    Identity identity;
    std::size_t kind;  // its user's jobs that ask for the same
    std::size_t place;
    Period wait;
    site::Points fixed;
    std::int64_t recorded;
    std::int64_t ours = 0;  // at first the most that it can be; then the lower of those at the two ends of its wait
  };

  void work_out_ours();

  const site::Rules& rules_;
  site::Limits limits_;
  Instant from_;
  site::ClusterSize cluster_;
  std::map<Name, Resources> partitions_;
  site::DecayedUsage usage_;
  std::deque<Change> changes_;
  std::deque<Judged> jobs_;
  absl::flat_hash_map<std::pair<UserId, Resources>, std::size_t> kinds_;
  absl::flat_hash_map<Identity, std::int32_t> nice_;
};

}  // namespace fairledger
