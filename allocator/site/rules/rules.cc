#include "allocator/site/rules/rules.h"

#include "allocator/role_path.h"
#include "allocator/text.h"

namespace fairledger::site {
namespace {

template <class Key, class Entry>
const Entry& entry_or_default(const std::map<Key, Entry>& table, const Key& name) {
  static const Entry usual;
  const auto found = table.find(name);
  return found == table.end() ? usual : found->second;
}

// Under PriorityFlags=MAX_TRES, only the dearest of these is billed.
bool lies_on_a_node(const Kind& kind) {
  return !kind.text().starts_with("license/") && !kind.text().starts_with("bb/");
}

}  // namespace

Instant rounded_down(Instant time, Duration step) { return time - (time.time_since_epoch() % step + step) % step; }

Instant PrioritySettings::tick_at(Instant time) const { return rounded_down(time, calc_period); }

Instant PrioritySettings::reset_at(Instant time) const {
  using namespace std::chrono;
  if (reset == Reset::none) {
    return Instant::min();
  }
  const sys_days today = floor<days>(time);
  if (reset == Reset::daily || reset == Reset::weekly) {
    return reset == Reset::daily ? today : today - (weekday(today) - Sunday);
  }
  const year_month_day date(today);
  const unsigned months = reset == Reset::monthly ? 1 : (reset == Reset::quarterly ? 3 : 12);
  return sys_days(date.year() / month((static_cast<unsigned>(date.month()) - 1) / months * months + 1) / 1);
}

const NodeSettings& Rules::node(const AgentId& id) const { return entry_or_default(nodes, id); }
const Partition& Rules::partition(const Name& name) const { return entry_or_default(partitions, name); }
const Qos& Rules::qos(const Name& name) const { return entry_or_default(all_qos, name); }
const Account& Rules::account(const Name& name) const { return entry_or_default(accounts, name); }

Name Rules::account_of(const RoleId& role) const {
  if (accounts.contains(role.name())) {
    return role.name();
  }
  Name last(own_name_of(role.text()));
  const auto found = accounts.find(last);
  return found != accounts.end() && found->second.is_slurms ? last : role.name();
}

Name Rules::parent_of(const Name& account) const {
  if (const auto found = accounts.find(account); found != accounts.end() && found->second.is_slurms) {
    return found->second.parent;
  }
  const RoleId above = fairledger::parent_of(RoleId(account));
  if (!above.empty()) {
    return account_of(above);
  }
  return account == root() ? Name() : root();
}

std::vector<const Association*> Rules::associations_of(const Name& account, const UserId& user,
                                                       const Name& partition) const {
  const auto& users = this->account(account).users;
  auto own = users.find({user, partition});
  own = own == users.end() ? users.find({user, {}}) : own;
  std::vector<const Association*> associations{own == users.end() ? nullptr : &own->second};
  for (Name above = account; !above.empty(); above = parent_of(above)) {
    associations.push_back(&this->account(above));
  }
  return associations;
}

Name Rules::partition_of(const JobSubmitted& job) const {
  const std::string_view list = job.partition.text();
  return list.empty() ? default_partition : Name(list.substr(0, list.find(',')));
}

Name Rules::qos_of(const JobSubmitted& job, const UserId& user) const {
  if (all_qos.contains(job.qos)) {
    return job.qos;
  }
  if (!job.qos.empty()) {
    return Name(lowercase(job.qos.text()));
  }
  for (const Association* association : associations_of(account_of(job.role), user, partition_of(job))) {
    if (association != nullptr && !association->default_qos.empty()) {
      return association->default_qos;
    }
  }
  return Name("normal");
}

absl::InlinedVector<Name, 1> partitions_named_by(const JobSubmitted& job) {
  if (job.partition.text().find(',') == std::string_view::npos) {
    return {job.partition};
  }
  absl::InlinedVector<Name, 1> names;
  for (const std::string_view name : split(job.partition.text(), ",")) {
    if (std::ranges::count(names, Name(name)) == 0) {
      names.emplace_back(name);
    }
  }
  return names.empty() ? decltype(names){Name()} : names;
}

absl::InlinedVector<Name, 1> Rules::partitions_of(const JobSubmitted& job) const {
  absl::InlinedVector<Name, 1> names = partitions_named_by(job);
  names.resize(tries_every_partition ? names.size() : 1);
  return names;
}

Duration Partition::time_limit_of(const JobSubmitted& job) const {
  const bool has_its_own = job.time_limit.value_or(Duration()) > Duration::zero();
  return has_its_own ? *job.time_limit : default_time.value_or(max_time.value_or(unlimited_time));
}

Amount Rules::rounded_cpus(const AgentId& id, Amount asked, Amount all) const {
  const NodeSettings& settings = node(id);
  const std::int64_t step = grain == Grain::socket ? all / Amount::units(settings.sockets) : settings.cpus_of_core;
  const std::int64_t whole = asked.rounded_up_to_unit() / Amount::units(1);
  return step <= 1 ? asked : std::max(asked, std::min(Amount::units((whole + step - 1) / step * step), all));
}

// It must be on one of the lists that name who may, and on none that names who may not.
bool Rules::admits(const Reservation& reservation, const Name& account, const UserId& user) const {
  std::vector<std::pair<const Words*, std::string>> names{{&reservation.users, lowercase(user.text())}};
  for (Name above = account; !above.empty(); above = parent_of(above)) {
    names.emplace_back(&reservation.accounts, lowercase(above.text()));
  }
  const auto is_listed = [&](const std::string& sign) {
    return std::ranges::any_of(names, [&](const auto& each) { return each.first->contains(sign + each.second); });
  };
  const auto denies = [](const std::string& word) { return word.starts_with('-'); };
  return !is_listed("-") && (is_listed("") || (std::ranges::all_of(reservation.users, denies) &&
                                               std::ranges::all_of(reservation.accounts, denies)));
}

Amount Rules::billing_of(const Partition& partition, const Resources& resources, TaskCount nodes) const {
  if (partition.billing_weights.empty()) {
    return resources[Kind::cpus()];
  }
  Amount sum;
  Amount dearest;
  Amount discount;  // by negative weights
  for (const auto& [kind, weight] : partition.billing_weights) {
    const Amount cost = Fraction{std::abs(weight.numerator), weight.denominator}.rounded_down(
        kind == nodes_kind() ? Amount::units(nodes) : resources[kind]);
    if (priority.bills_dearest && lies_on_a_node(kind)) {
      dearest = weight.numerator < 0 ? dearest : std::max(dearest, cost);
    } else {
      Amount& total = weight.numerator < 0 ? discount : sum;
      total = std::min(total + cost, Amount::max());
    }
  }
  return std::min(sum + dearest - discount, Amount::max());
}

}  // namespace fairledger::site
