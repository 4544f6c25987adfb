#include "replay/audit.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "ledger/history/known_names.h"
#include "ledger/os/parallel.h"
#include "replay/audit/auditor.h"
#include "replay/audit/findings.h"
#include "replay/audit/passes.h"
#include "replay/narrowed.h"
#include "replay/shares/totals.h"

namespace fairledger {
namespace {

using audit::ShareTracker;

// What one slice of the period comes to.
struct Slice {
  std::vector<AuditReport::Row> rows;
  audit::SliceEpisodes of_shares;
  std::vector<audit::Episode> with_findings;
  Policy last_policy;
  Instant in_steps_from = never;
};

Note weights_note(const Policy& policy, const AuditQuery& query) {
  constexpr std::size_t most_named = 12;
  std::vector<std::string> weights;
  const auto add = [&](std::string_view name, Weight weight) {
    if (weight != Weight()) {
      weights.push_back(fmt::format("{} {}", name, format_decimal(weight.millionths, Weight::decimals)));
    }
  };
  if (query.by == Level::role) {
    std::ranges::for_each(policy.roles, [&](const auto& role) {
      add(role.first.text(), query.within.has(role.first) ? role.second.weight : Weight());
    });
  } else if (query.by == Level::user) {
    std::ranges::for_each(policy.users, [&](const auto& user) { add(user.first.text(), user.second); });
  }
  const std::string_view source =
      query.ideal.overrides.empty() ? "the ledger's policy" : "the settings that were given, over the ledger's policy";
  if (!query.within.is_whole()) {
    return general_note("weights", "The weights come from {}. Those of yours that are not 1: {}.", source,
                        weights.empty() ? "none" : fmt::to_string(fmt::join(weights, ", ")));
  }
  if (weights.empty()) {
    return general_note("weights", "All have equal weights, since {} gives none.", source);
  }
  const std::size_t more = weights.size() - std::min(weights.size(), most_named);
  weights.resize(weights.size() - more);
  return general_note("weights", "The weights come from {}. At the end of the period they are: {}{}; any other is 1.",
                      source, fmt::join(weights, ", "), more == 0 ? "" : fmt::format(" and {} more", more));
}

Slice play_slice(audit::Feed& feed, const Period& period, const AuditQuery& query, ExactWork exact_work,
                 const Progress& progress) {
  Slice slice;
  if (feed.is_imported && uses_slurms_scheduler(feed.queue_record()->config_changes)) {
    feed.next_observers.emplace_back(
        [&](audit::RecordedQueue& queue) { return turn_watcher(queue, query, slice.with_findings); });
  }
  if (feed.is_imported && !feed.queue_record()->attempts.empty()) {
    feed.next_observers.emplace_back(
        [&](audit::RecordedQueue& queue) { return scatter_watcher(queue, query, slice.with_findings); });
  }
  audit::EpisodeFinder finder(query);
  audit::PartyTotals totals;
  ShareTracker tracker(
      query.by, period,
      [&](const Period& stretch) {
        tracker.settle();
        totals.see(tracker, stretch);
        finder.see(tracker, stretch);
      },
      exact_work, query.figures);
  tracker.watch_for(query.below);
  tracker.notes_members = !query.only.role.empty() || !query.only.user.empty();
  feed.play(tracker, {}, progress);
  for (const auto& [used, entitled, shortfall, excess] : totals.finish()) {
    slice.rows.push_back({tracker.parties()[slice.rows.size()].name, used.named(tracker), entitled.named(tracker),
                          shortfall.named(tracker), excess.named(tracker)});
  }
  slice.of_shares = finder.finish(tracker);
  slice.last_policy = tracker.policy();
  slice.in_steps_from = tracker.in_steps_from();
  return slice;
}

std::vector<Slice> play_slices(audit::Feed& feed, const AuditQuery& query, const audit::ObserverMaker& further,
                               const Progress& progress) {
  const std::vector<Period> periods = feed.slices();
  const ExactWork exact_work =
      for_jobs(query.exact_work, feed.queue_record() == nullptr ? 0 : feed.queue_record()->size());
  std::vector<Instant> starts;
  std::ranges::transform(periods, std::back_inserter(starts), &Period::from);
  std::vector<Slice> slices(periods.size());
  audit::play_from_each(feed, starts, progress, [&](std::size_t index, audit::Feed& own, const Progress& part) {
    if (further) {
      own.next_observers.push_back(further);
    }
    slices[index] = play_slice(own, periods[index], query, exact_work, part);
  });
  return slices;
}

std::vector<AuditReport::Row> rows_of(const std::vector<Slice>& slices, std::map<Name, ResourceTime> further_use) {
  std::map<Name, AuditReport::Row> sums;
  for (const Slice& slice : slices) {
    for (const AuditReport::Row& row : slice.rows) {
      AuditReport::Row& sum =
          sums.try_emplace(row.tenant, AuditReport::Row{row.tenant, further_use[row.tenant]}).first->second;
      sum.used += row.used;
      sum.entitled += row.entitled;
      sum.shortfall += row.shortfall;
      sum.excess += row.excess;
    }
  }
  std::vector<AuditReport::Row> rows;
  for (auto& [name, row] : sums) {
    if (!row.used.empty() || !row.entitled.empty()) {
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

// The worst first.
std::vector<audit::Episode> episodes_of(std::vector<Slice>& slices, const AuditQuery& query) {
  std::vector<audit::SliceEpisodes> of_shares;
  std::ranges::transform(slices, std::back_inserter(of_shares),
                         [](Slice& slice) { return std::move(slice.of_shares); });
  std::vector<audit::Episode> episodes = joined(of_shares, query);
  std::ranges::for_each(slices,
                        [&](Slice& slice) { std::ranges::move(slice.with_findings, std::back_inserter(episodes)); });
  std::erase_if(episodes, [&](const audit::Episode& episode) { return !query.within.has(RoleId(episode.tenant)); });
  std::ranges::stable_sort(episodes, {}, [](const audit::Episode& episode) {
    return std::tuple(-static_cast<float>(episode.harm), episode.kind, episode.period.from, episode.tenant);
  });
  return episodes;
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
  const double passes = query.with_series ? 3 : 2;
  return part_of(progress, pass / passes, (pass + 1) / passes);
}

}  // namespace

std::string_view to_text(Cause cause) {
  constexpr std::array names{"downtime", "own_answers",   "held_back",   "fragmented",
                             "idle",     "others_offers", "others_tasks"};
  return names.at(static_cast<std::size_t>(cause));
}

std::string_view to_text(Finding::Kind kind) {
  constexpr std::array names{"starvation",  "unmet_guarantee", "overshoot",           "hoarding", "breached_limit",
                             "out_of_turn", "below_nominal",   "repeated_preemption", "scattered"};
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

AuditReport audit_of(audit::Feed& feed, const Journal& journal, const AuditQuery& query, const Progress& progress,
                     const audit::ObserverMaker& further) {
  std::vector<Slice> slices = play_slices(feed, query, further, pass_of(progress, query, 0));
  if (const audit::QueueRecord* const record = feed.queue_record()) {
    std::ranges::move(quota_episodes(*record, query), std::back_inserter(slices.front().with_findings));
  }
  const std::vector<audit::Episode> episodes = episodes_of(slices, query);
  const Instant in_steps_from = std::ranges::min_element(slices, {}, &Slice::in_steps_from)->in_steps_from;
  AuditReport report{.ledger = journal.head(),
                     .notes = feed.caveats,
                     .demand_known = feed.demand_known,
                     .query = query,
                     .period = feed.period,
                     .rows = rows_of(slices, feed.use_beyond_instants()),
                     .findings_in_all = episodes.size()};
  if (slices.back().last_policy.kueue == nullptr) {
    report.notes.push_back(weights_note(slices.back().last_policy, query));
  }
  report.caveats = feed.caveats.size() - (feed.is_imported ? 1 : 0);  // the last of those holds for every import
  report.notes.insert(report.notes.end(), feed.notes.begin(), feed.notes.end());
  report.is_exact = in_steps_from == never;
  if (!report.is_exact) {
    report.notes.push_back(
        general_note("approximate",
                     "This history is large, so from {} on its shares are worked out in steps of several events. What "
                     "was used is exact, and the other figures are within 1%; --exact takes every event.",
                     query.zone.rfc3339(in_steps_from)));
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
  const bool is_large = feed->slices().size() > 1 && query.exact_work != ExactWork::all;
  const audit::Precision precision{audit::Samples::all, is_large ? ExactWork::none : ExactWork::all};
  if (is_large) {
    notes.push_back(general_note(
        "approximate",
        "This history is large, so entitlements are worked out in steps of several events, to within 1%."));
  }
  return audit::findings_of(*feed, query.by,
                            {{Finding::Kind::starvation, tenant, feed->period, 0, query.by == Level::role}}, {},
                            precision, {needs, query.only.partition})
      .front();
}

}  // namespace fairledger
