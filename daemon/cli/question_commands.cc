// Commands that ask what would have happened, or why.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <cmath>
#include "allocator/text.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/names.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/reports.h"
#include "replay/chosen_resources.h"
#include "replay/narrowed.h"

namespace fairledger::cli {
namespace {

ExactWork exact_work_of(const Arguments& arguments) { return arguments.exact ? ExactWork::all : ExactWork::usual; }

Scenario resolved_scenario(const Arguments& arguments, const NameResolver& names) {
  Scenario scenario = scenario_of(arguments);
  scenario.overrides = with_known_resources(std::move(scenario.overrides), names);
  return scenario;
}

ReplayQuery replay_query_of(const Arguments& arguments, const NameResolver& names) {
  return {
      .period = period_of(arguments),
      .zone = zone_of(arguments),
      .assumptions = assumptions_of(arguments),
      .candidate = resolved_scenario(arguments, names),
      .noise_runs = static_cast<int>(count_in("--noise", arguments.noise, 0, ReplayQuery::max_noise_runs).value_or(0)),
      .save = arguments.save,
      .resources = held_resources_of(arguments),
      .keeps_unexplained = arguments.keep_unexplained,
      .exact_work = exact_work_of(arguments)};
}

RightSizing right_sizing_of(const Arguments& arguments) {
  if (!arguments.right_size) {
    if (arguments.margin || arguments.role || arguments.user) {
      refuse("in a replay, --margin, --role and --user go with --right-size");
    }
    return {};
  }
  RightSizing sizing = within("--right-size", [&] { return RightSizing::parse(*arguments.right_size); });
  if (const Arguments::Text& text = arguments.margin) {
    const std::optional<double> part = part_in(*text);
    if (!part || *part > 100 || (*part >= 1 && !text->ends_with('%'))) {
      refuse("--margin: expected a percentage such as 20%, not {}", quote(*text));
    }
    sizing.margin = {std::llround(*part * 1e6), 1'000'000};
  }
  sizing.role = RoleId(name_in("--role", arguments.role));
  sizing.user = UserId(name_in("--user", arguments.user));
  return sizing;
}

// Only CSV and JSON show each row's.
ReplayQuery::Shortfalls shortfalls_of(const Arguments& arguments, render::Format format) {
  using enum ReplayQuery::Shortfalls;
  if (format != render::Format::csv && format != render::Format::json) {
    return in_all;
  }
  return arguments.user_shortfall || arguments.exact ? of_users : of_users_if_few_jobs;
}

Shard shard_in(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, "/");
  if (parts.size() != 2) {
    refuse("--shard: expected I/N, as in 1/4, not {}", quote(text));
  }
  const std::uint64_t count = count_in("--shard", std::string(parts[1]), 1, SweepQuery::max_combinations).value();
  return {count_in("--shard", std::string(parts[0]), 1, count).value(), count};
}

double starving_part_in(const std::string& text) {
  const double part = part_in(text).value_or(0);
  if (part <= 0 || part > 1) {
    refuse("--below: expected a percentage above 0% and up to 100%, not {}", quote(text));
  }
  return part;
}

TuneQuery tune_query_of(const Arguments& arguments, const NameResolver& names) {
  if (arguments.variations.empty()) {
    refuse("give at least one --vary KEY=A,B,C or --vary KEY=FROM..TO");
  }
  const auto* const goal = std::ranges::find(goal_names, lowercase(arguments.minimize.value_or("wait_mean")));
  if (goal == goal_names.end()) {
    refuse("--minimize: expected one of {}, not {}", fmt::join(goal_names, ", "), quote(*arguments.minimize));
  }
  const std::optional<double> protect = arguments.protect ? part_in(*arguments.protect) : std::nullopt;
  if (arguments.protect && (!protect || (*protect >= 1 && !arguments.protect->ends_with('%')))) {
    refuse("--protect: expected a percentage such as 10%, not {}", quote(*arguments.protect));
  }
  return {replay_query_of(arguments, names),
          variations_of(arguments, names),
          static_cast<Goal>(goal - goal_names.begin()),
          RoleId(name_in("--role", arguments.role)),
          protect,
          count_in("--tries", arguments.tries, 1, SweepQuery::max_combinations).value_or(100),
          count_in("--seed", arguments.seed, 0).value_or(0),
          static_cast<unsigned>(count_in("--jobs", arguments.threads, 1, 4096).value_or(0))};
}

Level level_in(std::string_view text) {
  for (const Level level : {Level::role, Level::user, Level::framework}) {
    if (to_text(level) == own_key_for(text)) {
      return level;
    }
  }
  refuse("--by: an audit goes by one of role, user and framework, not {}", quote(text));
}

AuditQuery audit_query_of(const Arguments& arguments, const NameResolver& names, render::Format format) {
  const bool is_page = format == render::Format::html;
  return {.by = level_in(arguments.by.value_or(arguments.user && !arguments.role ? "user" : "role")),
          .period = period_of(arguments),
          .zone = zone_of(arguments),
          .below = starving_part_in(arguments.below.value_or("50%")),
          .lasting = within("--for", [&] { return parse_duration(arguments.lasting.value_or("10m")); }),
          .most_findings = count_in("--top", arguments.top, 1)
                               .value_or(format == render::Format::json ? 100
                                         : is_page                      ? 20
                                                                        : 5),
          .ideal = resolved_scenario(arguments, names),
          .assumptions = assumptions_of(arguments),
          .with_series = arguments.series || is_page,
          .resources = held_resources_of(arguments),
          .only = {RoleId(name_in("--role", arguments.role)), UserId(name_in("--user", arguments.user)),
                   name_in("--partition", arguments.partition)},
          .exact_work = exact_work_of(arguments)};
}

Explanation explanation_of(const Arguments& arguments, const Journal& journal, const RoleScope& scope) {
  if (!scope.is_whole() && (arguments.cycle || (arguments.user && arguments.at))) {
    refuse_outside_scope("a cycle or a user's share spans several roles, so ask about a role, a job or a user's waits");
  }
  const Zone zone = zone_of(arguments);
  if (const std::optional<CycleNumber> cycle = cycle_in(arguments, journal)) {
    return explain_cycle(journal, *cycle);
  }
  if (arguments.job) {
    return explain_job(journal, JobId(*arguments.job), period_of(arguments), zone, ProgressLine("searching").callback(),
                       time_in("--at", arguments.at, zone), scope);
  }
  const RoleId role = role_of(arguments, journal, scope);
  const Name tenant = arguments.role ? role.name() : name_in("--user", arguments.user);
  if (arguments.user && !scope.is_whole()) {
    return explain_waits_within(journal, scope, UserId(tenant), period_of(arguments), zone,
                                ProgressLine("explaining").callback());
  }
  const Level by = arguments.role ? Level::role : Level::user;
  if (const std::optional<Instant> at = time_in("--at", arguments.at, zone)) {
    return explain_tenant(journal, by, tenant, *at, zone);
  }
  return explain_waits(journal, by, tenant, period_of(arguments), zone, ProgressLine("explaining").callback());
}

void merge(const Arguments& arguments, Output& output) {
  if (arguments.shard) {
    refuse("--merge and --shard do not go together");
  }
  SweepReport report = merge_shards(arguments.merged);
  keep_only({held_resources_of(arguments)}, report);
  if (!arguments.ledger.empty()) {
    const Journal journal = journal_of(arguments);
    if (report.ledger.size > journal.head().size || journal.root_at(report.ledger.size) != report.ledger.root) {
      refuse("the shards are from another ledger than {}", quote(arguments.ledger));
    }
  }
  render::show(output.view(report.history), report);
}

}  // namespace

ExitStatus replay_command(const Arguments& typed) {
  Output output(typed, Output::Formats::with_page);
  const Journal journal = journal_up_to_now(typed);
  const NameResolver names = names_of(typed, journal);
  const Arguments arguments = with_known_names(typed, names);
  ReplayQuery query = replay_query_of(arguments, names);
  query.candidate.right_sizing = right_sizing_of(arguments);
  const render::View& view = output.view(journal);
  if (arguments.shadow &&
      (arguments.noise || query.save || !query.assumptions.empty() || query.candidate.changes_nodes() ||
       query.candidate.changes_jobs() || arguments.site || arguments.split_gangs || arguments.keep_unexplained)) {
    refuse(
        "--shadow changes only the policy; --noise, --save, --assume, --split-gangs, --keep-unexplained, --route, "
        "--demand, --right-size, "
        "--site and a cluster are for a full replay");
  }
  show_or_say_empty(view, journal, "Replay", [&] {
    if (arguments.shadow) {
      ShadowReport report =
          shadow(journal, query.period, query.candidate.overrides, ProgressLine("shadowing").callback());
      keep_only(choice_of(arguments, journal.opening()), report);
      render::show(view, report);
    } else {
      if (query.save) {
        unwind_on_interrupt();
      }
      ReplayQuery shown = query;
      shown.shortfalls = shortfalls_of(arguments, view.format);
      ReplayReport report = replay(journal, shown, ProgressLine("replaying").callback());
      keep_only(choice_of(arguments, journal.opening()), report);
      warn(report.warnings);
      render::show(view, report);
    }
  });
  output.finish();
  return ExitStatus::done;
}

ExitStatus sweep_command(const Arguments& arguments) {
  Output output(arguments, arguments.shard ? Output::Formats::plain : Output::Formats::with_page);
  if (!arguments.merged.empty()) {
    merge(arguments, output);
  } else if (arguments.variations.empty() || arguments.ledger.empty()) {
    refuse("give --ledger and at least one --vary KEY=A,B,C, or else --merge");
  } else {
    const Journal journal = journal_of(arguments);
    const NameResolver names = names_of(arguments, journal);
    const Arguments resolved = with_known_names(arguments, names);
    const SweepQuery query{replay_query_of(resolved, names), variations_of(arguments, names),
                           shard_in(arguments.shard.value_or("1/1")),
                           static_cast<unsigned>(count_in("--jobs", arguments.threads, 1, 4096).value_or(0))};
    const render::View& view = output.view(journal);
    show_or_say_empty(view, journal, "Sweep", [&] {
      SweepReport report = sweep(journal, query, ProgressLine("sweeping", ProgressLine::Log::also).callback());
      keep_only(choice_of(resolved, journal.opening()), report);
      if (arguments.shard) {
        output.write(shard_file(report));
      } else {
        render::show(view, report);
      }
    });
  }
  output.finish();
  return ExitStatus::done;
}

ExitStatus tune_command(const Arguments& typed) {
  Output output(typed, Output::Formats::with_page);
  const Journal journal = journal_of(typed);
  const NameResolver names = names_of(typed, journal);
  const Arguments arguments = with_known_names(typed, names);
  const TuneQuery query = tune_query_of(arguments, names);
  const render::View& view = output.view(journal);
  show_or_say_empty(view, journal, "Search for settings", [&] {
    TuneReport report = tune(journal, query, ProgressLine("searching", ProgressLine::Log::also).callback());
    keep_only(choice_of(arguments, journal.opening()), report);
    render::show(view, report);
  });
  output.finish();
  return ExitStatus::done;
}

ExitStatus audit_command(const Arguments& typed) {
  Output output(typed, Output::Formats::with_page);
  const Journal journal = journal_up_to_now(typed);
  const NameResolver names = names_of(typed, journal);
  const Arguments arguments = with_known_names(typed, names);
  const render::View& view = output.view(journal);
  AuditQuery query = audit_query_of(arguments, names, view.format);
  query.within = scope_of(arguments, journal);
  query.only.role = role_of(arguments, journal, query.within);
  if (!query.within.is_whole() && (!query.ideal.overrides.empty() || !query.assumptions.empty())) {
    refuse_outside_scope("it cannot try another policy or assumption");
  }
  bool has_findings = false;
  show_or_say_empty(view, journal, "Fairness audit", [&] {
    AuditReport report = report_audit(journal, query, ProgressLine("auditing").callback());
    keep_only(choice_of(arguments, journal.opening()), report);
    render::show(view, report);
    has_findings = report.findings_in_all > 0;
  });
  output.finish();
  return arguments.fail_on_findings && has_findings ? ExitStatus::failed : ExitStatus::done;
}

ExitStatus explain_command(const Arguments& typed) {
  const std::array given{typed.job.has_value(), typed.role.has_value(), typed.user.has_value(),
                         typed.cycle.has_value()};
  if (std::ranges::count(given, true) != 1 || (typed.cycle && typed.at)) {
    refuse("ask about one of --job J, --role R and --user U, each with --at T or a period, or about --cycle N");
  }
  Output output(typed, Output::Formats::with_page);
  const Journal journal = journal_up_to_now(typed);
  const Arguments arguments = with_known_names(typed, names_of(typed, journal));
  const render::View& view = output.view(journal);
  show_or_say_empty(view, journal, "Why jobs waited", [&] {
    const RoleScope scope = scope_of(arguments, journal);
    Explanation explanation = explanation_of(arguments, journal, scope);
    narrow(scope, explanation);
    keep_only(choice_of(arguments, journal.opening()), explanation);
    render::show(view, explanation);
  });
  output.finish();
  return ExitStatus::done;
}

}  // namespace fairledger::cli
