#include "ledger/usage/prices.h"

#include <fmt/format.h>

namespace fairledger {
namespace {

std::vector<Prices::Part> billed_parts(const ResourceTime& used, const std::set<Kind>& named) {
  AmountTime typed;
  for (const auto& [name, total] : used) {
    typed += is_gpu_type(name) ? total : AmountTime();
  }
  std::vector<Prices::Part> parts;
  for (const auto& [name, total] : used) {
    const AmountTime own = name == Kind::gpus() ? total - typed : total;
    if (own.count > 0 && ((is_shared_out(name) && name != pods_kind()) || named.contains(name))) {
      parts.push_back({name, own});
    }
  }
  return parts;
}

std::string conditions_of(const RateEntry& rate) {
  std::vector<std::string> conditions;
  for (const auto& [key, name] : {std::pair("partition", rate.partition.text()),
                                  {"QOS", rate.qos.text()},
                                  {"role", rate.role.text()},
                                  {"user", rate.user.text()},
                                  {"state", rate.state.text()},
                                  {"node feature", rate.node_feature.text()}}) {
    if (!name.empty()) {
      conditions.push_back(fmt::format("{} {}", key, quote(name)));
    }
  }
  for (const auto& [key, value] : rate.node_labels) {
    conditions.push_back(fmt::format("node label {} = {}", quote(key.text()), quote(value.text())));
  }
  return conditions.empty() ? "" : fmt::format(", for {},", fmt::join(conditions, " and "));
}

}  // namespace

Prices::Prices(const RecordedUse& use, const Rates& rates) : use_(use) { set_for({}, rates); }

// A month's rates may have been journaled before Slurm's names were shown in their one spelling.
Prices::Entry Prices::entry_for(const RateEntry& rate) {
  Entry entry{rate, {}, rate.user};
  std::vector<RoleId> roles = use_.paths_of(rate.role);
  if (use_.history() != nullptr && use_.history()->spellings()) {
    const Spellings& spellings = *use_.history()->spellings();
    entry.respelt_user = UserId(spellings.of(rate.user.name()));
    std::ranges::copy(use_.paths_of(RoleId(spellings.of(rate.role.name()))), std::back_inserter(roles));
  }
  entry.roles = rate.role.empty() ? RoleScope() : RoleScope(std::move(roles));
  if (rate.goes_by_node()) {
    if (config_changes_.empty()) {
      config_changes_ = config_changes_in(use_);
    }
    entry.nodes = RatedNodes(config_changes_, rate);
  }
  return entry;
}

void Prices::set_for(const Period& period, const Rates& rates) {
  List& list = lists_.emplace_back(List{period, {{RateEntry{.prices = rates.prices}}}});
  for (const RateEntry& rate : rates.entries) {
    list.entries.push_back(entry_for(rate));
  }
  for (const Entry& entry : list.entries) {
    std::ranges::for_each(entry.rate.prices, [&](const auto& price) { list.named.insert(price.first); });
  }
}

UsageReport Prices::itemised(UsageQuery query, std::vector<Instant> cuts, const Progress& progress,
                             const JobChoice& jobs) const {
  const auto [by_price, times] = itemising(std::move(query), std::move(cuts));
  return use_.itemised(by_price, times, progress, jobs);
}

std::pair<UsageQuery, std::vector<Instant>> Prices::itemising(UsageQuery query, std::vector<Instant> cuts) const {
  query.keys = query.row_keys();
  query.depth.reset();
  const auto go_by = [&](UsageKey key, bool is_needed) {
    if (is_needed && !query.goes_by(key)) {
      query.keys.push_back(key);
    }
  };
  std::set<Kind> named(query.resources.begin(), query.resources.end());
  for (const List& list : lists_) {
    if (list.period.clipped_to(query.period).empty()) {
      continue;
    }
    named.insert(list.named.begin(), list.named.end());
    for (const Entry& entry : list.entries) {
      const Period period = entry.rate.period.clipped_to(list.period);
      cuts.insert(cuts.end(), {period.from, period.to});
      go_by(UsageKey::role, !entry.rate.role.empty());
      go_by(UsageKey::user, !entry.rate.user.empty());
      go_by(UsageKey::partition, !entry.rate.partition.empty());
      go_by(UsageKey::qos, !entry.rate.qos.empty());
      go_by(UsageKey::state, !entry.rate.state.empty());
      go_by(UsageKey::node, entry.rate.goes_by_node());
      std::ranges::copy(entry.nodes.changes(), std::back_inserter(cuts));
    }
  }
  query.resources.assign(named.begin(), named.end());
  return {std::move(query), std::move(cuts)};
}

std::vector<Prices::Part> Prices::parts_of(const UsageReport::Row& row) {
  const Instant time = row.period.from;
  List& list =
      *std::find_if(lists_.rbegin(), lists_.rend(), [&](const List& each) { return each.period.contains(time); });
  std::vector<Part> parts = billed_parts(row.figures.used, list.named);
  const auto passes = [](const auto& condition, const auto& name) { return condition.empty() || condition == name; };
  for (auto& [rate, roles, respelt_user, matched, nodes] : list.entries) {
    if (!rate.period.contains(time) || !passes(rate.partition, row.group.partition) ||
        !passes(rate.qos, row.group.qos) || !passes(rate.state, row.group.state) ||
        (!passes(rate.user, row.tenant.user) && respelt_user != row.tenant.user) || !roles.has(row.tenant.role) ||
        (rate.goes_by_node() && !nodes.has(AgentId(row.group.node), time))) {
      continue;
    }
    for (Part& part : parts) {
      for (const Kind& name : {is_gpu_type(part.resource) ? Kind::gpus() : Kind(), part.resource}) {
        if (const auto price = rate.prices.find(name); price != rate.prices.end()) {
          part.price = price->second;
          matched.insert(name);
        }
      }
    }
  }
  return parts;
}

Money Prices::cost_of(const UsageReport::Row& row) {
  Note unpriced;
  return cost_of(row, unpriced);
}

Money Prices::cost_of(const UsageReport::Row& row, Note& unpriced) {
  Money cost;
  for (const auto& [resource, used, price] : parts_of(row)) {
    cost += cost_at(price.value_or(Money()), resource, used);
    if (!price) {
      add_unpriced(unpriced, row.tenant, resource, used);
    }
  }
  return cost;
}

Notes Prices::unmatched(const Period& period) const {
  Notes notes;
  const std::vector<Entry>& entries = lists_.front().entries;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const auto& [rate, roles, respelt_user, matched, nodes] = entries[index];
    std::vector<std::string> names;
    for (const auto& [name, price] : rate.prices) {
      if (!matched.contains(name) && !rate.period.clipped_to(period).empty()) {
        names.push_back(fmt::format("{} ({})", name.text(), format_decimal(price.billionths, Money::decimals)));
      }
    }
    if (!names.empty()) {
      notes.push_back(private_note("unmatched_price", "In {}{} the price of {} matches nothing: 0 hours.",
                                   index == 0 ? "[rates]" : fmt::format("[[rate]] number {}", index),
                                   conditions_of(rate), fmt::join(names, " and of ")));
    }
  }
  return notes;
}

Note unpriced_note() {
  return counted_note(note_codes::unpriced, "No price covers {use}, so that use of {resources} costs nothing.");
}

void add_unpriced(Note& note, const Tenant& tenant, const Kind& resource, AmountTime used) {
  Note::Part part{tenant.role, tenant.user, 0};
  part.use.add(resource, used);
  note.add(std::move(part));
}

}  // namespace fairledger
