#include "replay/waits/shortages.h"
#include "allocator/site/spelling/values.h"

namespace fairledger::audit {

// Empty if they are all nodes of the partition. Pods' nodes are left unnamed, since those come and go.
const Name& Shortages::list_of(const Name& partition, const NodeSet& suitable) {
  static const Name all;
  if (suitable.empty() || site_.nodes().have_labels() || suitable == site_.nodes_at(partition)) {
    return all;
  }
  auto known = std::ranges::find(lists_, suitable, &std::pair<NodeSet, Name>::first);
  if (known == lists_.end()) {
    std::vector<std::string> names;
    suitable.for_each([&](NodeIndex node) { names.emplace_back(site_.nodes()[node].id.text()); });
    known = lists_.emplace(known, suitable, Name(slurm::compress_hosts(names)));
  }
  return known->second;
}

void Shortages::add_shortage(const Name& partition, const Name& list, const Kind& resource, const NodeSet& nodes,
                             Duration length) {
  auto place = shortages_.find({partition, resource, list});
  if (place == shortages_.end()) {
    place = shortages_.emplace(std::tuple(partition, resource, list), Sums{{site_, resource}}).first;
  }
  Sums& sums = place->second;
  sums.length += length;
  sums.capacity += AmountTime::of(site_.nodes().size_of(nodes)[resource], length);
  sums.holding.count(nodes, length);
}

void Shortages::add(const std::vector<Waiting>& waiting, Duration length) {
  struct Alike {
    Name partition;
    Name list;
    Kind resource;
    NodeSet nodes;
    std::int64_t jobs = 0;
  };
  std::vector<Alike> groups;
  NodeSet wanted;
  Resources kinds;
  for (const auto& [partition, suitable, job_class, usable, jobs] : waiting) {
    // If it would not fit on these nodes anyway, their holders are not the cause.
    const NodeSet nodes = site_.fits_when_empty(*job_class, usable) ? usable : NodeSet();
    const Alike own{partition, list_of(partition, suitable), site_.scarcest(*job_class, nodes), nodes};
    auto group = std::ranges::find_if(groups, [&](const Alike& other) {
      return other.partition == own.partition && other.list == own.list && other.resource == own.resource &&
             other.nodes == own.nodes;
    });
    group = group == groups.end() ? groups.insert(group, own) : group;
    group->jobs += jobs;
    wanted |= nodes;
    kinds = max(std::move(kinds), job_class->shape.of_task);
  }
  for (const auto& [partition, list, resource, nodes, jobs] : groups) {
    add_shortage(partition, list, nodes.empty() ? Kind() : resource, nodes, length * jobs);
  }
  for (const Resource& each : kinds) {
    wanted_.try_emplace(each.kind, site_, each.kind).first->second.count(wanted, length);
  }
}

void Shortages::note(const RecordedRun& run, int sign) {
  if (sign < 0) {
    tally(run);
    return;
  }
  std::ranges::for_each(shortages_, [&](auto& entry) { entry.second.holding.start(run); });
  std::ranges::for_each(wanted_, [&](auto& entry) { entry.second.start(run); });
}

void Shortages::tally(const RecordedRun& run) {
  const Tenant tenant = run.tenant();
  for (auto& [key, sums] : shortages_) {
    if (const AmountTime held = sums.holding.end(run); held != AmountTime()) {
      (question_.is_itself(tenant) ? sums.held_by_itself : sums.others[Name(tenant.name(question_.by))]) += held;
      sums.busy += held;
    }
  }
  for (auto& [kind, holding] : wanted_) {
    if (const AmountTime held = holding.end(run); held != AmountTime() && !question_.is_itself(tenant)) {
      auto& [sum, work] = holders_[Name(tenant.name(question_.by))];
      sum.add(kind, held);
      if (!run.is_offer()) {
        work[{run.user, run.id}].add(kind, held);
      }
    }
  }
}

void Shortages::finish(Waits& waits) {
  std::ranges::for_each(site_.runs(), [&](const site::Run* run) { tally(recorded(*run)); });
  for (const auto& [key, sums] : shortages_) {
    const auto average = [&sums = sums](AmountTime total) { return AmountSum{total.count / sums.length.count()}; };
    Waits::Shortage& shortage = waits.shortages.emplace_back(
        Waits::Shortage{std::get<0>(key), std::get<2>(key), std::get<1>(key), sums.length, average(sums.capacity),
                        average(sums.busy), average(sums.held_by_itself)});
    if (!sums.others.empty()) {
      const auto largest = std::ranges::max_element(sums.others, {}, [](const auto& other) { return other.second; });
      shortage.largest_holder = largest->first;
      shortage.held_by_largest = average(largest->second);
    }
  }
  std::ranges::stable_sort(waits.shortages, std::greater(), &Waits::Shortage::length);
  const auto main = std::ranges::find_if(waits.shortages, [](const auto& each) { return each.resource != Kind(); });
  const Kind resource = main == waits.shortages.end() ? Kind::cpus() : main->resource;

  for (const auto& [name, held] : holders_) {
    waits.held_by.push_back({{name}, held.first});
    name_largest_work(held.second, resource, waits.held_by.back());
  }
  keep_largest(waits.held_by, most_holders, [&](const Waits::Holder& holder) { return holder.used[resource]; });
}

}  // namespace fairledger::audit
