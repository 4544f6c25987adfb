#pragma once

#include <vector>

#include "replay/audit/episodes.h"
#include "replay/audit/feeds/feed.h"
#include "replay/waits/summaries.h"

namespace fairledger::audit {

// Work like that of one job. With no `needs`, it is all work.
struct WorkLike {
  std::vector<Kind> needs;
  Name partition;  // empty for any
};

// At how many evenly spaced instants of an episode, at least, the tenants are looked at.
enum class Samples : std::int64_t { few = 32, many = 2048, all = INT64_MAX };

struct Precision {
  Samples samples = Samples::all;
  ExactWork exact_work = ExactWork::all;
  Figures figures = Figures::shortfalls;
};

// Plays the feed again to learn, for each episode, how much was short, why, and who held it.
std::vector<Finding> findings_of(Feed& feed, Level by, const std::vector<Episode>& episodes, const Progress& progress,
                                 const Precision& precision, const WorkLike& like = {});

}  // namespace fairledger::audit
