#include "ledger/usage/row_grid.h"

#include "allocator/role_path.h"

namespace fairledger {

RowGrid::RowGrid(const UsageQuery& query, const Period& period, std::vector<RoleId> role_paths)
    : query_(query), starts_{period.from, period.to}, keys_(query.row_keys()), filter_(query, std::move(role_paths)) {
  for (const UsageKey key : keys_) {
    has_key_.set(static_cast<std::size_t>(key));
  }
  if (query.every && !period.empty()) {
    starts_ = query.zone.boundaries(period, *query.every, UsageQuery::max_periods);
    // A row names its whole calendar period, unless the query itself cuts that short.
    starts_.front() = std::max(starts_.front(), query.period.from);
    starts_.back() = std::min(starts_.back(), query.period.to);
  }
}

void RowGrid::itemise(const std::vector<Instant>& cuts) {
  is_itemised_ = true;
  if (const Period all{starts_.front(), starts_.back()}; !all.empty()) {
    std::ranges::copy_if(cuts, std::back_inserter(starts_), [&](Instant time) { return all.contains(time); });
    std::ranges::sort(starts_);
    starts_.erase(std::ranges::unique(starts_).begin(), starts_.end());
  }
}

std::optional<RowGrid::Slot> RowGrid::slot_of(const Tenant& tenant, const JobGroup& group) {
  return filter_.takes(tenant, group) ? std::optional(slot_by_keys(tenant, group)) : std::nullopt;
}

RowGrid::Slot RowGrid::slot_by_keys(const Tenant& tenant, const JobGroup& group) {
  using enum UsageKey;
  const auto kept = [&]<class Text>(UsageKey key, const Text& name) {
    return !has_key_[static_cast<std::size_t>(key)] ? Text() : name.empty() ? Text("unknown") : name;
  };
  std::pair subject{Tenant{kept(user, tenant.user), kept(role, tenant.role), kept(framework, tenant.framework)},
                    JobGroup{kept(partition, group.partition), kept(qos, group.qos), kept(gpu_type, group.gpu_type),
                             kept(state, group.state), kept(job, group.job),
                             has_key_[static_cast<std::size_t>(job)] ? group.pod_name : Name(), kept(node, group.node),
                             kept(wckey, group.wckey)}};
  if (query_.depth) {
    subject.first.role = cut_to_depth(subject.first.role, *query_.depth);
  }
  const auto [place, is_new] = slots_.try_emplace(subject, Slot(subjects_.size()));
  if (is_new) {
    subjects_.push_back(std::move(subject));
  }
  return place->second;
}

RowGrid::Row RowGrid::row_of(Slot slot, std::uint32_t period) {
  const auto [place, is_new] = rows_.try_emplace({slot, period}, static_cast<Row>(rows_.size()));
  if (is_new && rows_.size() > UsageQuery::max_rows) {
    refuse("the report has more than {} rows; ask for longer periods, fewer keys or a part of the time",
           UsageQuery::max_rows);
  }
  return place->second;
}

bool RowGrid::comes_before(const RowSubject& a, const RowSubject& b) const {
  if (a.period.from != b.period.from) {
    return a.period.from < b.period.from;
  }
  const auto differs = std::ranges::find_if(keys_, [&](UsageKey key) { return a.name(key) != b.name(key); });
  return differs != keys_.end() && a.name(*differs) < b.name(*differs);
}

}  // namespace fairledger
