#include "allocator/queue/slurm/forecast.h"

#include <algorithm>
#include "allocator/queue/slurm/selection.h"

namespace fairledger::slurm {
namespace {

constexpr Duration first_batch = std::chrono::seconds(30);

// The time limits of the work on some nodes.
class EndsOn {
 public:
  EndsOn(site::Nodes& nodes, const NodeSet& usable)
      : nodes_(nodes), usable_(usable), most_looked_at_(2 * usable.size()) {}

  // The last at or before the time, and the first after it.
  std::pair<Instant, Instant> around(Instant time) {
    // Where most work is on other nodes, it is quicker to ask each of these.

    const site::Nodes::Ends& ends = nodes_.ends();
    const auto later = ends.upper_bound({time, site::unknown_node});
    std::int64_t looked_at = 0;
    auto next = later;
    while (next != ends.end() && !usable_.contains(next->second) && ++looked_at < most_looked_at_) {
      ++next;
    }
    auto last = std::make_reverse_iterator(later);
    while (last != ends.rend() && !usable_.contains(last->second) && ++looked_at < most_looked_at_) {
      ++last;
    }
    return looked_at < most_looked_at_
               ? std::pair(last == ends.rend() ? Instant::min() : last->first, next == ends.end() ? never : next->first)
               : node_by_node(time);
  }

 private:
  std::pair<Instant, Instant> node_by_node(Instant time) {
    Instant last = Instant::min();
    Instant next = never;
    usable_.for_each([&](NodeIndex node) {
      const std::vector<site::Nodes::Step>& steps = nodes_.future_of(node);
      const auto later = std::ranges::upper_bound(steps, time, {}, &site::Nodes::Step::time);
      last = later == steps.begin() ? last : std::max(last, std::prev(later)->time);
      next = later == steps.end() ? next : std::min(next, later->time);
    });
    return {last, next};
  }

  site::Nodes& nodes_;
  const NodeSet& usable_;
  std::int64_t most_looked_at_;
};

// Each batch is at least twice as long as the last, and takes at most one end beyond its own. So one that has two ends
// in its second half is always reached, whatever came before. Returns such a batch that is over before `time`, or else
// the first.
Duration batch_before(Instant time, Instant base, EndsOn& ends) {
  Duration batch = first_batch;
  while (time > base + 2 * batch) {
    batch *= 2;
  }
  const Instant last = batch == first_batch ? base : ends.around(base + batch).first;
  return last > base + batch / 2 && ends.around(last - Duration(1)).first > base + batch / 2 ? batch : first_batch;
}

// Where the jobs would go once the work that is due by then has ended, if they would fit.
std::optional<NodeSet> nodes_by(Instant time, const internal::Cluster& cluster, site::State& site, const JobClass& jobs,
                                const NodeSet& usable) {
  site::Nodes& nodes = site.nodes();
  const NodeSet with_room = nodes.with_room_by(*jobs.need, usable, time);
  const auto free_on = [&](NodeIndex node) -> const site::Amounts& {
    return time == Instant::min() ? nodes[node].free : nodes.free_by(node, time);
  };
  if (!suffices(jobs, with_room, free_on)) {
    return std::nullopt;
  }
  return with_room.has_in_common(with_room, jobs.shape.nodes + 1)
             ? nodes_of(select_nodes(cluster, site, jobs, jobs.shape, with_room, free_on))
             : with_room;
}

}  // namespace

bool Forecasts::find(const internal::Cluster& cluster, site::State& site, const JobClass& jobs, Instant first_room,
                     Instant soon, Instant latest, Known& known) {
  EndsOn ends(site.nodes(), known.usable);
  Instant next = known.first_end = ends.around(Instant::min()).second;
  const Instant base = next == never ? never : site::rounded_down(std::max(next, soon), first_batch) + first_batch;
  for (Duration batch = next == never ? first_batch : batch_before(first_room, base, ends); next != never;) {
    const bool has_its_own = next <= base + batch;
    Instant last;
    std::tie(last, next) = ends.around(std::max(next, base + batch));
    // Slurm sees that a batch is over only by the end that follows one on these nodes.
    if (has_its_own && next != never) {
      const bool goes_on = site.nodes().next_end_after(last) <= base + batch;
      known.next_ends.push_back(goes_on ? NextEnd{last, last, base + batch} : NextEnd{last, base + batch, never});
      if (goes_on) {
        std::tie(last, next) = ends.around(next);
      }
    }
    if (std::max(last, soon) > latest) {
      break;
    }
    if (auto nodes = last >= first_room ? nodes_by(last, cluster, site, jobs, known.usable) : std::nullopt) {
      known.forecast = {std::max(last, soon), *std::move(nodes)};
      return true;
    }
    const Instant following = next == never ? base : site.nodes().next_end_after(last);
    Instant passed = last;
    for (batch *= 2; following > base + batch; batch *= 2) {
      passed = base + batch;
    }
    known.next_ends.push_back({last, passed, base + batch});
  }
  return false;
}

std::optional<Forecast> Forecasts::start_on(const internal::Cluster& cluster, site::State& site, const JobClass& jobs,
                                            const NodeSet& usable, Instant now, Instant latest) {
  constexpr std::size_t most_kept = 64;
  // Work that is past its limit is taken to end at any moment.
  const Instant soon = now + std::chrono::seconds(1);
  site::Nodes& nodes = site.nodes();
  const Instant first_room =
      site.fits_when_empty(jobs, usable) ? nodes.earliest_room(*jobs.need, usable, jobs.shape.nodes, latest) : never;
  if (const auto chosen =
          first_room == Instant::min() ? nodes_by(first_room, cluster, site, jobs, usable) : std::nullopt) {
    return Forecast{now, *chosen};
  }
  if (first_room == never || soon > latest) {
    return std::nullopt;
  }
  if (changes_seen_ != nodes.changes()) {
    const NodeSet changed = known_.empty() ? NodeSet() : nodes.changed_since(changes_seen_);
    std::erase_if(known_, [&](const Known& known) { return known.usable.meets(changed); });
    changes_seen_ = nodes.changes();
  }
  const auto still_holds = [&](const NextEnd& end) {
    const Instant next = nodes.next_end_after(end.time);
    return next > end.after && next <= end.by;
  };
  if (const auto known = std::ranges::find(known_, usable, &Known::usable); known != known_.end()) {
    if (known->first_end >= soon && std::ranges::all_of(known->next_ends, still_holds)) {
      return known->forecast.start <= latest ? std::optional(known->forecast) : std::nullopt;
    }
    known_.erase(known);
  }
  Known known{usable};
  if (!find(cluster, site, jobs, first_room, soon, latest, known)) {
    return std::nullopt;
  }
  if (known.first_end >= soon && known_.size() < most_kept) {
    known_.push_back(known);
  }
  return std::move(known.forecast);
}

}  // namespace fairledger::slurm
