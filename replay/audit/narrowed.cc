#include "replay/narrowed.h"

#include <algorithm>

namespace fairledger {
namespace {

// The sum of the others takes the place of the first of them.
template <class Item, class Tenant, class Add>
void join_others(const RoleScope& scope, std::vector<Item>& items, Tenant tenant, Add add) {
  std::vector<Item> kept;
  std::optional<std::size_t> others;
  for (Item& item : items) {
    auto& name = item.*tenant;
    if (scope.has(RoleId(name.text()))) {
      kept.push_back(std::move(item));
      continue;
    }
    if (!others) {
      others = kept.size();
      kept.emplace_back().*tenant = std::remove_reference_t<decltype(name)>(RoleScope::others());
    }
    add(kept[*others], item);
  }
  items = std::move(kept);
}

void narrow_finding(const RoleScope& scope, Finding& finding) {
  join_others(scope, finding.held_by, &Finding::Holder::tenant,
              [](Finding::Holder& sum, const Finding::Holder& holder) { sum.excess += holder.excess; });
  if (finding.in_queue && !scope.is_whole()) {
    finding.in_queue->borrower = {};
  }
  if (finding.turn && !scope.has(RoleId(finding.turn->delayed_tenant))) {
    finding.turn->delayed = JobId(RoleScope::others());
    finding.turn->delayed_tenant = RoleScope::others();
  }
}

// A reservation is often named after the group that has it.
void narrow_reason(const RoleScope& scope, Waits::Why& why) {
  if (why.reason == WaitReason::priority && !why.detail.empty() && !scope.has(why.role_ahead)) {
    why = {why.reason, "a job", RoleId(RoleScope::others())};
  } else if (why.names_a_reservation) {
    why.detail = "a reservation";
  } else if (!why.without_others.empty()) {
    why.detail = why.without_others;
  }
}

void narrow_waits(const RoleScope& scope, Waits& waits) {
  std::map<Waits::Why, Duration> details;
  for (auto& [why, length] : waits.details) {
    narrow_reason(scope, why);
    details[why] += length;
  }
  waits.details.assign(details.begin(), details.end());
  std::ranges::stable_sort(waits.details, std::greater(), [](const auto& detail) { return detail.second; });
  std::ranges::for_each(waits.spans, [&](Waits::Span& span) { narrow_reason(scope, span.why); });
  for (Waits::Eviction& eviction : waits.evictions) {
    if (!eviction.by.empty() && !scope.has(eviction.role_of_by)) {
      std::tie(eviction.by, eviction.role_of_by) = std::pair(JobId(RoleScope::others()), RoleId(RoleScope::others()));
    }
  }
  for (Waits::Shortage& shortage : waits.shortages) {
    if (!shortage.largest_holder.empty() && !scope.has(RoleId(shortage.largest_holder))) {
      shortage.largest_holder = RoleScope::others();
      shortage.held_by_largest = {shortage.busy.thousandths - shortage.held_by_itself.thousandths};
    }
  }
  join_others(scope, waits.held_by, &Waits::Holder::tenant, [](Waits::Holder& sum, const Waits::Holder& holder) {
    sum.excess += holder.excess;
    sum.used += holder.used;
  });
}

}  // namespace

void narrow(const RoleScope& scope, AuditReport& report) {
  join_others(scope, report.rows, &AuditReport::Row::tenant, [](AuditReport::Row& sum, const AuditReport::Row& row) {
    sum.used += row.used;
    sum.entitled += row.entitled;
    sum.shortfall += row.shortfall;
    sum.excess += row.excess;
  });
  std::ranges::for_each(report.findings, [&](Finding& finding) { narrow_finding(scope, finding); });
  report.caveats = scope.narrow(report.notes, report.caveats);
  if (!scope.is_whole() && !report.demand_known && report.caveats == 0) {
    report.notes.insert(report.notes.begin(),
                        general_note("unknown_demand",
                                     "The record has tasks but no queue for some frameworks, so their "
                                     "demand is unknown, and this audit cannot tell whether they starved."));
    ++report.caveats;
  }
}

void narrow(const RoleScope& scope, Explanation& explanation) {
  if (scope.is_whole()) {
    return;
  }
  explanation.cycles.clear();
  if (explanation.standing) {
    narrow_finding(scope, *explanation.standing);
  }
  if (explanation.waits) {
    narrow_waits(scope, *explanation.waits);
  }
  if (explanation.reason) {
    narrow_reason(scope, *explanation.reason);
  }
  scope.narrow(explanation.notes);
}

void narrow(const RoleScope& scope, StatusReport& report) {
  using Role = StatusReport::Role;
  if (scope.is_whole()) {
    return;
  }
  join_others(scope, report.roles, &Role::role, [&](Role& sum, const Role& role) {
    for (const auto figure : {&Role::used, &Role::offered, &Role::waiting, &Role::entitled}) {
      for (const auto& [name, amount] : role.*figure) {
        (sum.*figure)[name].thousandths += amount.thousandths;
      }
    }
    sum.set_shares(report.cluster);
  });
  report.is_narrowed = true;
  report.own_roles = scope.roots();
  report.offers.clear();
  report.cycles.clear();
  report.policy = {};
  report.changes.clear();
  scope.narrow(report.notes);
}

}  // namespace fairledger
