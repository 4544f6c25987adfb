// Commands that read the record as it is.
#include <fmt/format.h>

#include <algorithm>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "daemon/cli/billing_options.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/reports.h"
#include "ledger/history/known_names.h"
#include "ledger/usage/billing/billing_state.h"
#include "replay/chosen_resources.h"
#include "replay/narrowed.h"

namespace fairledger::cli {
namespace {

std::string contents_of(const std::string& path) { return std::string(Input(path).rest()); }

}  // namespace

ExitStatus info_command(const Arguments& arguments) {
  Output output(arguments);
  const Journal journal = journal_of(arguments);
  LedgerSummary summary =
      summarize(journal, period_of(arguments), zone_of(arguments), ProgressLine("reading").callback());
  keep_only(choice_of(with_known_names(arguments, names_of(arguments, journal)), journal.opening()), summary);
  render::show(output.view(journal), summary);
  output.finish();
  return ExitStatus::done;
}

ExitStatus status_command(const Arguments& typed) {
  Output output(typed, Output::Formats::with_page);
  const Journal journal = journal_of(typed);
  const Arguments arguments = with_known_names(typed, names_of(typed, journal));
  StatusReport report = report_status(journal, zone_of(arguments), held_resources_of(arguments));
  narrow(scope_of(arguments, journal), report);
  // The console asks every few seconds, so only a role that is not at work costs a search.
  std::optional<KnownNames> known;
  for (const std::string& name : arguments.within) {
    const auto is_at_work = [&](const StatusReport::Role& role) {
      return fmt::format("/{}/", role.role.text()).find(fmt::format("/{}/", name)) != std::string::npos;
    };
    if (std::ranges::none_of(report.roles, is_at_work) &&
        !(known ? *known : known.emplace(known_names(journal))).has_role(RoleId(name))) {
      report.unknown_roles.emplace_back(name);
    }
  }
  keep_only(choice_of(arguments, journal.opening()), report);
  report.alert = arguments.alert.value_or("");
  render::View view = output.view(journal);
  if (arguments.console && !arguments.zone) {  // its statements are in the zone of the closed months
    view.zone = BillingState(journal).zone();
  }
  render::show(view, report);
  output.finish();
  return ExitStatus::done;
}

ExitStatus log_command(const Arguments& arguments) {
  Output output(arguments, Output::Formats::json_first);
  const Journal journal = journal_of(arguments);
  render::show_log(output.view(journal), journal, period_of(arguments));
  output.finish();
  return ExitStatus::done;
}

ExitStatus offers_command(const Arguments& arguments) {
  Output output(arguments);
  const Journal journal = journal_of(arguments);
  render::show_offers(output.view(journal), journal, period_of(arguments), cycle_in(arguments, journal));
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
  render::show(output.view(journal), verification);
  output.finish();
  for (const Verification::Check& check : verification.checks) {
    if (!check.passed) {
      tell("check failed", check.name + ": " + check.detail);
    }
  }
  return verification.passed() ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace fairledger::cli
