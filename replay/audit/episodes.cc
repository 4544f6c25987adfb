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

bool is_about(const Episode& episode, const Party& party) {
  return episode.with_subroles ? is_within(party.name.text(), episode.tenant.text()) : party.name == episode.tenant;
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
                         .try_emplace(key, Episode{key.first, key.second, stretch_, 0,
                                                   key.first == unmet_guarantee || key.first == breached_limit})
                         .first->second;
  episode.period.to = stretch_.to;
  episode.is_in_partition = episode.is_in_partition || query_.only.partition.empty() ||
                            std::ranges::any_of(tracker.active(), [&](const Party* party) {
                              return is_about(episode, *party) && is_off_its_share_in(query_.only, episode, *party);
                            });
  episode.harm += share * std::chrono::duration<double>(stretch_.length()).count();
}

void EpisodeFinder::see(const ShareTracker& tracker, const Period& stretch) {
  stretch_ = stretch;
  const auto short_by = [&](const Party& party) {
    return std::max(tracker.dominant_share(party.entitled) - tracker.dominant_share(party.use), 0.0);
  };
  double all_short = 0;
  for (const Party* party : tracker.active()) {
    all_short += short_by(*party);
    if (tracker.dominant_share(party->use) < query_.below * tracker.dominant_share(party->entitled) * (1 - 1e-12)) {
      extend(tracker, {starvation, party->name}, short_by(*party));
    }
  }
  if (all_short > 0) {
    for (const Party* party : tracker.active()) {
      see_holder(tracker, *party, all_short - short_by(*party));
    }
  }
  for (const auto& [role, node] : tracker.quotas()) {
    see_quota(tracker, role, *node);
  }
  std::erase_if(open_, [&](const auto& entry) {
    const bool is_over = entry.second.period.to != stretch.to;
    if (is_over) {
      close(entry.second);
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

void EpisodeFinder::close(const Episode& episode) {
  if (episode.period.length() >= query_.lasting || episode.kind == breached_limit) {
    closed_.push_back(episode);
  }
}

std::vector<Episode> EpisodeFinder::finish(const ShareTracker& tracker) {
  for (const auto& [key, episode] : std::exchange(open_, {})) {
    close(episode);
  }
  std::vector<const Party*> asked_about;
  for (const Party& party : tracker.parties()) {
    if (std::ranges::any_of(party.members,
                            [&](const auto& each) { return query_.only.has(each.first, each.second); })) {
      asked_about.push_back(&party);
    }
  }
  std::erase_if(closed_, [&](const Episode& episode) {
    const auto is_subject = [&](const Party* party) { return is_about(episode, *party); };
    return !episode.is_in_partition || (tracker.notes_members && std::ranges::none_of(asked_about, is_subject));
  });
  return std::move(closed_);
}

}  // namespace fairledger::audit
