#include "replay/audit/episodes.h"

#include <algorithm>
#include <cmath>

#include "allocator/role_path.h"

namespace fairledger::audit {
namespace {

using enum Finding::Kind;

// Less than this part of the cluster on offer is no hoard worth a finding.
constexpr double least_hoard = 0.01;

// The share of the cluster by which `more` exceeds `less`.
double share_above(const ShareTracker& tracker, const Vector& more, const Vector& less) {
  return tracker.dominant_share([&](std::size_t r) { return more[r] - less[r]; });
}

double short_by(const ShareTracker& tracker, const Party& party) {
  return std::max(tracker.dominant_share(party.entitled) - tracker.dominant_share(party.use), 0.0);
}

bool is_about(const Episode& episode, const Name& party) {
  return episode.with_subroles ? is_within(party.text(), episode.tenant.text()) : party == episode.tenant;
}

bool lasts(const Episode& episode, const AuditQuery& query) {
  return episode.period.length() >= query.lasting || episode.kind == breached_limit;
}

void go_on_to(Instant time, double share, Episode& episode) {
  episode.harm += share * std::chrono::duration<double>(time - std::exchange(episode.period.to, time)).count();
}

// Whether it goes short in the partition, or for a holder, whether it runs anything there.
bool is_off_its_share_in(const Narrowing& only, const Episode& episode, const Party& party) {
  return std::ranges::any_of(party.kinds, [&](const WorkKind& kind) {
    const auto is_near = [](double running, double entitled) { return entitled < running + 0.5; };
    return kind.is_active && only.has_partition(kind.partition) &&
           (!Finding::is_suffered(episode.kind) || !std::ranges::equal(kind.leaf.running, kind.leaf.entitled, is_near));
  });
}

}  // namespace

Subtree subtree_of(const ShareTracker& tracker, const RoleId& role) {
  Subtree subtree(tracker.size());
  const Claimant* node = nullptr;
  for (const auto& [path, quota] : tracker.quotas()) {
    node = path == role ? quota : node;
  }
  for (const Party* party : tracker.active()) {
    if (is_within(party->name.text(), role.text())) {
      subtree.is_active = true;
      for (std::size_t r = 0; r < tracker.size(); ++r) {
        subtree.use[r] += party->use[r];
        subtree.governed[r] += party->use[r] + party->offered[r] - party->revocable[r];
      }
    }
  }
  for (std::size_t r = 0; node != nullptr && subtree.is_active && r < tracker.size(); ++r) {
    subtree.guaranteed[r] = std::floor(std::min(node->guarantee[r], node->demand[r] * node->guaranteed) + 0.5);
  }
  return subtree;
}

void EpisodeFinder::extend(const ShareTracker& tracker, const Key& key, double share) {
  Episode& episode = open_
                         .try_emplace(key, Episode{key.first,
                                                   key.second,
                                                   {stretch_.from, stretch_.from},
                                                   0,
                                                   key.first == unmet_guarantee || key.first == breached_limit})
                         .first->second;
  go_on_to(stretch_.to, share, episode);
  episode.is_in_partition =
      episode.is_in_partition || query_.only.partition.empty() ||
      std::ranges::any_of(tracker.active(), [&](const Party* party) {
        return is_about(episode, party->name) && is_off_its_share_in(query_.only, episode, *party);
      });
}

void EpisodeFinder::see_party(const ShareTracker& tracker, const Party& party) {
  const bool starves =
      tracker.dominant_share(party.use) < query_.below * tracker.dominant_share(party.entitled) * (1 - 1e-12);
  auto open = starving_.find(party.index);
  if (open != starving_.end()) {
    go_on_to(stretch_.from, open->second.short_by, open->second.episode);
    if (!starves) {
      close(tracker, open->second.episode);
      starving_.erase(open);
    }
  } else if (starves) {
    open = starving_.emplace(party.index, Starvation{{starvation, party.name, {stretch_.from, stretch_.from}}}).first;
  }
  if (starves) {
    open->second.short_by = short_by(tracker, party);
    Episode& episode = open->second.episode;
    episode.is_in_partition =
        episode.is_in_partition || query_.only.partition.empty() || is_off_its_share_in(query_.only, episode, party);
  }
}

void EpisodeFinder::see_holders(const ShareTracker& tracker) {
  double all_short = 0;
  std::ranges::for_each(tracker.active(), [&](const Party* party) { all_short += short_by(tracker, *party); });
  for (const Party* party : tracker.active()) {
    see_holder(tracker, *party, all_short - short_by(tracker, *party));
  }
}

void EpisodeFinder::see(const ShareTracker& tracker, const Period& stretch) {
  stretch_ = stretch;
  std::ranges::for_each(tracker.changed(), [&](const Party* party) { see_party(tracker, *party); });
  if (tracker.has_offers() || !tracker.single_grants().empty() || !open_.empty()) {
    see_holders(tracker);
  }
  for (const auto& [role, node] : tracker.quotas()) {
    see_quota(tracker, role, *node);
  }
  std::erase_if(open_, [&](const auto& entry) {
    const bool is_over = entry.second.period.to != stretch.to;
    if (is_over) {
      close(tracker, entry.second);
    }
    return is_over;
  });
}

// Holding much is a fault only while others go short.
void EpisodeFinder::see_holder(const ShareTracker& tracker, const Party& party, double others_short) {
  if (others_short < 1e-6) {
    return;
  }
  if (const double offered = tracker.dominant_share(party.offered); offered >= least_hoard) {
    extend(tracker, {hoarding, party.name}, std::min(offered, others_short));
  }
  const double held = tracker.dominant_share([&](std::size_t r) { return party.use[r] + party.offered[r]; });
  const double entitled = tracker.dominant_share(party.entitled);
  const auto is_far_above = [&](double share) { return share * query_.below > entitled * (1 + 1e-12); };
  const auto leaps = [&](const ShareTracker::SingleGrant& grant) {
    return grant.party == &party && grant.share_before <= entitled && is_far_above(grant.share_after);
  };
  if (is_far_above(held) &&
      (open_.contains({overshoot, party.name}) || std::ranges::any_of(tracker.single_grants(), leaps))) {
    extend(tracker, {overshoot, party.name}, std::min(held - entitled, others_short));
  }
}

void EpisodeFinder::see_quota(const ShareTracker& tracker, const RoleId& role, const Claimant& node) {
  const Subtree subtree = subtree_of(tracker, role);
  if (const double unmet = share_above(tracker, subtree.guaranteed, subtree.use); unmet > 0) {
    extend(tracker, {unmet_guarantee, role.name()}, unmet);
  }
  if (!std::ranges::equal(subtree.governed, node.limit, std::less_equal())) {
    extend(tracker, {breached_limit, role.name()}, share_above(tracker, subtree.governed, node.limit));
  }
}

void EpisodeFinder::close(const ShareTracker& tracker, const Episode& episode) {
  if (lasts(episode, query_) || episode.period.from == tracker.period().from ||
      episode.period.to == tracker.period().to) {
    closed_.push_back(episode);
  }
}

SliceEpisodes EpisodeFinder::finish(const ShareTracker& tracker) {
  for (auto& [party, open] : starving_) {
    go_on_to(stretch_.to, open.short_by, open.episode);
    close(tracker, open.episode);
  }
  std::ranges::for_each(open_, [&](const auto& entry) { close(tracker, entry.second); });
  SliceEpisodes found{std::move(closed_)};
  for (const Party& party : tracker.parties()) {
    if (std::ranges::any_of(party.members,
                            [&](const auto& each) { return query_.only.has(each.first, each.second); })) {
      found.asked_about.insert(party.name);
    }
  }
  return found;
}

std::vector<Episode> joined(const std::vector<SliceEpisodes>& slices, const AuditQuery& query) {
  std::vector<Episode> all;
  std::set<Name> asked_about;
  std::map<std::pair<Finding::Kind, Name>, std::size_t> latest;
  for (const SliceEpisodes& slice : slices) {
    asked_about.insert(slice.asked_about.begin(), slice.asked_about.end());
    for (const Episode& episode : slice.episodes) {
      const auto [place, is_first] = latest.try_emplace({episode.kind, episode.tenant});
      if (is_first || all[place->second].period.to != episode.period.from) {
        place->second = all.size();
        all.push_back(episode);
      } else {
        Episode& earlier = all[place->second];
        earlier.period.to = episode.period.to;
        earlier.harm += episode.harm;
        earlier.is_in_partition |= episode.is_in_partition;
      }
    }
  }
  const bool is_narrowed = !query.only.role.empty() || !query.only.user.empty();
  std::erase_if(all, [&](const Episode& episode) {
    return !lasts(episode, query) || !episode.is_in_partition ||
           (is_narrowed &&
            std::ranges::none_of(asked_about, [&](const Name& party) { return is_about(episode, party); }));
  });
  return all;
}

}  // namespace fairledger::audit
