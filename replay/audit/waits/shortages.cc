#include "replay/audit/waits/shortages.h"

#include "replay/audit/findings.h"

namespace fairledger::audit {

void Shortages::add_shortage(const Name& partition, const Kind& resource, const NodeSet& nodes, Duration length) {
  auto place = shortages_.find({partition, resource});
  if (place == shortages_.end()) {
    place = shortages_.emplace(std::pair(partition, resource), Sums{{queue_.nodes(), resource}}).first;
  }
  Sums& sums = place->second;
  sums.length += length;
  sums.capacity += AmountTime::of(queue_.nodes().size_of(nodes)[resource], length);
  sums.holding.count(nodes, length);
}

void Shortages::add(const std::vector<Waiting>& waiting, Duration length) {
  struct Alike {
    Name partition;
    Kind resource;
    NodeSet nodes;
    std::int64_t jobs = 0;
  };
  std::vector<Alike> groups;
  NodeSet wanted = queue_.nodes().none();
  Resources kinds;
  for (const auto& [likes, usable, jobs] : waiting) {
    // If it would not fit on these nodes anyway, their holders are not the cause.
    const NodeSet nodes = queue_.nodes().fits_when_empty(likes->need, usable) ? usable : queue_.nodes().none();
    const Alike own{likes->partition, queue_.nodes().scarcest(likes->need, nodes), nodes};
    auto group = std::ranges::find_if(groups, [&](const Alike& other) {
      return other.partition == own.partition && other.resource == own.resource && other.nodes == own.nodes;
    });
    group = group == groups.end() ? groups.insert(group, own) : group;
    group->jobs += jobs;
    wanted |= nodes;
    kinds = max(std::move(kinds), likes->need.shape.of_task);
  }
  for (const auto& [partition, resource, nodes, jobs] : groups) {
    add_shortage(partition, nodes.empty() ? Kind() : resource, nodes, length * jobs);
  }
  for (const Resource& each : kinds) {
    wanted_.try_emplace(each.kind, queue_.nodes(), each.kind).first->second.count(wanted, length);
  }
}

void Shortages::note(const RecordedNodes::Run& run, int sign) {
  if (sign < 0) {
    tally(run);
    return;
  }
  std::ranges::for_each(shortages_, [&](auto& entry) { entry.second.holding.start(run); });
  std::ranges::for_each(wanted_, [&](auto& entry) { entry.second.start(run); });
}

void Shortages::tally(const RecordedNodes::Run& run) {
  const Tenant tenant = run.job->tenant();
  for (auto& [key, sums] : shortages_) {
    if (const AmountTime held = sums.holding.end(run); held != AmountTime()) {
      (question_.is_itself(tenant) ? sums.held_by_itself : sums.others[Name(tenant.name(question_.by))]) += held;
      sums.busy += held;
    }
  }
  for (auto& [kind, holding] : wanted_) {
    if (const AmountTime held = holding.end(run); held != AmountTime() && !question_.is_itself(tenant)) {
      held_[run.job].add(kind, held);
    }
  }
}

void Shortages::finish(Waits& waits) {
  std::ranges::for_each(queue_.nodes().runs(), [&](const auto& entry) { tally(entry.second); });
  for (const auto& [key, sums] : shortages_) {
    const auto average = [&sums = sums](AmountTime total) { return AmountSum{total.count / sums.length.count()}; };
    Waits::Shortage& shortage = waits.shortages.emplace_back(Waits::Shortage{
        key.first, key.second, sums.length, average(sums.capacity), average(sums.busy), average(sums.held_by_itself)});
    if (!sums.others.empty()) {
      const auto largest = std::ranges::max_element(sums.others, {}, [](const auto& other) { return other.second; });
      shortage.largest_holder = largest->first;
      shortage.held_by_largest = average(largest->second);
    }
  }
  std::ranges::stable_sort(waits.shortages, std::greater(), &Waits::Shortage::length);
  const auto main = std::ranges::find_if(waits.shortages, [](const auto& each) { return each.resource != Kind(); });
  const Kind resource = main == waits.shortages.end() ? Kind::cpus() : main->resource;

  std::map<Name, std::pair<ResourceTime, WorkOfHolder>> holders;
  for (const auto& [job, used] : held_) {
    auto& [sum, work] = holders[job->name(question_.by)];
    sum += used;
    if (job->part != RecordedJob::Part::offer) {
      work[{job->declared.user, job->declared.job}] += used;
    }
  }
  for (const auto& [name, held] : holders) {
    waits.held_by.push_back({{name}, held.first});
    name_largest_work(held.second, resource, waits.held_by.back());
  }
  keep_largest(waits.held_by, most_holders, [&](const Waits::Holder& holder) { return holder.used[resource]; });
}

}  // namespace fairledger::audit
