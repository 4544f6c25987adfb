#include "allocator/text.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/names.h"
#include "daemon/cli/terminal.h"
#include "daemon/follow/slurm/collect.h"
#include "daemon/render/reports.h"
#include "ledger/history/carry_over.h"
#include "ledger/history/unsettled.h"
#include "ledger/proof/reexecution.h"
#include "replay/chosen_resources.h"

namespace fairledger::cli {
namespace {

std::vector<PolicyDocument> resolved_patches(const Arguments& arguments) {
  std::vector<PolicyDocument> patches = patches_of(arguments);
  if (patches.empty() || !Journal::exists(arguments.ledger)) {
    return with_known_resources(std::move(patches), NameResolver());
  }
  const Journal journal = Journal::read(arguments.ledger);
  return with_known_resources(std::move(patches), {journal, NameResolver::Unknown::taken});
}

ImportResult import_files(const Arguments& arguments) {
  const ReadOptions reading = read_options_of(arguments);
  NodeList nodes = nodes_of(arguments);
  ImportOptions options{.amend = arguments.amend,
                        .policy = resolved_patches(arguments),
                        .cluster = std::move(nodes.agents),
                        .accounts = accounts_of(arguments),
                        .since = time_in("--since", arguments.since, zone_of(arguments)).value_or(Instant()),
                        .period = period_of(arguments),
                        .partitions = std::move(nodes.partitions)};
  const bool gives_config = !options.policy.empty() || !options.cluster.empty() || options.accounts;
  if (arguments.files.empty() && !gives_config) {
    refuse("name a file or a folder to import, or give --nodes, --accounts, --policy or --void");
  }
  if (options.since < Instant()) {
    refuse("--since lies before 1970");
  }
  Importer importer(arguments.ledger, std::move(options));
  importer.name_cluster(reading.cluster);
  for (const std::string& path : arguments.files) {
    ProgressLine progress("importing " + quote(path));
    if (std::filesystem::is_directory(path)) {
      importer.read_folder(path, reading, progress.callback());
    } else {
      Input input(path, progress.callback());
      importer.read(input, reading);
    }
  }
  const Findings& found = importer.findings();
  if (arguments.since && !gives_config && found.config_changes.empty() &&
      !found.formats.contains(InputFormat::slurm_site)) {
    refuse(
        "--since says when a policy, accounts or a cluster begin to hold, and none is given; it does not filter jobs");
  }
  return importer.commit();
}

void show_import(Output& output, const ImportResult& result) {
  warn(result.batch.notes);
  warn(result.warnings);
  warn(set_aside_notes(result.unsettled, output.view({HistoryKind::observed}).zone));
  if (output.format() != render::Format::table) {
    warn(result.effects_on_past);
  }
  render::show(output.view({HistoryKind::observed}), result);
  output.finish();
}

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
  Output output(arguments);
  const RunRequest request{arguments.ledger, read_options_of(arguments), scenario_of(arguments), accounts_of(arguments),
                           held_resources_of(arguments)};
  if (arguments.script && (arguments.split_gangs || arguments.skip_bad_rows || arguments.accounts)) {
    refuse("--script runs every line as it is, so it takes no --split-gangs, --skip-bad-rows or --accounts");
  }
  if (arguments.script && (arguments.site || !arguments.added_nodes.empty() || !arguments.removed_nodes.empty())) {
    refuse("--script runs every line as it is, so it takes no --site, --add-nodes or --remove-nodes");
  }
  unwind_on_interrupt();
  RunResult result = [&] {
    if (!arguments.script && std::filesystem::is_directory(arguments.files.front())) {
      return run_modelled(std::filesystem::path(arguments.files.front()), request, ProgressLine("running").callback());
    }
    ProgressLine reading("reading");
    Input input(arguments.files.front(), reading.callback());
    return arguments.script ? run_script(input, request)
                            : run_modelled(input, request, ProgressLine("running").callback());
  }();
  warn(result.warnings);
  keep_only(choice_of(arguments, {.from_import = result.from_import}), result);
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
  show_import(output, result);
  return ExitStatus::done;
}

ExitStatus collect_command(const Arguments& arguments) {
  if (lowercase(arguments.files.front()) != "slurm") {
    refuse("there is no source {}; try: fairledger collect slurm --ledger DIR", quote(arguments.files.front()));
  }
  if (arguments.ledger.empty() && !arguments.save) {
    refuse("give --ledger DIR, or --save DIR for a ledger on another machine");
  }
  Output output(arguments);
  unwind_on_interrupt();
  std::optional<ProgressLine> line(std::in_place, "collecting");
  double done = 0;
  const auto progress = [&, show = line->callback()](double part) { show(done = part); };
  const slurm::CollectOptions options{arguments.ledger,
                                      time_in("--from", arguments.from, zone_of(arguments)),
                                      length_in("--timeout", arguments.timeout, slurm::CollectOptions().timeout),
                                      arguments.amend,
                                      progress,
                                      [&] {
                                        progress(done);  // which is where Ctrl-C is noticed
                                        return true;
                                      }};
  if (arguments.save) {
    const slurm::Collection collection = slurm::save_collection(options, *arguments.save);
    line.reset();
    render::show(output.view({HistoryKind::observed}), collection, *arguments.save);
    output.finish();
  } else {
    const ImportResult result = slurm::collect(options);
    line.reset();
    show_import(output, result);
  }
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
