#include "replay/audit/waits/shortages.h"

#include "replay/audit/findings.h"

namespace fairledger::audit {

void Shortages::add_shortage(const Name& partition, const Kind& resource, const NodeSet& nodes, Duration length) {
  Sums& sums = shortages_[{partition, resource}];
  sums.length += length;
  sums.capacity += AmountTime::of(queue_.nodes().size_of(nodes)[resource], length);
  for (const auto& [index, run] : queue_.nodes().runs()) {
    if (const Amount amount = queue_.nodes().held_on(run, nodes)[resource]; !amount.is_zero()) {
      const Tenant tenant = run.job->tenant();
      AmountTime& sum =
          question_.is_itself(tenant) ? sums.held_by_itself : sums.others[Name(tenant.name(question_.by))];
      sum += AmountTime::of(amount, length);
      sums.busy += AmountTime::of(amount, length);
    }
  }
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
  for (auto entry = queue_.nodes().runs().begin(); !wanted.empty() && entry != queue_.nodes().runs().end(); ++entry) {
    if (!question_.is_itself(entry->second.job->tenant())) {
      for (const auto& [kind, amount] : queue_.nodes().held_on(entry->second, wanted)) {
        if (!kinds[kind].is_zero()) {
          held_[entry->first].add(kind, AmountTime::of(amount, length));
        }
      }
    }
  }
}

void Shortages::finish(Waits& waits) const {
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
  for (const auto& [index, used] : held_) {
    const RecordedJob& job = queue_.record().jobs[index];
    auto& [sum, work] = holders[job.name(question_.by)];
    sum += used;
    if (job.part != RecordedJob::Part::offer) {
      work[{job.declared.user, job.declared.job}] += used;
    }
  }
  for (const auto& [name, held] : holders) {
    waits.held_by.push_back({{name}, held.first});
    name_largest_work(held.second, resource, waits.held_by.back());
  }
  keep_largest(waits.held_by, most_holders, [&](const Waits::Holder& holder) { return holder.used[resource]; });
}

}  // namespace fairledger::audit
