#include "replay/audit.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/history/known_names.h"
#include "replay/audit/auditor.h"
#include "replay/audit/findings.h"
#include "replay/audit/passes.h"
#include "replay/narrowed.h"

namespace fairledger {
namespace {

using audit::Party;
using audit::ShareTracker;

struct RowTotals {
  audit::Totals used;
  audit::Totals entitled;
  audit::Totals shortfall;
  audit::Totals excess;
};

Note weights_note(const ShareTracker& tracker, const AuditQuery& query) {
  constexpr std::size_t most_named = 12;
  std::vector<std::string> weights;
  const auto add = [&](std::string_view name, Weight weight) {
    if (weight != Weight()) {
      weights.push_back(fmt::format("{} {}", name, format_decimal(weight.millionths, Weight::decimals)));
    }
  };
  if (query.by == Level::role) {
    std::ranges::for_each(tracker.policy().roles, [&](const auto& role) {
      add(role.first.text(), query.within.has(role.first) ? role.second.weight : Weight());
    });
  } else if (query.by == Level::user) {
    std::ranges::for_each(tracker.policy().users, [&](const auto& user) { add(user.first.text(), user.second); });
  }
  const std::string_view source =
      query.ideal.overrides.empty() ? "the ledger's policy" : "--policy and --set over the ledger's policy";
  if (!query.within.is_whole()) {
    return general_note("weights", "The weights come from {}. Those of your roles that are not 1: {}.", source,
                        weights.empty() ? "none" : fmt::to_string(fmt::join(weights, ", ")));
  }
  if (weights.empty()) {
    return general_note("weights", "All {}s have equal weights, since {} gives them none.", to_text(query.by), source);
  }
  const std::size_t more = weights.size() - std::min(weights.size(), most_named);
  weights.resize(weights.size() - more);
  return general_note("weights", "The weights come from {}. At the end of the period they are: {}{}; any other is 1.",
                      source, fmt::join(weights, ", "), more == 0 ? "" : fmt::format(" and {} more", more));
}

std::vector<AuditReport::Row> rows_of(const ShareTracker& tracker, const std::vector<RowTotals>& totals,
                                      std::map<Name, ResourceTime> further_use) {
  std::vector<AuditReport::Row> rows;
  for (std::size_t index = 0; index < totals.size(); ++index) {
    const auto& [used, entitled, shortfall, excess] = totals[index];
    rows.push_back({tracker.parties()[index].name, used.named(tracker), entitled.named(tracker),
                    shortfall.named(tracker), excess.named(tracker)});
    rows.back().used += further_use[rows.back().tenant];
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      const AmountTime lost = tracker.parties()[index].use.lost_to_rounding(r);
      rows.back().used.add(tracker.names()[r], lost);
      rows.back().entitled.add(tracker.names()[r], lost);
    }
  }
  std::erase_if(rows, [](const AuditReport::Row& row) { return row.used.empty() && row.entitled.empty(); });
  std::ranges::sort(rows, {}, &AuditReport::Row::tenant);
  return rows;
}

void add_stretch(const ShareTracker& tracker, Duration length, std::vector<RowTotals>& totals) {
  totals.resize(tracker.parties().size());
  for (const Party* party : tracker.active()) {
    for (std::size_t r = 0; r < tracker.size(); ++r) {
      RowTotals& row = totals[party->index];
      const Int128 used = party->use.exact(r);
      const Int128 entitled = party->exact_entitled(r);
      row.used.add(r, used, length);
      row.entitled.add(r, entitled, length);
      if (entitled > used) {
        row.shortfall.add(r, entitled - used, length);
      } else {
        row.excess.add(r, used - entitled, length);
      }
    }
  }
}

// With the role's whole path. A misspelt name would look like proof that nothing was wrong.
Narrowing checked(const Journal& journal, Narrowing only, const RoleScope& scope) {
  if (only.role.empty() && only.user.empty() && only.partition.empty()) {
    return only;
  }
  const KnownNames known = known_names(journal, scope);
  only.role = only.role.empty() ? only.role : known.role_named(only.role);
  for (const auto& [what, name, names] : {std::tuple("role", only.role.name(), &known.roles),
                                          {"user", only.user.name(), &known.users},
                                          {"partition", only.partition, &known.partitions}}) {
    if (!name.empty()) {
      check_known(what, name, *names);
    }
  }
  return only;
}

void note_what_is_left_out(const std::vector<audit::Episode>& episodes, AuditReport& report) {
  const Narrowing& only = report.query.only;
  std::vector<std::string> parts;
  for (const auto& [what, name] :
       {std::pair("role", only.role.text()), {"user", only.user.text()}, {"partition", only.partition.text()}}) {
    if (!name.empty()) {
      parts.push_back(fmt::format("{} {}", what, quote(name)));
    }
  }
  if (!parts.empty()) {
    report.notes.push_back(general_note(
        "findings_narrowed", "The findings are only those of {}; the other figures are of the whole cluster.",
        fmt::join(parts, " and ")));
  }
  if (!report.period.empty() && report.period.length() < report.query.lasting) {
    report.notes.push_back(general_note("short_period",
                                        "The period is shorter than the {} that a finding must last; --for sets that.",
                                        format_duration(report.query.lasting)));
  }
  if (episodes.size() > report.findings.size()) {
    const auto turns = std::ranges::count(episodes, Finding::Kind::out_of_turn, &audit::Episode::kind) -
                       std::ranges::count(report.findings, Finding::Kind::out_of_turn, &Finding::kind);
    report.notes.push_back(general_note(
        "more_findings", "These are the worst {} of {} findings; --top gives more.{}", report.findings.size(),
        episodes.size(), turns == 0 ? "" : fmt::format(" Starts out of turn among the rest: {}.", turns)));
  }
}

Progress pass_of(const Progress& progress, const AuditQuery& query, int pass) {
  const int passes = query.with_series ? 3 : 2;
  return progress ? Progress([&progress, pass, passes](double part) { progress((pass + part) / passes); }) : Progress();
}

}  // namespace

std::string_view to_text(Cause cause) {
  constexpr std::array names{"downtime", "own_answers",   "held_back",   "fragmented",
                             "idle",     "others_offers", "others_tasks"};
  return names.at(static_cast<std::size_t>(cause));
}

std::string_view to_text(Finding::Kind kind) {
  constexpr std::array names{"starvation", "unmet_guarantee", "overshoot", "hoarding", "breached_limit", "out_of_turn"};
  return names.at(static_cast<std::size_t>(kind));
}

bool Narrowing::has(const RoleId& other_role, const UserId& other_user) const {
  return (role.empty() || is_within(other_role.text(), role.text())) && (user.empty() || other_user == user);
}

bool Narrowing::has_partition(const Name& list) const {
  return partition.empty() || std::ranges::count(split(list.text(), ","), partition.text()) != 0;
}

AuditReport report_audit(const Journal& journal, const AuditQuery& asked, const Progress& progress) {
  AuditQuery query = asked;
  query.only = checked(journal, asked.only, query.within);
  if (!query.within.is_whole() && query.by != Level::role) {
    refuse_outside_scope("users and frameworks work in several roles, so it audits only by role");
  }
  return audit_of(*audit::feed_of(journal, query), journal, query, progress);
}

AuditReport audit_of(audit::Feed& feed, const Journal& journal, const AuditQuery& query, const Progress& progress) {
  std::vector<audit::Episode> out_of_turn;
  if (feed.is_imported && uses_slurms_scheduler(feed.queue_record()->config_changes)) {
    feed.next_observers.emplace_back(
        [&](audit::RecordedQueue& queue) { return turn_watcher(queue, query, out_of_turn); });
  }
  audit::EpisodeFinder finder(query);
  std::vector<RowTotals> totals;
  ShareTracker tracker(
      query.by, feed.period,
      [&](const Period& stretch) {
        tracker.settle();
        add_stretch(tracker, stretch.length(), totals);
        finder.see(tracker, stretch);
      },
      query.exact_work);
  tracker.notes_members = !query.only.role.empty() || !query.only.user.empty();
  feed.play(tracker, {}, pass_of(progress, query, 0));
  std::vector<audit::Episode> episodes = finder.finish(tracker);
  std::ranges::move(out_of_turn, std::back_inserter(episodes));
  std::erase_if(episodes, [&](const audit::Episode& episode) { return !query.within.has(RoleId(episode.tenant)); });
  std::ranges::stable_sort(episodes, {}, [](const audit::Episode& episode) {
    return std::tuple(-static_cast<float>(episode.harm), episode.kind, episode.period.from, episode.tenant);
  });
  AuditReport report{.ledger = journal.head(),
                     .notes = feed.caveats,
                     .demand_known = feed.demand_known,
                     .query = query,
                     .period = feed.period,
                     .rows = rows_of(tracker, totals, feed.use_beyond_instants()),
                     .findings_in_all = episodes.size()};
  report.notes.push_back(weights_note(tracker, query));
  report.caveats = feed.caveats.size() - (feed.is_imported ? 1 : 0);  // the last of those holds for every import
  report.notes.insert(report.notes.end(), feed.notes.begin(), feed.notes.end());
  report.is_exact = tracker.in_steps_from() == never;
  if (!report.is_exact) {
    report.notes.push_back(general_note(
        "approximate",
        "This history is large, so from {} on its shares are worked out in steps of several events, and the figures of "
        "findings from samples. What was used is exact, and the rest is within about 1% of each tenant's entitlement; "
        "--exact takes every event.",
        query.zone.rfc3339(tracker.in_steps_from())));
  }
  report.findings = audit::worst_findings(feed, query, episodes, report.is_exact, pass_of(progress, query, 1));
  narrow(query.within, report);
  note_what_is_left_out(episodes, report);
  if (query.with_series && !report.period.empty()) {
    audit::add_timelines(feed, report, pass_of(progress, query, 2));
  }
  return report;
}

Finding examine(const Journal& journal, const AuditQuery& query, const Name& tenant, Notes& notes,
                const std::vector<Kind>& needs) {
  const std::unique_ptr<audit::Feed> feed = audit::feed_of(journal, query);
  notes.insert(notes.end(), feed->caveats.begin(), feed->caveats.end());
  notes.insert(notes.end(), feed->notes.begin(), feed->notes.end());
  return audit::findings_of(*feed, query.by,
                            {{Finding::Kind::starvation, tenant, feed->period, 0, query.by == Level::role}}, {},
                            {needs, query.only.partition})
      .front();
}

}  // namespace fairledger
