// Commands that add up or list what jobs used.

#include <fmt/format.h>

#include <algorithm>
#include "allocator/role_path.h"
#include "daemon/cli/billing_options.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/names.h"
#include "daemon/cli/options.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/reports.h"

namespace fairledger::cli {
namespace {

CalendarUnit unit_in(const std::string& text) {
  using enum CalendarUnit;
  for (const CalendarUnit unit : {hour, day, week, month, quarter}) {
    if (to_text(unit) == lowercase(text)) {
      return unit;
    }
  }
  refuse("--every: expected hour, day, week, month or quarter, not {}", quote(text));
}

std::vector<UsageKey> keys_in(std::string_view text) {
  std::vector<UsageKey> keys;
  for (const std::string_view word : split(text, ",")) {
    const auto* const name = std::ranges::find(usage_key_names, own_key_for(word));
    const auto key = static_cast<UsageKey>(name - usage_key_names.begin());
    if (name == usage_key_names.end() || std::ranges::count(keys, key) != 0) {
      refuse("--by: {} is not one of {}, or is given twice", quote(word), fmt::join(usage_key_names, ", "));
    }
    keys.push_back(key);
  }
  if (keys.empty()) {
    refuse("--by: name some of {}", fmt::join(usage_key_names, ", "));
  }
  return keys;
}

UsageQuery usage_query_of(const Arguments& arguments) {
  UsageQuery query{.period = period_of(arguments),
                   .zone = zone_of(arguments),
                   .every = arguments.every ? std::optional(unit_in(*arguments.every)) : std::nullopt,
                   .depth = count_in("--depth", arguments.depth, 1, max_role_depth),
                   .role = RoleId(arguments.role.value_or("")),
                   .user = UserId(name_in("--user", arguments.user)),
                   .keys = keys_in(arguments.by.value_or(arguments.depth ? "role" : "user")),
                   .partition = name_in("--partition", arguments.partition),
                   .qos = name_in("--qos", arguments.qos),
                   .resources = resources_of(arguments)};
  if (arguments.role) {
    check_role(*arguments.role);
  }

  if (query.depth && !query.goes_by(UsageKey::role)) {
    refuse("--depth rolls roles up, so --by must have role");
  }
  return query;
}

UsageQuery resolved_usage_query(const Arguments& typed, const Journal& journal) {
  const NameResolver names = names_of(typed, journal);
  const Arguments arguments = with_known_names(typed, names);
  UsageQuery query = usage_query_of(arguments);
  if (Notes unknown; arguments.rates) {
    query.rates = rates_of(arguments, query.zone, journal, BillingState(journal), names, unknown);
    check_names_of_rates(arguments, unknown);
  }
  query.within = scope_of(arguments, journal);
  query.role = role_of(arguments, journal, query.within);
  return query;
}

void show_rows(Output& output, const Journal& journal, const auto& report) {
  if (output.format() == render::Format::json) {  // a script may never look at the notes
    warn(Notes(report.notes.begin(), report.notes.begin() + static_cast<std::ptrdiff_t>(report.caveats)));
  }
  render::show(output.view(journal), report);
  output.finish();
}

}  // namespace

ExitStatus usage_command(const Arguments& typed) {
  Output output(typed, Output::Formats::with_page);
  const Journal journal = journal_up_to_now(typed);
  UsageQuery query = resolved_usage_query(typed, journal);
  query.with_series = typed.series || output.format() == render::Format::html;
  const UsageReport report = report_usage(journal, query, ProgressLine("adding up").callback());
  show_rows(output, journal, report);
  return ExitStatus::done;
}

ExitStatus efficiency_command(const Arguments& typed) {
  Output output(typed, Output::Formats::with_page);
  const Journal journal = journal_up_to_now(typed);
  const EfficiencyReport report =
      report_efficiency(journal, resolved_usage_query(typed, journal), ProgressLine("adding up").callback());
  show_rows(output, journal, report);
  return ExitStatus::done;
}

ExitStatus jobs_command(const Arguments& typed) {
  Output output(typed, Output::Formats::with_lines);
  const Journal journal = journal_up_to_now(typed);
  const JobList list(journal, {resolved_usage_query(typed, journal), states_of(typed), node_names_of(typed)});
  // On a terminal, the rows themselves show the progress.
  render::show(output.view(journal), list, typed.output ? ProgressLine("listing").callback() : Progress());
  output.finish();
  return ExitStatus::done;
}

}  // namespace fairledger::cli
