#include "replay/run.h"

#include "ledger/import/native.h"
#include "ledger/import/settings/settings.h"
#include "ledger/os/scratch_folder.h"
#include "replay/demand/assumptions.h"
#include "replay/simulation/setting_notes.h"
#include "replay/simulation/shortfall.h"

namespace fairledger {
namespace {

// Visits the lines of a native file, and puts its place in front of any error.
template <class Visit>
void for_each_line(Input& input, const ReadOptions& options, Notes& notes, Visit visit) {
  NativeParser parser(options.zone.value_or(Zone()));
  while (const std::optional<std::string_view> text = input.next_line()) {
    try {
      if (std::optional<NativeLine> line = parser.parse(*text)) {
        visit(*line);
      }
    } catch (const Error& error) {
      throw error.kind() == Error::Kind::bad_input ? error.at(input.place()) : error;
    }
  }
  if (parser.times().used_zone() && !options.zone) {
    notes.push_back(assumed_utc_note());
  }
}

// Other schedulers' histories go through an import, so that `run` and `replay` read them alike.
class ScratchImport {
 public:
  explicit ScratchImport(const RunRequest& request)
      : counted_(request.resources), limited_(limited_gpu_types({request.scenario})) {
    importer_.emplace(folder_ / "ledger",
                      ImportOptions{.cluster = request.scenario.cluster, .accounts = request.accounts});
  }

  Importer& importer() { return importer_.value(); }

  Demand finish(const Zone& zone, std::vector<std::string>& warnings) {
    warnings = importer().commit().warnings;
    importer_.reset();
    return demand_of(Journal::read(folder_ / "ledger"), {}, zone, {}, counted_, limited_);
  }

 private:
  std::vector<Kind> counted_;
  std::set<Kind> limited_;
  ScratchFolder folder_;
  std::optional<Importer> importer_;
};

// A native file is an allocator's history, with or without cycles, until a line shows it to be an observed one.
class NativeDemand {
 public:
  NativeDemand(Input& input, const RunRequest& request) : input_(input), request_(request) {}

  Demand read(std::vector<std::string>& warnings) {
    Notes notes;
    for_each_line(input_, request_.reading, notes, [&](NativeLine& line) {
      if (!import_ &&
          (std::holds_alternative<NativeLine::Observed>(line.body) || std::holds_alternative<Outage>(line.body))) {
        turn_observed();
      }
      if (import_) {
        take_observed_line(line);
      } else {
        take_decided_line(line);
      }
    });
    Demand demand = import_ ? import_->finish(request_.reading.zone.value_or(Zone()), warnings) : collector_.finish();
    demand.notes.insert(demand.notes.end(), notes.begin(), notes.end());
    return demand;
  }

 private:
  void take_decided_line(NativeLine& line) {
    if (auto* const event = std::get_if<Event>(&line.body)) {
      Effects effects = allocator_.apply(line.time, *event);
      only_config_ &= is_config_change(*event);
      collector_.follow({line.time, AppliedEvent{std::move(*event), std::move(effects)}});
    } else if (const auto* const mark = std::get_if<NativeLine::CycleMark>(&line.body)) {
      collector_.follow({line.time, allocator_.cycle(line.time, nullptr, mark->limit)});
    } else if (std::holds_alternative<Tick>(line.body)) {
      collector_.follow({line.time, Tick()});
    }
  }

  void turn_observed() {
    if (!only_config_) {
      refuse("a history has either frameworks and jobs, or observed jobs, and this has both");
    }
    import_.emplace(request_).importer().findings().config_changes = collector_.finish().config_changes;
  }

  void take_observed_line(NativeLine& line) {
    Importer& importer = import_.value().importer();
    Reading reading(input_, request_.reading, importer.findings(), [&](const ObservedJob& job) { importer.add(job); });
    reading.row([&] { return take_observed(std::move(line), importer.findings()); });
  }

  Input& input_;
  const RunRequest& request_;
  Allocator allocator_;
  DemandCollector collector_{/*is_simulated=*/false, {}};
  bool only_config_ = true;
  std::optional<ScratchImport> import_;
};

Demand demand_in(Input& input, const RunRequest& request, std::vector<std::string>& warnings) {
  if (format_of(input, request.reading) == InputFormat::native) {
    return NativeDemand(input, request).read(warnings);
  }
  ScratchImport import(request);
  import.importer().read(input, request.reading);
  return import.finish(request.reading.zone.value_or(Zone()), warnings);
}

class ScriptRunner {
 public:
  ScriptRunner(const RunRequest& request, RunResult& result)
      : request_(request),
        result_(result),
        journal_(value_or_throw(JournalingAllocator::open(request.ledger, {.all_at_once = true}))),
        overlay_(request.scenario.overrides) {}

  void take(const NativeLine& line) {
    const auto* const event = std::get_if<Event>(&line.body);
    const auto* const policy = event == nullptr ? nullptr : std::get_if<PolicyChanged>(event);
    if (std::exchange(is_first_, false)) {
      begin(line.time, /*sets_policy=*/policy != nullptr);
    }
    if (event != nullptr) {
      value_or_throw(journal_.apply(line.time, policy == nullptr ? *event : overlay_.instead_of(*policy)));
      config_changed_ |= is_config_change(*event);
    } else if (const auto* const mark = std::get_if<NativeLine::CycleMark>(&line.body)) {
      check_config();
      result_.cycles = number(value_or_throw(journal_.cycle(line.time, mark->limit)).number);
    } else if (std::holds_alternative<Tick>(line.body)) {
      throw_unless_ok(journal_.tick(line.time));
    } else if (const auto* const metered = std::get_if<Metered>(&line.body)) {
      throw_unless_ok(journal_.meter(line.time, *metered));
    } else if (const auto* const gap = std::get_if<Gap>(&line.body); gap != nullptr && gap->reason == Gap::downtime) {
      throw_unless_ok(journal_.record_downtime({line.time, gap->until}));
    } else if (!std::holds_alternative<NativeLine::Notice>(line.body)) {
      refuse("this line is of an imported history, which has no cycles; use `import`, or `run` without --script");
    }
  }

  void finish() {
    check_config();
    throw_unless_ok(journal_.sync());
    result_.ledger = journal_.head();
  }

 private:
  void begin(Instant time, bool sets_policy) {
    if (!sets_policy && !request_.scenario.overrides.empty()) {
      value_or_throw(journal_.apply(time, overlay_.instead_of({})));
    }
    for (const AgentAdded& agent : request_.scenario.cluster) {
      value_or_throw(journal_.apply(time, agent));
    }
  }

  void check_config() {
    if (std::exchange(config_changed_, false)) {
      gather_warnings(journal_.allocator(), result_.warnings);
    }
  }

  const RunRequest& request_;
  RunResult& result_;
  JournalingAllocator journal_;
  PolicyOverlay overlay_;
  bool is_first_ = true;
  bool config_changed_ = true;
};

Scenario with_names_of(const Demand& demand, Scenario scenario) {
  KnownNames known;
  for (const JobRow& job : demand.jobs) {
    std::ranges::for_each(job.spec->declared.resources,
                          [&](const Resource& each) { known.resources.emplace(each.kind.text()); });
  }
  const NameResolver names(std::move(known));
  std::ranges::for_each(scenario.overrides,
                        [&](PolicyDocument& patch) { patch = with_resolved_resources(patch, names); });
  return scenario;
}

RunResult run_demand(const std::function<Demand(std::vector<std::string>& warnings)>& read, const RunRequest& request,
                     const Progress& progress) {
  if (Journal::exists(request.ledger)) {  // before a long read
    refuse("{} holds a ledger already; name a new folder", quote(request.ledger.native()));
  }
  RunResult result;
  Demand demand = read(result.warnings);
  assume(demand, {});
  const Scenario scenario = with_names_of(demand, request.scenario);
  std::ranges::move(setting_caveats(demand, scenario), std::back_inserter(demand.caveats));
  add_notes(demand.notes, unmodelled_notes(demand));
  demand.notes.insert(demand.notes.begin(), demand.caveats.begin(), demand.caveats.end());
  JournalingAllocator journal = value_or_throw(JournalingAllocator::open(
      request.ledger,
      {.all_at_once = true, .simulated = true, .notes = texts_of(demand.notes), .from_import = demand.from_import}));
  const Simulation simulation = simulate(demand, scenario, &journal, progress);
  Outcomes outcomes = outcomes_of(simulation);
  audit::add_shortfall(outcomes, *simulation.demand, &simulation.results, simulation.config_changes,
                       audit::Shortfalls::in_all);
  result.outcome = outcomes.all;
  result.from_import = demand.from_import;
  throw_unless_ok(journal.sync());
  result.ledger = journal.head();
  result.cycles = number(journal.allocator().state().last_cycle);
  result.notes = {simulated_note()};
  for (const Notes& notes : {circle_notes(simulation, ""), demand.notes, unfinished_notes(demand, simulation, ""),
                             idle_notes(simulation, "")}) {
    result.notes.insert(result.notes.end(), notes.begin(), notes.end());
  }
  result.warnings.insert(result.warnings.end(), simulation.warnings.begin(), simulation.warnings.end());
  return result;
}

}  // namespace

RunResult run_script(Input& input, const RunRequest& request) {
  if (const InputFormat format = format_of(input, request.reading); format != InputFormat::native) {
    refuse("{}: --script needs JSON Lines with cycles and answers, and this is {}", input.path(), to_text(format));
  }
  RunResult result;
  ScriptRunner runner(request, result);
  for_each_line(input, request.reading, result.notes, [&](const NativeLine& line) { runner.take(line); });
  runner.finish();
  return result;
}

RunResult run_modelled(Input& input, const RunRequest& request, const Progress& progress) {
  return run_demand([&](std::vector<std::string>& warnings) { return demand_in(input, request, warnings); }, request,
                    progress);
}

RunResult run_modelled(const std::filesystem::path& folder, const RunRequest& request, const Progress& progress) {
  const auto read = [&](std::vector<std::string>& warnings) {
    ScratchImport import(request);
    import.importer().read_folder(folder, request.reading, progress);
    return import.finish(request.reading.zone.value_or(Zone()), warnings);
  };
  return run_demand(read, request, progress);
}

}  // namespace fairledger
