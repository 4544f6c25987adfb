#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/cli/terminal.h"
#include "daemon/render/reports.h"
#include "ledger/proof/reexecution.h"
#include "ledger/storage/carry_over.h"

namespace fairledger::cli {
namespace {

ImportResult import_files(const Arguments& arguments) {
  const ReadOptions reading = read_options_of(arguments);
  ImportOptions options{.amend = arguments.amend,
                        .policy = patches_of(arguments),
                        .cluster = cluster_of(arguments),
                        .accounts = accounts_of(arguments),
                        .since = time_in("--since", arguments.since, zone_of(arguments)).value_or(Instant()),
                        .period = period_of(arguments)};
  const bool gives_config = !options.policy.empty() || !options.cluster.empty() || options.accounts;
  if (arguments.files.empty() && !gives_config) {
    refuse("name a file to import, or give --nodes, --accounts, --policy or --void");
  }
  if (options.since < Instant()) {
    refuse("--since lies before 1970");
  }
  Importer importer(arguments.ledger, std::move(options));
  for (const std::string& path : arguments.files) {
    ProgressLine progress("importing " + quote(path));
    Input input(path, progress.callback());
    importer.read(input, reading);
  }
  if (arguments.since && !gives_config && importer.findings().setting.empty()) {
    refuse(
        "--since says when a policy, accounts or a cluster begin to hold, and none is given; it does not filter jobs");
  }
  return importer.commit();
}

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
  Output output(arguments);
  const RunRequest request{arguments.ledger, read_options_of(arguments), scenario_of(arguments),
                           accounts_of(arguments)};
  if (arguments.script && (arguments.split_gangs || arguments.skip_bad_rows || arguments.accounts)) {
    refuse("--script runs every line as it is, so it takes no --split-gangs, --skip-bad-rows or --accounts");
  }
  unwind_on_interrupt();
  const RunResult result = [&] {
    ProgressLine reading("reading");
    Input input(arguments.files.front(), reading.callback());
    return arguments.script ? run_script(input, request)
                            : run_modelled(input, request, ProgressLine("running").callback());
  }();
  warn(result.warnings);
  render::show(output.view({.simulated = !arguments.script}), result);
  output.finish();
  return ExitStatus::done;
}

ExitStatus import_command(const Arguments& arguments) {
  Output output(arguments);
  const std::optional<std::uint64_t> to_void = count_in("--void", arguments.void_import, 1, UINT32_MAX);
  if (to_void && (!arguments.files.empty() || arguments.policy || !arguments.settings.empty() || arguments.nodes ||
                  arguments.agent_count || arguments.accounts)) {
    refuse("--void is a command of its own: import files and settings before or after it");
  }
  unwind_on_interrupt();
  const ImportResult result =
      to_void ? void_import(arguments.ledger, ImportId(*to_void), ProgressLine("voiding").callback())
              : import_files(arguments);
  warn(result.batch.notes);
  warn(result.warnings);
  render::show(output.view({HistoryKind::observed}), result);
  output.finish();
  return ExitStatus::done;
}

ExitStatus backup_command(const Arguments& arguments) {
  Output output(arguments);
  if (arguments.rebuild && arguments.last_state) {
    refuse("--rebuild and --last-state do not go together");
  }
  const Journal journal =
      arguments.rebuild && !arguments.as_of ? Journal::read_unmarked(arguments.ledger) : journal_of(arguments);
  if (!journal.is_marked()) {
    tell("warning",
         "without fairledger.head, only `verify --against` a checkpoint can show that the copy ends where it should");
  }
  const std::string& folder = arguments.files.front();
  unwind_on_interrupt();
  if (arguments.last_state) {
    carry_over(journal, folder);
  } else if (arguments.rebuild) {
    rebuild(journal, folder, ProgressLine("rebuilding").callback());
  } else {
    journal.copy_to(folder, ProgressLine("copying").callback());
  }
  output.write(fmt::format("Copied the {}ledger of size {}, root {}\n",
                           arguments.last_state ? "last state of the " : "", journal.head().size,
                           to_hex(journal.head().root)));
  output.finish();
  return ExitStatus::done;
}

}  // namespace fairledger::cli
