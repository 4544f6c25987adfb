#include "replay/audit/findings.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "allocator/role_path.h"
#include "replay/shares/totals.h"

namespace fairledger::audit {
namespace {

class FindingBuilder {
 public:
  FindingBuilder(const Episode& episode, const WorkLike& like, Samples samples)
      : episode_(episode),
        // A power of two, so that episodes at the same time share their samples.
        sample_step_(std::bit_floor(std::max<std::uint64_t>(
            1, static_cast<std::uint64_t>(episode.period.length().count() / static_cast<std::int64_t>(samples))))),
        seen_to_(episode.period.from),
        needs_(like.needs),
        partition_(like.partition),
        finding_{episode.kind, episode.tenant, episode.period} {}

  const Period& period() const { return episode_.period; }

  Instant seen_to() const { return seen_to_; }

  // What holds now is taken to hold up to the first sample at or after `to`.
  void see(const ShareTracker& tracker, const Feed& feed, Instant to) {
    const Duration to_sample((-to.time_since_epoch().count()) & (sample_step_.count() - 1));
    const Period stretch{seen_to_, std::min(to + to_sample, period().to)};
    seen_to_ = stretch.to;
    StretchSums& sums = sums_;
    sums.clear(tracker.size());
    stakes_.resize(tracker.size());
    for (const Party* party : tracker.active()) {
      add_party(tracker, *party, sums);
    }
    if (episode_.kind == Finding::Kind::unmet_guarantee || episode_.kind == Finding::Kind::breached_limit) {
      measure_against_quota(tracker, sums);
    } else if (!needs_.empty()) {
      measure_like_work(tracker, sums);
    }
    Vector& free = sums.free;
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      free[r] = std::max(tracker.capacity()[r] - sums.held[r], 0.0);
      if (!is_needed(tracker, r)) {
        sums.shortfall[r] = 0;
        continue;
      }
      used_.add(r, sums.use[r], stretch.length());
      entitled_.add(r, sums.entitled[r], stretch.length());
      excess_.add(r, sums.excess[r], stretch.length());
      const double stake = finding_.is_suffered() ? sums.shortfall[r] + 1e-6 * sums.entitled[r] : sums.excess[r];
      stakes_[r] +=
          tracker.capacity()[r] > 0 ? stake / tracker.capacity()[r] * static_cast<double>(stretch.length().count()) : 0;
    }
    if (std::ranges::any_of(sums.shortfall, [](double amount) { return amount > 0; })) {
      const IsVictim is_victim = [&](const Name& name) { return is_tenant(name) == finding_.is_suffered(); };
      const Obstacles obstacles = feed.obstacles(tracker, stretch.from, is_victim, free);
      share_out(tracker, sums, obstacles.place ? obstacles.place->free : free, obstacles, stretch.length());
      add_holders(tracker, finding_.is_suffered() && obstacles.place ? obstacles.place->held : nullptr,
                  stretch.length());
    } else if (!finding_.is_suffered()) {
      add_holders(tracker, nullptr, stretch.length());
    }
  }

  void see_run(const Name& holder, const Feed::Run& run) {
    if (const Period part = run.period.clipped_to(period());
        !part.empty() && holders_.contains(holder) &&
        (is_everywhere_ || run.partition.empty() || partitions_.contains(run.partition))) {
      runs_[holder][{run.tenant.user, run.job}].add(run.resources, part.length());
    }
  }

  // Once it has seen its whole period. Returns the holders that it names.
  const std::vector<Finding::Holder>& sum_up(const ShareTracker& tracker) {
    if (std::exchange(is_summed_up_, true)) {
      return finding_.held_by;
    }
    const auto most_at_stake = static_cast<std::size_t>(
        std::ranges::max_element(stakes_, [](double a, double b) { return a * (1 + 1e-9) < b; }) - stakes_.begin());
    finding_.resource = tracker.size() == 0 ? Kind::cpus() : tracker.names()[most_at_stake];
    if (!needs_.empty() && std::ranges::count(needs_, finding_.resource) == 0) {
      finding_.resource = needs_.front();
    }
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
    std::ranges::sort(finding_.held_by, {}, &Finding::Holder::tenant);
    keep_largest(finding_.held_by, most_holders,
                 [&](const Finding::Holder& holder) { return holder.excess[finding_.resource]; });
    return finding_.held_by;
  }

  Finding finish(bool is_imported) {
    for (Finding::Holder& holder : finding_.held_by) {
      name_largest_work(runs_[holder.tenant], finding_.resource, holder);
    }
    const AmountTime idle = finding_.causes.at(static_cast<std::size_t>(Cause::idle))[finding_.resource];
    finding_.is_explained =
        !is_imported || !finding_.is_suffered() || idle <= finding_.shortfall[finding_.resource] - idle;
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

  bool is_tenant(const Name& name) const {
    return episode_.with_subroles ? is_within(name.text(), episode_.tenant.text()) : name == episode_.tenant;
  }

  bool is_needed(const ShareTracker& tracker, std::size_t resource) const {
    return needs_.empty() || std::ranges::count(needs_, tracker.names()[resource]) != 0;
  }

  // What it runs beyond its entitlement in the partitions that have work in the place, up to what it holds there.
  void find_excess_in(const PlaceHoldings::Held& held, const ShareTracker& tracker, const Party& party) {
    excess_of_party_ = party.offered.nearest();
    for (const WorkKind& kind : party.kinds) {
      if (kind.is_active && held.runs_by_partition.contains(kind.partition)) {
        std::ranges::for_each(kind.resources,
                              [&](std::size_t r) { excess_of_party_[r] += kind.running[r] - kind.leaf.entitled[r]; });
      }
    }
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      if (double& excess = excess_of_party_[r]; excess > 0) {
        excess = std::min(std::floor(excess + 0.5),
                          static_cast<double>(held.by_party[party.index][tracker.names()[r]].thousandths()));
      }
    }
  }

  void add_holders(const ShareTracker& tracker, const PlaceHoldings::Held* in_place, Duration length) {
    is_everywhere_ |= in_place == nullptr;
    if (in_place != nullptr) {
      std::ranges::for_each(in_place->runs_by_partition, [&](const auto& entry) { partitions_.insert(entry.first); });
    }
    for (const Party* party : tracker.active()) {
      const bool holds_nothing_there = in_place != nullptr && (party->index >= in_place->by_party.size() ||
                                                               in_place->by_party[party->index].empty());
      if (holds_nothing_there || is_tenant(party->name) == finding_.is_suffered()) {
        continue;
      }
      if (in_place != nullptr) {
        find_excess_in(*in_place, tracker, *party);
      }
      Totals* totals = nullptr;
      for (std::size_t r = 0; r < tracker.size(); ++r) {
        const double excess =
            in_place != nullptr ? excess_of_party_[r] : party->use[r] + party->offered[r] - party->entitled[r];
        if (excess > 0 && is_needed(tracker, r)) {
          totals = totals == nullptr ? &holders_[party->name] : totals;
          totals->add(r, excess, length);
        }
      }
    }
  }

  // What others were offered and gave back lies free until the next cycle, and they are charged with it.
  Vector declined_by_others(const ShareTracker& tracker, const Obstacles& obstacles, Duration length) {
    Vector sum(tracker.size());
    for (const auto& [tenant, resources] : obstacles.declined) {
      const Vector amounts = tracker.vector_of(resources);
      for (std::size_t r = 0; r < tracker.size(); ++r) {
        sum[r] += amounts[r];
        if (amounts[r] > 0 && is_needed(tracker, r) && finding_.is_suffered()) {
          holders_[tenant].add(r, amounts[r], length);
        }
      }
    }
    return sum;
  }

  void add_party(const ShareTracker& tracker, const Party& party, StretchSums& sums) {
    const bool is_subject = is_tenant(party.name);
    const bool is_victim = is_subject == finding_.is_suffered();
    Vector& offers = is_victim ? sums.own_offers : sums.others_offers;

    for (std::size_t r = 0; r < tracker.size(); ++r) {
      sums.held[r] += party.use[r] - party.set_apart[r] + party.offered[r];
      offers[r] += party.offered[r];
      sums.shortfall[r] += is_victim ? party.shortfall(r) : 0;
      if (is_subject) {
        sums.use[r] += party.use[r];
        sums.entitled[r] += party.entitled[r];
        sums.excess[r] += episode_.kind == Finding::Kind::hoarding
                              ? party.offered[r]
                              : std::max(party.use[r] + party.offered[r] - party.entitled[r], 0.0);
      }
    }
  }

  void measure_like_work(const ShareTracker& tracker, StretchSums& sums) const {
    const auto is_like = [&](const WorkKind& kind) {
      const bool has_gpus =
          std::ranges::any_of(kind.resources, [&](std::size_t r) { return tracker.names()[r] == Kind::gpus(); });
      return kind.is_active && has_gpus == (std::ranges::count(needs_, Kind::gpus()) != 0) &&
             (partition_.empty() || kind.partition.empty() || kind.partition == partition_);
    };
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      double use = 0;
      double entitled = 0;
      for (const Party* party : tracker.active()) {
        for (const WorkKind& kind : party->kinds) {
          if (is_tenant(party->name) && is_like(kind)) {
            use += kind.running[r];
            entitled += kind.leaf.entitled[r];
          }
        }
      }
      sums.use[r] = use;
      sums.entitled[r] = std::floor(entitled + 0.5);
      sums.shortfall[r] = std::max(sums.entitled[r] - use, 0.0);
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
    const Vector declined = declined_by_others(tracker, obstacles, length);
    covered[0] = obstacles.is_down ? 1 : 0;
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      const double own = sums.own_offers[r] + obstacles.refused[r];
      const auto with_free = [&](double part) {
        return sums.own_offers[r] + std::max(obstacles.refused[r], std::min(obstacles.refused[r] + part, free[r]));
      };
      const double unusable = obstacles.held_back[r] + obstacles.fragmented[r];
      const std::array amounts{own, with_free(obstacles.held_back[r]), with_free(unusable),
                               with_free(std::max(unusable, free[r] - declined[r] - obstacles.refused[r])),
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

  const Episode& episode_;
  Duration sample_step_;
  Instant seen_to_;
  bool is_summed_up_ = false;
  const std::vector<Kind>& needs_;
  Name partition_;
  Finding finding_;
  Totals used_;
  Totals entitled_;
  Totals excess_;
  std::array<Totals, cause_count> causes_;
  StretchSums sums_;
  Vector stakes_;
  Vector excess_of_party_;
  absl::flat_hash_map<Name, Totals> holders_;
  std::set<Name> partitions_;  // in which the holders held what was wanted
  bool is_everywhere_ = false;
  std::map<Name, WorkOfHolder> runs_;
};

Instant start_of(const FindingBuilder* builder) { return builder->period().from; }

// The builders come in the order of their starts.
void build(Feed& feed, Level by, const std::vector<FindingBuilder*>& by_start, const Precision& precision,
           const Progress& progress) {
  Period all = Period::nothing();
  std::ranges::for_each(by_start, [&](const FindingBuilder* builder) { all.extend_to(builder->period()); });
  const auto seen_to = std::mem_fn(&FindingBuilder::seen_to);
  std::vector<FindingBuilder*> due = by_start;  // a heap, with the one that has seen least on top
  std::erase_if(due, [](const FindingBuilder* builder) { return builder->period().empty(); });
  std::ranges::make_heap(due, std::greater(), seen_to);
  ShareTracker tracker(
      by, all,
      [&](const Period& stretch) {
        for (bool is_settled = false; !due.empty() && due.front()->seen_to() < stretch.to; is_settled = true) {
          if (!is_settled) {
            tracker.settle();
          }
          std::ranges::pop_heap(due, std::greater(), seen_to);
          due.back()->see(tracker, feed, stretch.to);
          if (due.back()->seen_to() == due.back()->period().to) {
            due.pop_back();
          } else {
            std::ranges::push_heap(due, std::greater(), seen_to);
          }
        }
      },
      precision.exact_work, precision.figures);
  std::optional<absl::flat_hash_map<Name, std::vector<FindingBuilder*>>> naming;  // each holder
  std::vector<Instant> latest_ends;                                               // of the builders up to each
  std::ranges::for_each(by_start, [&](const FindingBuilder* builder) {
    latest_ends.push_back(std::max(builder->period().to, latest_ends.empty() ? Instant::min() : latest_ends.back()));
  });
  const auto on_run = [&](const Feed::Run& run) {
    if (feed.tells_of_runs_last && !naming) {
      naming.emplace();
      for (FindingBuilder* builder : by_start) {
        for (const Finding::Holder& holder : builder->sum_up(tracker)) {
          (*naming)[holder.tenant].push_back(builder);
        }
      }
    }
    const Name holder(run.tenant.name(by));
    const std::vector<FindingBuilder*>& told = naming ? (*naming)[holder] : by_start;
    const auto over = naming ? 0 : std::ranges::upper_bound(latest_ends, run.period.from) - latest_ends.begin();
    for (auto builder = told.begin() + over; builder != told.end() && start_of(*builder) < run.period.to; ++builder) {
      (*builder)->see_run(holder, run);
    }
  };
  feed.play(tracker, on_run, progress);
  std::ranges::for_each(by_start, [&](FindingBuilder* builder) { builder->sum_up(tracker); });
}

}  // namespace

std::vector<Finding> findings_of(Feed& feed, Level by, const std::vector<Episode>& episodes, const Progress& progress,
                                 const Precision& precision, const WorkLike& like) {
  const std::vector<Period> slices = feed.slices();
  std::deque<FindingBuilder> builders;
  std::vector<std::vector<FindingBuilder*>> groups(slices.size());  // by the slice in which they begin
  for (const Episode& episode : episodes) {
    if (!episode.finding) {
      const auto slice =
          std::ranges::upper_bound(slices.begin(), slices.end() - 1, episode.period.from, {}, &Period::to);
      groups[static_cast<std::size_t>(slice - slices.begin())].push_back(
          &builders.emplace_back(episode, like, precision.samples));
    }
  }
  std::erase(groups, std::vector<FindingBuilder*>());
  std::vector<Instant> starts;
  for (std::vector<FindingBuilder*>& group : groups) {
    std::ranges::stable_sort(group, {}, start_of);
    starts.push_back(start_of(group.front()));
  }
  play_from_each(feed, starts, progress, [&](std::size_t index, Feed& own, const Progress& part) {
    build(own, by, groups[index], precision, part);
  });
  std::vector<Finding> findings;
  findings.reserve(episodes.size());
  auto builder = builders.begin();
  for (const Episode& episode : episodes) {
    findings.push_back(episode.finding ? *episode.finding : (builder++)->finish(feed.is_imported));
  }
  return findings;
}

}  // namespace fairledger::audit
