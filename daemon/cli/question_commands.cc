// Commands that ask what would have happened, or why.
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/reports.h"

namespace fairledger::cli {
namespace {

ReplayQuery replay_query_of(const Arguments& arguments) {
  return {
      .period = period_of(arguments),
      .zone = zone_of(arguments),
      .assumptions = assumptions_of(arguments),
      .candidate = scenario_of(arguments),
      .noise_runs = static_cast<int>(count_in("--noise", arguments.noise, 0, ReplayQuery::max_noise_runs).value_or(0)),
      .save = arguments.save};
}

}  // namespace

ExitStatus replay_command(const Arguments& arguments) {
  Output output(arguments);
  const ReplayQuery query = replay_query_of(arguments);
  const Journal journal = journal_of(arguments);
  if (query.save) {
    unwind_on_interrupt();
  }
  const ReplayReport report = replay(journal, query, ProgressLine("replaying").callback());
  warn(report.warnings);
  render::show(output.view(journal.opening()), report);
  output.finish();
  return ExitStatus::done;
}

}  // namespace fairledger::cli
