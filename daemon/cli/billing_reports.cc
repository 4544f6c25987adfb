// Commands that read what is owed, what is left, and how the cluster did.
#include <fmt/format.h>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "daemon/cli/billing_options.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/output_path.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/billing.h"
#include "daemon/render/formats/table.h"
#include "ledger/text/amount_text.h"

namespace fairledger::cli {
namespace {

// "science+biology". No two roles get one name, and none is a path or a flag.
std::string file_stem_of(const RoleId& role) {
  constexpr std::size_t longest = 150;
  std::string stem;
  for (const char c : role.text()) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || byte >= 0x80 || c == '_' || (!stem.empty() && (c == '-' || c == '.'))) {
      stem += c;
    } else {
      stem += c == '/' ? "+" : fmt::format("%{:02X}", byte);
    }
  }
  return stem.size() <= longest ? stem : "role=" + to_hex(Sha256().of({role.text()}));
}

void write_for_each_role(const Arguments& arguments, const Billing& billing, const Statement& statement,
                         render::Format format) {
  constexpr std::array extensions{"txt", "csv", "json", "html"};
  const std::map<RoleId, Statement> parts =
      split_by_role(statement, count_in("--depth", arguments.depth, 1, max_role_depth));
  const std::filesystem::path folder = arguments.output.value();
  check_output_path(arguments, folder);
  std::filesystem::create_directories(folder);
  std::set<std::string> asides;
  Arguments of_file = arguments;
  for (const auto& [role, part] : parts) {
    of_file.output = folder / fmt::format("{}-{}.{}", file_stem_of(role), to_text(statement.months),
                                          extensions.at(static_cast<std::size_t>(format)));
    Output output(of_file, Output::Formats::with_page);
    render::View view = output.view(billing.journal);
    view.aside = [&, &role = role](std::string_view note) { asides.insert(fmt::format("{}: {}", quote(role), note)); };
    render::show(view, part);
    output.finish();
  }
  warn(statement.caveats);
  warn(statement.unmatched_prices);
  std::ranges::for_each(asides, [](const std::string& note) { tell("note", note); });
  Output summary({});
  summary.write(fmt::format("Statements written to {}: {}, with a total of {} {}\n", quote(folder.native()),
                            parts.size(), in_cents(statement.total()), statement.currency));
  summary.finish();
}

// Those that were given and differ from a closed month's.
void warn_of_unused_terms(const Arguments& arguments, const Billing& billing, const Statement& statement) {
  for (const Statement::Closing& closing : statement.closings) {
    const Bill& bill = billing.state.closed().at(closing.month).body.bill;
    if ((billing.rates && *billing.rates != bill.rates) || (arguments.zone && billing.zone.name() != bill.zone)) {
      tell("warning", fmt::format("{} is closed, so it keeps its own rates and zone, and not those given here",
                                  to_text(closing.month)));
    }
  }
}

std::optional<double> most_spent_in(const Arguments::Text& text) {
  const std::optional<double> part = text ? part_in(*text) : std::nullopt;
  if (text && (!part || (*part > 1 && !text->ends_with('%')))) {
    refuse("--fail-over: expected a percentage such as 90%, not {}", quote(*text));
  }
  return part;
}

// Says which are over. One whose spending is unknown may be.
bool is_any_over(const BudgetReport& report, double most) {
  std::vector<BudgetReport::Row> over = standings_of(report);
  std::erase_if(over, [&](const BudgetReport::Row& budget) { return budget.is_known && budget.part_spent() <= most; });
  for (const BudgetReport::Row& budget : report.rows) {
    const auto is_it = [&](const BudgetReport::Row& other) {
      return std::tie(other.role, other.unit, other.granted, other.spent) ==
             std::tie(budget.role, budget.unit, budget.granted, budget.spent);
    };
    if (budget.is_current && budget.part_spent() > std::max(most, 1.0) && std::ranges::none_of(over, is_it)) {
      over.push_back(budget);
    }
  }
  for (const BudgetReport::Row& budget : over) {
    tell("over budget",
         fmt::format("{} has spent {} of its {} {}{}",
                     !budget.qos.empty()    ? fmt::format("QOS {}", quote(budget.qos.text()))
                     : !budget.user.empty() ? fmt::format("user {} of role {}", quote(budget.user), quote(budget.role))
                                            : fmt::format("role {}", quote(budget.role)),
                     budget.is_known ? format_percent(budget.part_spent()) : "an unknown part",
                     render::amount_text(budget.unit, budget.granted), render::unit_name(budget.unit),
                     budget.name.empty() ? "" : fmt::format(" ({})", quote(budget.name))));
  }
  return !over.empty();
}

ReportQuery report_query_of(const Arguments& arguments, const Billing& billing) {
  ReportQuery query{.zone = billing.zone, .rates = billing.rates, .within = scope_of(arguments, billing.journal)};
  if (const std::optional<Months> months = months_of(arguments)) {
    if (arguments.from || arguments.to) {
      refuse("give either --month, --quarter or --year, or else --from and --to");
    }
    query.period = months->period_in(billing.zone);
    query.before = Months{months->first + -months->count, months->count}.period_in(billing.zone);
    return query;
  }
  query.period = period_of(arguments, billing.zone);
  if (arguments.from) {
    const Instant end =
        arguments.to ? query.period.to : std::max(query.period.from, RecordedUse(billing.journal).span().to);
    query.before = {query.period.from - (end - query.period.from), query.period.from};
  }
  return query;
}

}  // namespace

ExitStatus statement_command(const Arguments& arguments) {
  const std::optional<Months> months = months_of(arguments);
  if (!months) {
    refuse("give --month 2026-10, --quarter 2026-Q4 or --year 2026");
  }
  if (arguments.split_by && (own_key_for(*arguments.split_by) != "role" || arguments.output.value_or("-") == "-")) {
    refuse("--split-by takes role, and a folder with -o DIR");
  }
  if (arguments.depth && !arguments.split_by) {
    refuse("--depth goes with --split-by role");
  }
  Arguments of_output = arguments;
  of_output.output = arguments.split_by ? std::nullopt : arguments.output;
  Output output(of_output, Output::Formats::with_page);
  const Billing billing(arguments);
  const RoleScope scope = scope_of(arguments, billing.journal);
  const StatementQuery query{*months,       billing.zone,
                             billing.rates, role_of(with_known_names(arguments, billing.names), billing.journal, scope),
                             scope,         arguments.lists_jobs};
  const Statement statement =
      report_statement(billing.journal, billing.state, query, ProgressLine("adding up").callback());
  warn_of_unused_terms(arguments, billing, statement);
  if (arguments.split_by) {
    write_for_each_role(arguments, billing, statement, output.format());
    return ExitStatus::done;
  }
  if (output.format() == render::Format::json) {  // a script may never look at the notes
    warn(statement.caveats);
  }
  render::show(output.view(billing.journal), statement);
  output.finish();
  return ExitStatus::done;
}

ExitStatus budget_command(const Arguments& arguments) {
  Output output(arguments, Output::Formats::with_page);
  const std::optional<double> most_spent = most_spent_in(arguments.fail_over);
  const Billing billing(arguments);
  const Arguments resolved = with_known_names(arguments, billing.names);
  BudgetQuery query{billing.zone, billing.rates, RoleId(name_in("--role", resolved.role)),
                    scope_of(arguments, billing.journal)};
  const auto is_granted = [&](const Entered<BudgetGrant>& grant) {
    return query.within.has(grant.body.role) && is_within(grant.body.role.text(), query.role.text());
  };
  if (arguments.role && std::ranges::none_of(billing.state.grants(), is_granted)) {
    query.role = role_of(resolved, billing.journal, query.within);
  }
  const BudgetReport report =
      report_budgets(billing.journal, billing.state, query, ProgressLine("adding up").callback());
  render::View view = output.view(billing.journal);
  view.zone = billing.zone;
  render::show(view, report);
  output.finish();
  return most_spent && is_any_over(report, *most_spent) ? ExitStatus::failed : ExitStatus::done;
}

ExitStatus report_command(const Arguments& arguments) {
  Output output(arguments, Output::Formats::with_page);
  const Billing billing(arguments);
  ReportQuery query = report_query_of(arguments, billing);
  query.with_findings_before = output.format() == render::Format::json;
  render::View view = output.view(billing.journal);
  view.zone = billing.zone;
  show_or_say_empty(view, billing.journal, "Cluster report", [&] {
    render::show(view, report_period(billing.journal, billing.state, query, ProgressLine("reporting").callback()));
  });
  output.finish();
  return ExitStatus::done;
}

}  // namespace fairledger::cli
