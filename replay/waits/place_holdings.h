#pragma once

#include <list>

#include "replay/waits/recorded_site.h"

namespace fairledger::audit {

// Who holds what on some sets of nodes. A finding asks about the same set at each step, so the answers are kept up to
// date for as long as that is cheaper than counting afresh.
class PlaceHoldings {
 public:
  struct Held {
    Resources total;
    std::vector<Resources> by_party;
    std::map<Name, std::int64_t> runs_by_partition;
  };

  using PartyOf = std::function<std::size_t(const RecordedRun&)>;

  PlaceHoldings(RecordedSite& site, PartyOf party_of) : site_(site), party_of_(std::move(party_of)) {}

  // It lasts until the next call of any function.
  const Held& on(const NodeSet& nodes);
  void note(const RecordedRun& run, int sign);
  void note_config_change();

 private:
  struct Kept {
    NodeSet nodes;
    Held held;
    std::ptrdiff_t changes_unasked = 0;
  };

  bool has_unplaced_work() const { return !site_.unplaced().empty(); }  // now or earlier
  void count(Kept& kept, const RecordedRun& run, int sign);
  Kept counted(const NodeSet& nodes);
  void age();

  RecordedSite& site_;
  PartyOf party_of_;
  std::list<Kept> kept_;
};

}  // namespace fairledger::audit
