#pragma once

#include <vector>

#include "replay/audit/episodes.h"
#include "replay/audit/feeds/feed.h"

namespace fairledger::audit {

// Work like that of one job. With no `needs`, it is all work.
struct WorkLike {
  std::vector<Kind> needs;
  Name partition;  // empty for any
};

// At how many evenly spaced instants of an episode, at least, the tenants are looked at.
enum class Samples : std::int64_t { few = 8, many = 2048, all = INT64_MAX };

// Plays the feed again to learn, for each episode, how much was short, why, and who held it.
std::vector<Finding> findings_of(Feed& feed, Level by, const std::vector<Episode>& episodes, const Progress& progress,
                                 const WorkLike& like = {}, Samples samples = Samples::all);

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
