#include "allocator/queue/task/admission.h"

#include "allocator/queue/groups.h"

namespace fairledger::internal {
namespace {

bool lies_within_unmet_guarantee(const Resources& need, const QuotaAccount* account) {
  const Resources claim = Quota::claim(account);
  const auto exceeds = [&](const Resource& r) {
    return r.amount > claim[r.kind] && Quota::guarantees(account, r.kind);
  };
  return !min(need, claim).empty() && std::ranges::none_of(need, exceeds);
}

}  // namespace

std::optional<Ceiling> Admission::allowance(const Job& job, const TaskFit& fit, Stage stage) const {
  if (!books_.quota.in_force()) {
    return Ceiling();
  }
  const QuotaAccount* const account = job.recipient->leaf->quota;
  const Resources need = fit.next_need();
  if (stage == Stage::guarantee && !lies_within_unmet_guarantee(need, account)) {
    return std::nullopt;
  }
  Ceiling allowance = books_.quota.allowance(account, books_.cluster.pool());
  if (only_plain_kinds_are_free() && !allowance.admits(need)) {
    return std::nullopt;
  }
  return allowance;
}

bool Admission::deserves_reservation(Job& job) const {
  const Recipient& recipient = *job.recipient;
  if (job.offered > 0 || !recipient.wants_offers || !recipient.filters.empty() || !leads_its_group(books_, job) ||
      !group_can_ever_start(books_, job)) {
    return false;
  }
  const Ceiling room = Quota::room_under_limits(recipient.leaf->quota);
  Resources need;
  for (const Job* member : room.empty() ? std::vector<Job*>() : members_with(books_, job)) {
    need += TaskFit(*member, /*in_units=*/true).next_need();
  }
  return room.empty() || room.admits(need - free_in_reservations(recipient));
}

// By name. Limits do not bind these kinds.
Resources Admission::free_in_reservations(const Recipient& recipient) const {
  Resources reserved;
  if (only_plain_kinds_are_free()) {
    return reserved;
  }
  books_.cluster.for_each(Cluster::Having::anything, [&](const Agent& agent) {
    const Resources usable = agent.free.usable_by(recipient.role, recipient.framework->declared.revocable);
    reserved += (usable - usable.plain_part()).by_name();
  });
  return reserved;
}

}  // namespace fairledger::internal
