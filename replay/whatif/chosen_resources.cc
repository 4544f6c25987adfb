#include "replay/chosen_resources.h"

namespace fairledger {
namespace {

void keep_only(const ResourceChoice& choice, Resources& amounts) {
  Resources kept;
  for (const auto& [kind, amount] : amounts) {
    if (choice.shows(kind)) {
      kept.add(kind, amount);
    }
  }
  amounts = std::move(kept);
}

void keep_only(const ResourceChoice& choice, Outcome& outcome) {
  for (const auto& field : outcome_totals) {
    (outcome.*field.member).keep_only(choice);
  }
}

void keep_only(const ResourceChoice& choice, ReplayReport::Comparison& comparison) {
  keep_only(choice, comparison.baseline);
  keep_only(choice, comparison.candidate);
  keep_only(choice, comparison.recorded);
}

void keep_only(const ResourceChoice& choice, Finding& finding) {
  ResourceChoice kept{{finding.resource}};
  const auto keep = [&](ResourceTime& totals) {
    for (const auto& [name, total] : totals) {
      if (choice.shows(name) && !kept.names(name)) {
        kept.chosen.push_back(name);
      }
    }
    totals.keep_only(kept);
  };
  for (ResourceTime* totals : {&finding.used, &finding.entitled, &finding.excess, &finding.shortfall}) {
    keep(*totals);
  }
  std::ranges::for_each(finding.causes, keep);
  for (Finding::Holder& holder : finding.held_by) {
    keep(holder.excess);
    std::ranges::for_each(holder.users, [&](auto& user) { keep(user.second); });
    std::ranges::for_each(holder.jobs, keep, &Finding::HeldJob::used);
  }
}

}  // namespace

void keep_only(const ResourceChoice& choice, AuditReport& report) {
  for (AuditReport::Row& row : report.rows) {
    for (ResourceTime* totals : {&row.used, &row.entitled, &row.shortfall, &row.excess}) {
      totals->keep_only(choice);
    }
  }
  std::ranges::for_each(report.findings, [&](Finding& finding) { keep_only(choice, finding); });
  std::erase_if(report.series.tracks, [&](const Timeline::Track& track) { return !choice.shows(track.resource); });
}

void keep_only(const ResourceChoice& choice, Explanation& explanation) {
  if (explanation.standing) {
    keep_only(choice, *explanation.standing);
  }
  if (!explanation.waits) {
    return;
  }
  const auto keep = [&](ResourceTime& totals) {
    ResourceChoice kept{{Kind()}};
    for (const auto& [name, total] : totals) {
      if (choice.shows(name) ||
          std::ranges::count(explanation.waits->shortages, name, &Waits::Shortage::resource) != 0) {
        kept.chosen.push_back(name);
      }
    }
    totals.keep_only(kept);
  };
  for (Waits::Holder& holder : explanation.waits->held_by) {
    keep(holder.used);
    keep(holder.excess);
    std::ranges::for_each(holder.users, [&](auto& user) { keep(user.second); });
    std::ranges::for_each(holder.jobs, keep, &Finding::HeldJob::used);
  }
}

void keep_only(const ResourceChoice& choice, LedgerSummary& summary) { keep_only(choice, summary.cluster); }

void keep_only(const ResourceChoice& choice, ReplayReport& report) {
  keep_only(choice, report.recorded);
  keep_only(choice, report.all);
  std::ranges::for_each(report.roles, [&](auto& role) { keep_only(choice, role.second); });
  std::ranges::for_each(report.users, [&](auto& user) { keep_only(choice, user.second); });
  std::ranges::for_each(report.partitions, [&](auto& partition) { keep_only(choice, partition.second); });
  std::ranges::for_each(report.qos, [&](auto& qos) { keep_only(choice, qos.second); });
}

void keep_only(const ResourceChoice& choice, TuneReport& report) {
  keep_only(choice, report.tries);
  for (TuneReport::Part* part : {&report.search, &report.holdout}) {
    keep_only(choice, part->baseline);
    keep_only(choice, part->candidate);
  }
}

void keep_only(const ResourceChoice& choice, RunResult& result) {
  if (result.outcome) {
    keep_only(choice, *result.outcome);
  }
}

void keep_only(const ResourceChoice& choice, ShadowReport& report) {
  for (auto& [role, offered] : report.roles) {
    offered.recorded.keep_only(choice);
    offered.candidate.keep_only(choice);
  }
}

void keep_only(const ResourceChoice& choice, StatusReport& report) {
  keep_only(choice, report.cluster);
  for (StatusReport::Role& role : report.roles) {
    for (ResourceSums* sums : {&role.used, &role.offered, &role.waiting, &role.entitled}) {
      std::erase_if(*sums, [&](const auto& sum) { return !choice.shows(sum.first); });
    }
  }
  std::ranges::for_each(report.cycles, [&](StatusReport::RecentCycle& cycle) { keep_only(choice, cycle.offered); });
}

void keep_only(const ResourceChoice& choice, SweepReport& report) {
  keep_only(choice, report.baseline);
  std::ranges::for_each(report.rows, [&](SweepReport::Row& row) { keep_only(choice, row.outcome); });
  mark_unbeaten(report);  // by the resource that is shown
}

}  // namespace fairledger
