#include "replay/demand/assumptions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "allocator/text.h"

namespace fairledger {
namespace {

constexpr std::array<std::string_view, 3> words{"backlogged", "greedy", "satisfied"};

std::string listed(const std::set<FrameworkId>& frameworks) {
  constexpr std::size_t most_named = 5;
  std::vector<std::string> names;
  for (auto framework = frameworks.begin(); framework != frameworks.end() && names.size() < most_named; ++framework) {
    names.push_back(quote(*framework));
  }
  return fmt::format("{}{}", fmt::join(names, ", "),
                     frameworks.size() > most_named ? fmt::format(" and {} more", frameworks.size() - most_named) : "");
}

}  // namespace

std::pair<FrameworkId, Assumption> parse_assumption(std::string_view text) {
  const std::size_t equals = text.rfind('=');
  const auto* const word = std::ranges::find(words, lowercase(trim(text.substr(equals + 1))));
  if (equals == std::string_view::npos || word == words.end()) {
    refuse("{} is not FRAMEWORK=backlogged, greedy or satisfied", quote(text));
  }
  return {FrameworkId(trim(text.substr(0, equals))), static_cast<Assumption>(word - words.begin())};
}

Notes assumption_notes(const Assumptions& assumptions, const std::set<FrameworkId>& frameworks) {
  Notes notes;
  for (const auto& [framework, assumption] : assumptions) {
    if (!frameworks.contains(framework)) {
      refuse("--assume: there is no framework {} in this period; there is {}", quote(framework),
             frameworks.empty() ? "none" : listed(frameworks));
    }
    notes.push_back(private_note("assumed_demand", "Framework {} is assumed to have been {}.", quote(framework),
                                 words.at(static_cast<std::size_t>(assumption))));
  }
  return notes;
}

Note unknown_demand_note(const std::set<FrameworkId>& frameworks, std::string_view consequence) {
  return private_note("unknown_demand",
                      "The record has tasks but no queue for {}, so their demand is unknown, and {}. Say more with "
                      "--assume FRAMEWORK=backlogged|greedy|satisfied.",
                      listed(frameworks), consequence);
}

void assume(Demand& demand, const Assumptions& assumptions) {
  const auto wants_early = [&](const FrameworkId& framework) {
    return assumptions.contains(framework) && assumptions.at(framework) != Assumption::satisfied;
  };
  std::map<FrameworkId, Instant> joined;
  std::set<FrameworkId> frameworks;
  for (auto& [time, event] : demand.config_changes) {
    if (auto* const added = std::get_if<FrameworkAdded>(&event)) {
      frameworks.insert(added->framework);
      joined.try_emplace(added->framework, time);
      const bool greedy = wants_early(added->framework) && assumptions.at(added->framework) == Assumption::greedy;
      added->behavior = greedy ? Behavior::greedy : added->behavior;
    }
  }
  std::set<FrameworkId> unknown;
  for (JobRow& job : demand.jobs) {
    const FrameworkId framework = job.spec->declared.framework;
    if (!job.spec->queued && wants_early(framework)) {
      job.arrival = std::min(job.arrival, std::max(demand.resumes_at.value_or(demand.span.from), joined.at(framework)));
      demand.jobs.change_spec(job, [](JobSpec& spec) { spec.wait_known = true; });
    } else if (!job.spec->queued && !assumptions.contains(framework)) {
      unknown.insert(framework);
    }
  }
  demand.jobs.sort_by_arrival();
  std::ranges::move(assumption_notes(assumptions, frameworks), std::back_inserter(demand.notes));
  if (!unknown.empty()) {
    demand.caveats.push_back(
        unknown_demand_note(unknown, "their tasks arrive when they were launched: no gain can show for them"));
  }
}

}  // namespace fairledger
