#pragma once

#include <algorithm>

#include "replay/audit.h"

// Cuts long results down to what a report shows.
namespace fairledger::audit {

// The edges of at most `most` steps, of a length that people count in.
std::vector<Instant> times_through(const Period& period, int most);

constexpr std::size_t most_holders = 10;

template <class Items, class SizeOf>
void keep_largest(Items& items, std::size_t most, SizeOf size_of) {
  std::ranges::stable_sort(items, std::greater(), size_of);
  items.resize(std::min(items.size(), most));
}

using WorkOfHolder = std::map<std::pair<UserId, JobId>, ResourceTime>;
// Gives the holder its largest users and jobs.
void name_largest_work(const WorkOfHolder& work, const Kind& resource, Finding::Holder& holder);

}  // namespace fairledger::audit
