#include "daemon/render/reports/cycle_steps.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "daemon/render/formats/table.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

std::string verdict_text(const View& view, const TraceStep& step) {
  constexpr std::array<std::string_view, 14> phrases{"",
                                                     "passed over: its filter covers it",
                                                     "passed over: at its limit",
                                                     "passed over: headroom for others' guarantees",
                                                     "passed over: no unmet guarantee",
                                                     "passed over: less than its unit",
                                                     "passed over: too little that it may use",
                                                     "passed over: max_per_cycle",
                                                     "passed over: has its fair share",
                                                     "waits: no room",
                                                     "",
                                                     "waits: would delay the reservation",
                                                     "waits: behind a job that has no room",
                                                     "waits: its nodes are drained or reserved"};
  if (!step.limit.empty()) {
    return "waits: " + step.limit;
  }
  if (step.verdict == Verdict::granted) {
    return fmt::format("granted, bound by {}", to_text(step.bound));
  }
  if (step.verdict == Verdict::reserved) {
    return "waits: has the reservation, for " +
           (step.reserved_for == never ? "when work with no time limit ends" : view.zone.local(step.reserved_for));
  }
  return std::string(phrases.at(static_cast<std::size_t>(step.verdict)));
}

std::string shares_text(const TraceStep& step) {
  if (step.priority) {
    return fmt::format("priority {}", *step.priority);
  }
  std::vector<std::string> parts;
  for (const auto& [name, share] : step.standings) {
    const std::string weight =
        share.weight == Weight() ? "" : " / " + format_decimal(share.weight.millionths, Weight::decimals);
    parts.push_back(fmt::format("{} {}{}", name.text(), format_percent(share.share.approximate()), weight));
  }
  return fmt::to_string(fmt::join(parts, " > "));
}

// A long cycle is shown around the steps that concern the subject.
std::span<const TraceStep> steps_shown(const View& view, const Explanation& explanation,
                                       const Explanation::TracedCycle& cycle) {
  constexpr std::ptrdiff_t most = 20;
  if (view.format != Format::table || (!explanation.job && !explanation.standing) || std::ssize(cycle.steps) <= most) {
    return cycle.steps;
  }
  const auto concerns_it = [&](const TraceStep& step) {
    if (explanation.job) {
      return step.job.empty() ? step.framework == explanation.job->declared.framework
                              : step.job == explanation.job->declared.job;
    }
    const std::string_view tenant = explanation.standing->tenant.text();
    return explanation.by == Level::role ? is_within(step.role.text(), tenant) : step.user.text() == tenant;
  };
  const std::ptrdiff_t first =
      (std::ranges::find_if(cycle.steps, concerns_it) - cycle.steps.begin()) % std::ssize(cycle.steps);
  return std::span(cycle.steps)
      .subspan(
          static_cast<std::size_t>(std::clamp<std::ptrdiff_t>(first - most / 2, 0, std::ssize(cycle.steps) - most)),
          most);
}

}  // namespace

void write_steps(const View& view, const Explanation& explanation, std::span<const Explanation::TracedCycle> cycles) {
  const bool is_csv = view.format == Format::csv;
  Table table(view, explanation.ledger);
  (is_csv ? table.number_column("cycle") : table)
      .number_column("step")
      .text_column("stage")
      .text_column("agent")
      .text_column("framework");
  table.text_column("job").text_column("shares").text_column("resources").text_column("decision");
  for (const Explanation::TracedCycle& cycle : cycles) {
    for (const TraceStep& step : steps_shown(view, explanation, cycle)) {
      (is_csv ? table << number(cycle.number) : table)
          << static_cast<std::uint64_t>(&step - cycle.steps.data() + 1) << to_text(step.stage) << step.agent.text()
          << step.framework.text() << step.job.text() << shares_text(step) << to_text(step.resources)
          << verdict_text(view, step);
    }
  }
  table.finish();
}

std::string heading_of(const View& view, const Explanation& explanation, const Explanation::TracedCycle& cycle) {
  const std::size_t shown = steps_shown(view, explanation, cycle).size();
  return fmt::format("Cycle {} at {}{}", number(cycle.number), view.zone.local(cycle.time),
                     shown == 0                   ? " had nothing to decide: nothing was free, or nobody wanted offers."
                     : shown < cycle.steps.size() ? fmt::format(", {} of its {} steps:", shown, cycle.steps.size())
                     : cycle.steps.front().priority ? ", highest priority first:"
                                                    : ", lowest share first:");
}

void write_step(JsonWriter& json, const View& view, const TraceStep& step) {
  json.begin_object().key("stage").text(to_text(step.stage));
  for (const auto& [key, name] : {std::pair("agent", step.agent.text()),
                                  {"framework", step.framework.text()},
                                  {"role", step.role.text()},
                                  {"user", step.user.text()},
                                  {"job", step.job.text()}}) {
    if (!name.empty()) {
      json.key(key).text(name);
    }
  }
  json.key("shares").begin_array();
  for (const auto& [name, share] : step.standings) {
    json.begin_object().name("name", name).key("share").raw(share_text(share.share));
    json.key("weight").number(share.weight.millionths, Weight::decimals).end_object();
  }
  json.end_array().key("resources").amounts(step.resources).key("verdict").text(to_text(step.verdict));
  if (step.priority) {
    json.key("priority").number(*step.priority);
  }
  if (!step.limit.empty()) {
    json.key("limit").text(step.limit);
  }
  if (step.verdict == Verdict::granted) {
    json.key("bound").text(to_text(step.bound));
  } else if (step.reserved_for != never) {
    json.key("reserved_for").text(view.zone.rfc3339(step.reserved_for));
  }
  json.end_object();
}

}  // namespace fairledger::render
