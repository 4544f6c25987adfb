#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "allocator/resource_text.h"
#include "allocator/role_path.h"
#include "daemon/render/formats/table.h"
#include "daemon/render/html/page.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/finding.h"
#include "daemon/render/reports/waits.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

std::string story_text(const View& view, const Explanation::JobRecord& record_of_job) {
  const JobSubmitted& job = record_of_job.declared;
  const std::string size = job.tasks == 1 ? describe(job.resources)
                                          : fmt::format("{} tasks of {}{}", job.tasks, describe(job.resources),
                                                        job.gang ? ", all at once" : "");
  std::string text =
      fmt::format("Job {} of user {} in role {} asked for {} at {} {}.", quote(job.job), quote(record_of_job.user),
                  quote(job.role), size, view.zone.local(record_of_job.arrival), view.zone.name());
  if (record_of_job.is_held) {
    return text + " It never became eligible.";
  }
  if (!record_of_job.start) {
    return text + (record_of_job.end ? fmt::format(" It was withdrawn after {}, and never ran.",
                                                   format_duration(*record_of_job.end - record_of_job.arrival))
                                     : " It is still waiting at the end of the record.");
  }
  text += *record_of_job.start == record_of_job.arrival
              ? " It started at once"
              : fmt::format(" It started after {}", format_duration(*record_of_job.start - record_of_job.arrival));
  return text + (record_of_job.end
                     ? fmt::format(", and ended {} later.", format_duration(*record_of_job.end - *record_of_job.start))
                     : ", and has not ended.");
}

std::string standing_text(const View& view, const Explanation& explanation) {
  const Finding& standing = explanation.standing.value();
  const std::string who = fmt::format("{} {}", to_text(explanation.by), quote(standing.tenant.text()));
  const std::string lead =
      explanation.at ? fmt::format("At {} {}, {} had", view.zone.local(*explanation.at), view.zone.name(), who)
                     : fmt::format("While it waited, such work of {} had on average", who);
  if (standing.used.empty() && standing.entitled.empty()) {
    return lead + " nothing, and was entitled to nothing: it asked for none, or for none that could start.";
  }
  const std::string text = fmt::format("{} {}, and was entitled to {}.", lead, average_text(standing, standing.used),
                                       average_text(standing, standing.entitled));
  if (standing.shortfall.empty()) {
    return text + " It had its share.";
  }
  return fmt::format("{} It was {} short.{}{}", text, average_text(standing, standing.shortfall), causes_text(standing),
                     holders_text(standing, explanation.by));
}

std::array<std::pair<std::string_view, std::int64_t>, 7> parts_of(const Priority& priority) {
  return {{{"age", priority.age},
           {"fairshare", priority.fairshare},
           {"job_size", priority.job_size},
           {"partition", priority.partition},
           {"qos", priority.qos},
           {"association", priority.association},
           {"tres", priority.resources}}};
}

bool has_wait(const Explanation& explanation) {
  return explanation.waits && explanation.waits->wait.total() > Duration::zero();
}

bool is_of_a_period(const Explanation& explanation) { return explanation.waits && !explanation.job; }

std::string period_summary(const View& view, const Explanation& explanation) {
  const Waits& waits = explanation.waits.value();
  const std::string about = fmt::format("{} {}, {}:", capitalised(explanation.by),
                                        quote(explanation.standing->tenant.text()), period_text(view, waits.period));
  if (!has_wait(explanation)) {
    return about + " No job of yours waited.";
  }
  const Duration total = waits.wait.total();
  const auto hours = std::chrono::round<std::chrono::hours>(total).count();
  return fmt::format("{} Your jobs waited {}, over {} job{}.{}", about,
                     hours >= 24 ? format_number(hours) + " h" : format_duration(total), format_number(waits.jobs),
                     waits.jobs == 1 ? "" : "s", reasons_text(explanation));
}

std::string summary_of(const View& view, const Explanation& explanation) {
  if (is_of_a_period(explanation)) {
    return period_summary(view, explanation);
  }
  std::string text = explanation.job ? story_text(view, *explanation.job) : "";
  if (has_wait(explanation)) {
    const bool was_requeued = explanation.job->first_submit < explanation.job->submit;
    text += fmt::format(" From its submission{} it waited {}.{}", was_requeued ? ", and over all its runs," : "",
                        format_duration(explanation.waits->wait.total()), reasons_text(explanation));
  }
  if (explanation.reason) {
    text += fmt::format(" At {} {}.", view.zone.local(explanation.asked_at.value()), why_text(*explanation.reason));
  }
  if (const std::optional<Priority>& priority = explanation.priority) {
    std::vector<std::string> parts;
    for (const auto& [name, points] : parts_of(*priority)) {
      if (points > 0) {
        parts.push_back(fmt::format("{} {}", name, points));
      }
    }
    text += fmt::format(" At {} its priority was {}{}{}.", view.zone.local(explanation.asked_at.value()),
                        priority->total, parts.empty() ? "" : ": ", fmt::join(parts, ", "));
  }
  // Shares say nothing of a job that never lacked room, unless our own allocator passed it over.
  const bool is_beside_the_point =
      explanation.job && view.history == "observed" &&
      explanation.waits->wait.lengths.at(static_cast<std::size_t>(WaitReason::resources)) == Duration::zero();
  return explanation.standing && !is_beside_the_point
             ? text + (text.empty() ? "" : " ") + standing_text(view, explanation)
             : text;
}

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

void show_text(const View& view, const Explanation& explanation) {
  constexpr std::size_t most_spans = 20;
  const std::string summary = summary_of(view, explanation);
  view.write(summary.empty() ? "" : paragraph(view, summary));
  if (has_wait(explanation)) {
    const Waits& waits = *explanation.waits;
    view.write("\n");
    if (explanation.job && waits.spans.size() <= most_spans) {
      write_span_table(view, waits);
    } else {
      write_reason_table(view, explanation);
    }
    if (!waits.held_by.empty()) {
      view.write("\n");
      write_holder_table(view, explanation);
    }
    if (!explanation.job) {
      view.write("\n");
      write_longest_table(view, waits);
    }
  }
  for (const Explanation::TracedCycle& cycle : explanation.cycles) {
    view.write((summary.empty() ? "" : "\n") + paragraph(view, heading_of(view, explanation, cycle)));
    if (!cycle.steps.empty()) {
      write_steps(view, explanation, {&cycle, 1});
    }
  }
  write_footer(view, explanation.ledger, explanation.notes);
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
    json.begin_object().key("name").text(name.text()).key("share").raw(share_text(share.share));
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

// What is held for one microsecond, as the amounts themselves.
void write_instant(JsonWriter& json, const ResourceTime& totals) {
  json.begin_object();
  std::ranges::for_each(totals, [&](const ResourceTime::Entry& entry) {
    json.key(entry.name.text()).number(entry.total.count, Amount::decimals);
  });
  json.end_object();
}

void show_json(const View& view, const Explanation& explanation) {
  JsonResult result(view, explanation.ledger, explanation.notes);
  JsonWriter& json = result.key("summary").text(summary_of(view, explanation));
  if (const std::optional<Explanation::JobRecord>& job = explanation.job) {
    result.key("job")
        .begin_object()
        .key("job")
        .text(job->declared.job.text())
        .key("user")
        .text(job->user.text())
        .key("role")
        .text(job->declared.role.text());
    for (const auto& [key, time] :
         {std::pair("arrival", std::optional(job->arrival)), {"start", job->start}, {"end", job->end}}) {
      json.key(key).text_or_null(time ? view.zone.rfc3339(*time) : "");
    }
    json.key("wait_s").raw(job->start ? format_seconds(*job->start - job->arrival) : "null").end_object();
  }
  if (explanation.waits) {
    write_waits(result, view, explanation);
  }
  if (const std::optional<Priority>& priority = explanation.priority) {
    result.key("priority").begin_object().key("total").number(priority->total);
    for (const auto& [name, points] : parts_of(*priority)) {
      json.key(name).number(points);
    }
    json.end_object();
  }
  if (const std::optional<Finding>& standing = explanation.standing) {
    const auto write_totals = explanation.at ? write_instant : write_seconds;
    result.key("standing").begin_object().key(to_text(explanation.by)).text(standing->tenant.text());
    write_totals(json.key("used"), standing->used);
    write_totals(json.key("entitled"), standing->entitled);
    write_blame(json, *standing, explanation.by, write_totals);
    json.end_object();
  }
  result.key("cycles").begin_array();
  for (const auto& [cycle, time, steps] : explanation.cycles) {
    result.item()
        .begin_object()
        .key("cycle")
        .number(number(cycle))
        .key("time")
        .text(view.zone.rfc3339(time))
        .key("steps")
        .begin_array();
    std::ranges::for_each(steps, [&](const TraceStep& step) { write_step(result.item(), view, step); });
    json.end_array().end_object();
  }
  json.end_array();
  result.finish();
}

std::string chart_json(const View& view, const Explanation& explanation) {
  return captured(view, Format::json, [&](const View& json) {
    JsonResult result(json, explanation.ledger, {});
    write_waits(result, json, explanation);
    write_wait_series(result, json, *explanation.waits);
    result.finish();
  });
}

void show_page(const View& view, const Explanation& explanation) {
  const Waits waits = explanation.waits.value_or(Waits());
  const auto table_if = [&](bool has_rows, const auto& write, const auto& subject) {
    return has_rows ? html::markup_of(view, [&](const View& page) { write(page, subject); }) : "";
  };
  std::vector<html::Fields> cycles;
  for (const Explanation::TracedCycle& cycle : explanation.cycles) {
    const auto write = [&](const View& page, const Explanation& all) { write_steps(page, all, {&cycle, 1}); };
    cycles.push_back({{"heading", heading_of(view, explanation, cycle)},
                      {"steps", table_if(!cycle.steps.empty(), write, explanation)}});
  }
  const bool has_longest = is_of_a_period(explanation) && has_wait(explanation);
  const std::string subject = explanation.job ? "Job " + quote(explanation.job->declared.job)
                              : explanation.standing
                                  ? capitalised(explanation.by) + " " + quote(explanation.standing->tenant.text())
                                  : "One cycle";
  view.write(html::page_text(view, {"explain",
                                    explanation.waits ? "Why jobs waited" : "Explanation",
                                    subject,
                                    explanation.ledger,
                                    explanation.notes,
                                    0,
                                    has_wait(explanation) ? chart_json(view, explanation) : "",
                                    {{"summary", html::prose_markup(summary_of(view, explanation))},
                                     {"zone", view.zone.name()},
                                     {"has_wait", has_wait(explanation)},
                                     {"reasons", table_if(has_wait(explanation), write_reason_table, explanation)},
                                     {"has_holders", !waits.held_by.empty()},
                                     {"holders", table_if(!waits.held_by.empty(), write_holder_table, explanation)},
                                     {"has_spans", !waits.spans.empty()},
                                     {"spans", table_if(!waits.spans.empty(), write_span_table, waits)},
                                     {"has_longest", has_longest},
                                     {"longest", table_if(has_longest, write_longest_table, waits)},
                                     {"cycles", std::move(cycles)}}}));
}

void show_csv(const View& view, const Explanation& explanation) {
  if (is_of_a_period(explanation)) {
    write_reason_table(view, explanation);
  } else {
    write_steps(view, explanation, explanation.cycles);
  }
  if (const std::string summary = summary_of(view, explanation); !summary.empty()) {
    view.aside(summary);
  }
  write_footer(view, explanation.ledger, explanation.notes);
}

}  // namespace

void show(const View& view, const Explanation& explanation) {
  show_in_format(view, explanation, {show_text, show_csv, show_json, show_page});
}

}  // namespace fairledger::render
