#pragma once

#include <map>

#include "allocator/event.h"
#include "ledger/records/observed_job.h"

namespace fairledger {

// Which of an observed job's further resources, such as typed GPUs, are shared out: those that the nodes are known to
// have. A cluster that is stated without GPU types so gives the same answers whether or not the jobs have types.
class SharedDetails {
 public:
  explicit SharedDetails(const std::vector<TimedEvent>& config_changes);

  // Those that a role's limit names count too.
  void add_limited(const std::vector<TimedEvent>& config_changes);
  void add(const Kind& name) { since_[name] = Instant::min(); }

  Resources of(const ObservedJob& job) const;

 private:
  std::map<Kind, Instant> since_;
};

}  // namespace fairledger
