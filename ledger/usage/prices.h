#pragma once

#include <set>

#include "ledger/usage/rated_nodes.h"

namespace fairledger {

// Which price holds for which use, and when. `use` must outlive it.
class Prices {
 public:
  // A typed GPU is a part of its own, and `gpus` then has only those of no type.
  struct Part {
    Kind resource;
    AmountTime used;
    std::optional<Money> price;
  };

  Prices(const RecordedUse& use, const Rates& rates);
  // Other rates for one period.
  void set_for(const Period& period, const Rates& rates);

  // The query's rows, with further keys and cut at further times, so that each has one price for each resource.
  UsageReport itemised(UsageQuery query, std::vector<Instant> cuts, const Progress& progress,
                       const JobChoice& jobs = {}) const;
  // That query, and its times.
  std::pair<UsageQuery, std::vector<Instant>> itemising(UsageQuery query, std::vector<Instant> cuts = {}) const;

  // Of such a row. What is not shared out, such as `billing`, is a part only if some price names it.
  std::vector<Part> parts_of(const UsageReport::Row& row);
  Money cost_of(const UsageReport::Row& row);
  // Also adds what no price covers to `unpriced`.
  Money cost_of(const UsageReport::Row& row, Note& unpriced);

  // A note for each price of the first rates that is for this period and has matched no part so far.
  Notes unmatched(const Period& period) const;

 private:
  struct Entry {
    RateEntry rate;
    RoleScope roles;
    UserId respelt_user;
    std::set<Kind> matched;
    RatedNodes nodes;
  };
  struct List {
    Period period;
    std::vector<Entry> entries;  // the defaults first
    std::set<Kind> named;
  };

  Entry entry_for(const RateEntry& rate);

  const RecordedUse& use_;
  std::vector<TimedEvent> config_changes_;  // once a rate goes by node
  std::vector<List> lists_;
};

// It counts nothing yet.
Note unpriced_note();
void add_unpriced(Note& note, const Tenant& tenant, const Kind& resource, AmountTime used);

}  // namespace fairledger
