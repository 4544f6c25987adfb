#pragma once

#include "replay/waits/holding_time.h"
#include "replay/waits/reasons.h"
#include "replay/waits/summaries.h"
#include "replay/waits/wait_tally.h"

namespace fairledger::audit {

// Tallies what was scarce, and who held it, while jobs waited for resources.
class Shortages {
 public:
  // Jobs of one class that do not fit on the nodes that they may use.
  struct Waiting {
    Name partition;
    NodeSet suitable;  // whether or not they are out
    const site::JobClass* job_class;
    NodeSet usable;
    std::int64_t jobs;
  };

  Shortages(RecordedSite& site, const WaitQuestion& question) : site_(site), question_(question) {}

  void add(const std::vector<Waiting>& waiting, Duration length);
  // Every run must be noted as it starts and ends.
  void note(const RecordedRun& run, int sign);
  // Once. Sets its `shortages` and `held_by`.
  void finish(Waits& waits);

 private:
  struct Sums {
    HoldingTime holding;
    Duration length{};
    AmountTime capacity;
    AmountTime busy;
    AmountTime held_by_itself;
    std::map<Name, AmountTime> others;
  };

  const Name& list_of(const Name& partition, const NodeSet& suitable);
  void add_shortage(const Name& partition, const Name& list, const Kind& resource, const NodeSet& nodes,
                    Duration length);
  void tally(const RecordedRun& run);

  RecordedSite& site_;
  const WaitQuestion& question_;
  std::map<std::tuple<Name, Kind, Name>, Sums> shortages_;  // with the list of nodes, if those are not all
  std::vector<std::pair<NodeSet, Name>> lists_;
  std::map<Kind, HoldingTime> wanted_;  // on the nodes that any of the jobs waits for
  std::map<Name, std::pair<ResourceTime, WorkOfHolder>> holders_;
};

}  // namespace fairledger::audit
