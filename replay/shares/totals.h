#pragma once

#include "ledger/resource_time.h"
#include "replay/shares/share_tracker.h"

namespace fairledger::audit {

// Resource-seconds by the numbers of a tracker's resources.
class Totals {
 public:
  void add(std::size_t resource, Int128 thousandths, Duration length) {
    if (thousandths == 0) {
      return;
    }
    if (resource >= totals_.size()) {
      totals_.resize(resource + 1);
    }
    totals_[resource] += AmountTime::of(AmountSum{thousandths}, length);
  }
  void add(std::size_t resource, double thousandths, Duration length) { add(resource, to_count(thousandths), length); }
  ResourceTime named(const ShareTracker& tracker) const;

 private:
  std::vector<AmountTime> totals_;
};

// Each party's figures over time. A stretch costs only as much as has changed in it.
class PartyTotals {
 public:
  struct Row {
    Totals used;
    Totals entitled;
    Totals shortfall;
    Totals excess;
  };

  // The tracker is settled, as it was for each stretch before.
  void see(const ShareTracker& tracker, const Period& stretch);
  // By the parties' indexes.
  std::vector<Row> finish();

 private:
  struct Open {
    Instant since;
    std::vector<std::pair<Int128, Int128>> used_and_entitled;
  };

  void close(std::size_t party, Instant end);

  std::vector<Row> rows_;
  std::vector<Open> open_;
  Instant seen_to_;
};

}  // namespace fairledger::audit
