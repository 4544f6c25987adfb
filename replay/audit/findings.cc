#include "replay/audit/findings.h"

#include <algorithm>
#include <cmath>

#include "allocator/role_path.h"

namespace fairledger::audit {
namespace {

constexpr std::size_t most_holders = 10;
constexpr std::size_t most_of_a_holder = 5;

template <class Items, class SizeOf>
void keep_largest(Items& items, std::size_t most, SizeOf size_of) {
  std::ranges::stable_sort(items, std::greater(), size_of);
  items.resize(std::min(items.size(), most));
}

class FindingBuilder {
 public:
  explicit FindingBuilder(const Episode& episode)
      : episode_(episode), finding_{episode.kind, episode.tenant, episode.period} {}

  const Period& period() const { return episode_.period; }

  void see(const ShareTracker& tracker, const Feed& feed, const Period& stretch) {
    StretchSums& sums = sums_;
    sums.clear(tracker.size());
    stakes_.resize(tracker.size());
    for (const Party* party : tracker.active()) {
      add_party(tracker, *party, stretch.length(), sums);
    }
    if (episode_.kind == Finding::Kind::unmet_guarantee || episode_.kind == Finding::Kind::breached_limit) {
      measure_against_quota(tracker, sums);
    }
    Vector& free = sums.free;
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      free[r] = std::max(tracker.capacity()[r] - sums.held[r], 0.0);
      used_.add(r, sums.use[r], stretch.length());
      entitled_.add(r, sums.entitled[r], stretch.length());
      excess_.add(r, sums.excess[r], stretch.length());
      const double stake = finding_.is_suffered() ? sums.shortfall[r] + 1e-6 * sums.entitled[r] : sums.excess[r];
      stakes_[r] +=
          tracker.capacity()[r] > 0 ? stake / tracker.capacity()[r] * static_cast<double>(stretch.length().count()) : 0;
    }
    if (std::ranges::any_of(sums.shortfall, [](double amount) { return amount > 0; })) {
      const IsVictim is_victim = [&](std::string_view name) { return is_tenant(name) == finding_.is_suffered(); };
      share_out(tracker, sums, free, feed.obstacles(tracker, stretch.from, is_victim, free), stretch.length());
    }
  }

  void see_run(Level by, const Tenant& tenant, const JobId& job, const Period& run, const Resources& resources) {
    if (const Period part = run.clipped_to(period()); !part.empty() && holders_.contains(Name(tenant.name(by)))) {
      runs_[Name(tenant.name(by))][{tenant.user, job}].add(resources, part.length());
    }
  }

  Finding finish(const ShareTracker& tracker) {
    const auto most_at_stake = static_cast<std::size_t>(
        std::ranges::max_element(stakes_, [](double a, double b) { return a * (1 + 1e-9) < b; }) - stakes_.begin());
    finding_.resource = tracker.size() == 0 ? Kind::cpus() : tracker.names()[most_at_stake];
    finding_.used = used_.named(tracker);
    finding_.entitled = entitled_.named(tracker);
    finding_.excess = excess_.named(tracker);
    for (std::size_t cause = 0; cause < cause_count; ++cause) {
      finding_.causes.at(cause) = causes_.at(cause).named(tracker);
      finding_.shortfall += finding_.causes.at(cause);
    }
    for (const auto& [name, excess] : holders_) {
      finding_.held_by.push_back({name, excess.named(tracker)});
    }
    keep_largest(finding_.held_by, most_holders,
                 [&](const Finding::Holder& holder) { return holder.excess[finding_.resource]; });
    std::ranges::for_each(finding_.held_by, [&](Finding::Holder& holder) { name_work(holder); });
    return std::move(finding_);
  }

 private:
  // The figures of one stretch.
  struct StretchSums {
    void clear(std::size_t resources) {
      for (Vector* vector : {&free, &held, &use, &entitled, &excess, &shortfall, &own_offers, &others_offers}) {
        vector->assign(resources, 0);
      }
    }

    Vector free;
    Vector held;  // by everyone
    Vector use;   // of the tenant; likewise the next two
    Vector entitled;
    Vector excess;
    Vector shortfall;  // of the victims
    Vector own_offers;
    Vector others_offers;
  };

  bool is_tenant(std::string_view name) const {
    return episode_.with_subroles ? is_within(name, episode_.tenant.text()) : name == episode_.tenant.text();
  }

  void add_party(const ShareTracker& tracker, const Party& party, Duration length, StretchSums& sums) {
    const bool is_subject = is_tenant(party.name.text());
    const bool is_victim = is_subject == finding_.is_suffered();

    for (std::size_t r = 0; r < tracker.size(); ++r) {
      const double above = party.offered[r] + std::max(party.use[r] - party.entitled[r], 0.0);
      const double excess = std::max(party.use[r] + party.offered[r] - party.entitled[r], 0.0);
      sums.held[r] += party.use[r] + party.offered[r];
      Vector& offers = is_victim ? sums.own_offers : sums.others_offers;
      offers[r] += party.offered[r];
      sums.shortfall[r] += is_victim ? party.shortfall(r) : 0;
      if (is_subject) {
        sums.use[r] += party.use[r];
        sums.entitled[r] += party.entitled[r];
        sums.excess[r] += episode_.kind == Finding::Kind::hoarding ? party.offered[r] : excess;
      }
      if (!is_victim && above > 0 && excess > 0) {
        holders_[party.name].add(r, excess, length);
      }
    }
  }

  void measure_against_quota(const ShareTracker& tracker, StretchSums& sums) const {
    const RoleId role(episode_.tenant);
    const Subtree subtree = subtree_of(tracker, role);
    const Claimant& node =
        *std::ranges::find(tracker.quotas(), role, [](const auto& entry) { return entry.first; })->second;
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      if (episode_.kind == Finding::Kind::unmet_guarantee) {
        sums.entitled[r] = subtree.guaranteed[r];
        sums.shortfall[r] = std::max(subtree.guaranteed[r] - subtree.use[r], 0.0);
      } else {
        sums.entitled[r] = node.limit[r] == unbounded ? 0 : node.limit[r];
        sums.excess[r] = std::max(subtree.governed[r] - node.limit[r], 0.0);
      }
    }
  }

  // Each cause takes the further part of the shortfall that its resources would have covered. Work needs all its
  // resources at once, so the scarcest decides: free memory is no help while others hold every cpu.
  void share_out(const ShareTracker& tracker, const StretchSums& sums, const Vector& free, const Obstacles& obstacles,
                 Duration length) {
    std::array<double, cause_count> covered{};
    covered.fill(1);
    covered[0] = obstacles.is_down ? 1 : 0;
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      const double own = sums.own_offers[r] + obstacles.refused[r];
      const auto with_free = [&](double part) {
        return sums.own_offers[r] + std::max(obstacles.refused[r], std::min(obstacles.refused[r] + part, free[r]));
      };
      const std::array amounts{own, with_free(obstacles.held_back[r]),
                               with_free(obstacles.held_back[r] + obstacles.fragmented[r]), with_free(free[r]),
                               with_free(free[r]) + sums.others_offers[r]};
      for (std::size_t i = 0;
           i < amounts.size() && sums.shortfall[r] > 0 && tracker.capacity()[r] > 0 && !obstacles.is_down; ++i) {
        covered.at(i + 1) = std::min(covered.at(i + 1), amounts.at(i) / sums.shortfall[r]);
      }
    }
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      double explained = 0;
      for (std::size_t cause = 0; cause < cause_count; ++cause) {
        const double so_far = std::floor(sums.shortfall[r] * covered.at(cause) + 0.5);
        causes_.at(cause).add(r, so_far - explained, length);
        explained = so_far;
      }
    }
  }

  void name_work(Finding::Holder& holder) {
    std::map<UserId, ResourceTime> users;
    for (const auto& [key, used] : runs_[holder.tenant]) {
      users[key.first] += used;
      holder.jobs.push_back({key.second, key.first, used});
    }
    holder.users.assign(users.begin(), users.end());
    keep_largest(holder.users, most_of_a_holder, [&](const auto& user) { return user.second[finding_.resource]; });
    keep_largest(holder.jobs, most_of_a_holder,
                 [&](const Finding::HeldJob& job) { return job.used[finding_.resource]; });
  }

  Episode episode_;
  Finding finding_;
  Totals used_;
  Totals entitled_;
  Totals excess_;
  std::array<Totals, cause_count> causes_;
  StretchSums sums_;
  Vector stakes_;
  std::map<Name, Totals> holders_;
  std::map<Name, std::map<std::pair<UserId, JobId>, ResourceTime>> runs_;
};

}  // namespace

std::vector<Finding> findings_of(Feed& feed, Level by, const std::vector<Episode>& episodes, const Progress& progress) {
  if (episodes.empty()) {
    return {};
  }
  std::vector<FindingBuilder> builders(episodes.begin(), episodes.end());
  Period all = Period::nothing();
  std::ranges::for_each(episodes, [&](const Episode& episode) { all.extend_to(episode.period); });
  std::vector<Period> periods;
  std::ranges::transform(episodes, std::back_inserter(periods), &Episode::period);
  ShareTracker tracker(by, all, [&](const Period& stretch) {
    bool is_settled = false;
    for (std::size_t i = 0; i < periods.size(); ++i) {
      if (periods[i].contains(stretch.from)) {
        if (!is_settled) {
          tracker.settle();
          is_settled = true;
        }
        builders[i].see(tracker, feed, stretch);
      }
    }
  });
  const auto on_run = [&](const Tenant& tenant, const JobId& job, const Period& run, const Resources& resources) {
    for (std::size_t i = 0; i < periods.size(); ++i) {
      if (run.from < periods[i].to && run.to > periods[i].from) {
        builders[i].see_run(by, tenant, job, run, resources);
      }
    }
  };
  feed.play(tracker, on_run, progress);
  std::vector<Finding> findings;
  std::ranges::transform(builders, std::back_inserter(findings),
                         [&](FindingBuilder& builder) { return builder.finish(tracker); });
  return findings;
}

}  // namespace fairledger::audit
