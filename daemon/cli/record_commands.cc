// Commands that read the record as it is.
#include <algorithm>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/reports.h"
#include "ledger/import/settings.h"

namespace fairledger::cli {
namespace {

std::string contents_of(const std::string& path) { return std::string(Input(path).rest()); }

CalendarUnit unit_in(const std::string& text) {
  using enum CalendarUnit;
  for (const CalendarUnit unit : {hour, day, week, month, quarter}) {
    if (to_text(unit) == lowercase(text)) {
      return unit;
    }
  }
  refuse("--every: expected hour, day, week, month or quarter, not {}", quote(text));
}

UsageQuery usage_query_of(const Arguments& arguments) {
  UsageQuery query{.by = levels_in(arguments.by.value_or(arguments.depth ? "role" : "user")),
                   .period = period_of(arguments),
                   .zone = zone_of(arguments),
                   .every = arguments.every ? std::optional(unit_in(*arguments.every)) : std::nullopt,
                   .depth = count_in("--depth", arguments.depth, 1, max_role_depth),
                   .role = RoleId(arguments.role.value_or("")),
                   .user = UserId(arguments.user.value_or("")),
                   .rates = arguments.rates ? std::optional(read_rates_file(*arguments.rates)) : std::nullopt};
  if (arguments.role) {
    check_role(*arguments.role);
  }
  if (arguments.user) {
    check_name("--user", *arguments.user);
  }
  if (query.depth && std::ranges::count(query.by, Level::role) == 0) {
    refuse("--depth rolls roles up, so --by must have role");
  }
  return query;
}

}  // namespace

ExitStatus info_command(const Arguments& arguments) {
  Output output(arguments);
  const Journal journal = journal_of(arguments);
  const LedgerSummary summary =
      summarize(journal, period_of(arguments), zone_of(arguments), ProgressLine("reading").callback());
  render::show(output.view(journal.opening()), summary);
  output.finish();
  return ExitStatus::done;
}

ExitStatus status_command(const Arguments& arguments) {
  Output output(arguments, Output::Formats::with_page);
  const Journal journal = journal_of(arguments);
  render::show(output.view(journal.opening()), report_status(journal, zone_of(arguments)));
  output.finish();
  return ExitStatus::done;
}

ExitStatus log_command(const Arguments& arguments) {
  Output output(arguments, Output::Formats::json_first);
  const Journal journal = journal_of(arguments);
  render::show_log(output.view(journal.opening()), journal, period_of(arguments));
  output.finish();
  return ExitStatus::done;
}

ExitStatus offers_command(const Arguments& arguments) {
  Output output(arguments);
  const Journal journal = journal_of(arguments);
  render::show_offers(output.view(journal.opening()), journal, period_of(arguments), cycle_in(arguments, journal));
  output.finish();
  return ExitStatus::done;
}

ExitStatus usage_command(const Arguments& arguments) {
  Output output(arguments, Output::Formats::with_page);
  UsageQuery query = usage_query_of(arguments);
  query.with_series = arguments.series || output.format() == render::Format::html;
  const Journal journal = journal_of(arguments);
  const UsageReport report = report_usage(journal, query, ProgressLine("adding up").callback());
  render::show(output.view(journal.opening()), report);
  output.finish();
  return ExitStatus::done;
}

ExitStatus checkpoint_command(const Arguments& arguments) {
  if (!arguments.key) {
    refuse("give the signing key with --key; make one with: openssl genpkey -algorithm ed25519 -out key.pem");
  }
  Output output(arguments);
  const Journal journal = journal_of(arguments);
  const std::string note =
      sign_checkpoint({arguments.origin.value_or("fairledger"), journal.head()}, contents_of(*arguments.key));
  journal.check_hashes(ProgressLine("hashing").callback());  // never vouch for a root that the records do not give
  output.write(note);
  output.finish();
  return ExitStatus::done;
}

ExitStatus verify_command(const Arguments& arguments) {
  if (arguments.against.has_value() != arguments.public_key.has_value()) {
    refuse("--against and --public-key go together");
  }
  Output output(arguments);
  std::optional<KeptCheckpoint> against;
  if (arguments.against && arguments.public_key) {
    against = {contents_of(*arguments.against), contents_of(*arguments.public_key)};
  }
  const Journal journal = journal_of(arguments);
  const Verification verification = verify(journal, against, ProgressLine("verifying").callback());
  render::show(output.view(journal.opening()), verification);
  output.finish();
  for (const Verification::Check& check : verification.checks) {
    if (!check.passed) {
      tell("check failed", check.name + ": " + check.detail);
    }
  }
  return verification.passed() ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace fairledger::cli
