#include <fmt/format.h>

#include <algorithm>

#include "allocator/role_path.h"
#include "daemon/render/formats/links.h"
#include "daemon/render/formats/table.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/html/page.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/cycle_steps.h"
#include "daemon/render/reports/finding.h"
#include "daemon/render/reports/waits.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

// A pod's id is its uid.
std::string quoted_name(const JobSubmitted& job) { return quote(job.is_pod() ? JobId(job.pod->name) : job.job); }

std::string workload_story(const View& view, const Explanation::JobRecord& job) {
  const JobSubmitted& declared = job.declared;
  std::string text =
      fmt::format("Workload {} entered queue {} at {} {}, and asked for {}{}{}.", quote(declared.job),
                  quote(job.queue.text()), view.zone.local(job.arrival), view.zone.name(),
                  declared.tasks == 1 ? "" : fmt::format("{} pods of ", declared.tasks), describe(declared.resources),
                  declared.pod_terms().sets.size() > 1 ? ", and further pods" : "");
  text +=
      job.start ? fmt::format(" It first ran after {}", format_duration(*job.start - job.arrival)) : " It never ran";
  return text + (job.end ? fmt::format(", and ended {} after it was queued.", format_duration(*job.end - job.arrival))
                         : ", and has not ended.");
}

std::string story_text(const View& view, const Explanation::JobRecord& record_of_job) {
  if (!record_of_job.queue.empty()) {
    return workload_story(view, record_of_job);
  }
  const JobSubmitted& job = record_of_job.declared;
  const std::string size = job.tasks == 1
                               ? describe(job.resources)
                               : fmt::format("{} {} of {}{}", job.tasks, job.pod == nullptr ? "tasks" : "pods",
                                             describe(job.resources), job.gang ? ", all at once" : "");
  std::string text =
      fmt::format("{} {} of user {} in {} asked for {} at {} {}.", capitalised(view.words.job), quoted_name(job),
                  quote(record_of_job.user), tenant_text(view, Level::role, job.role.text()), size,
                  view.zone.local(record_of_job.arrival), view.zone.name());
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
  const std::string_view ended = record_of_job.state.text() == "PREEMPTED" ? "was preempted" : "ended";
  return text + (record_of_job.end ? fmt::format(", and {} {} later.", ended,
                                                 format_duration(*record_of_job.end - *record_of_job.start))
                                   : ", and has not ended.");
}

// Which of its tenant's jobs a job's standing is of.
std::string kind_text(const Explanation& explanation) {
  const std::string_view partition = explanation.job ? explanation.job->declared.partition.text() : "";
  return partition.empty() || partition.find(',') != std::string_view::npos ? " that needed the same resources"
                                                                            : " that were sent to " + quote(partition);
}

std::string standing_text(const View& view, const Explanation& explanation) {
  const Finding& standing = explanation.standing.value();
  const std::string who = tenant_text(view, explanation.by, standing.tenant.text());
  const std::string lead =
      explanation.at ? fmt::format("At {} {}, {} had", view.zone.local(*explanation.at), view.zone.name(), who)
                     : fmt::format("While it waited, the {}s of {}{} held on average", view.words.job, who,
                                   kind_text(explanation));
  if (standing.used.empty() && standing.entitled.empty()) {
    return lead + " nothing. It asked for nothing, or for nothing that could start.";
  }
  const std::string text =
      fmt::format("{} {}. The {} was entitled to {}{}.", lead, average_text(standing, standing.used),
                  word_for(view, explanation.by), average_text(standing, standing.entitled), entitlement_basis(view));
  if (standing.shortfall.empty()) {
    return text + " So it had its share.";
  }
  return fmt::format("{} So it was {} short.{}{}", text, average_text(standing, standing.shortfall),
                     causes_text(view, standing), holders_text(view, standing, explanation.by));
}

std::array<std::pair<std::string_view, std::int64_t>, 8> parts_of(const Priority& priority) {
  return {{{"age", priority.age},
           {"fairshare", priority.fairshare},
           {"job_size", priority.job_size},
           {"partition", priority.partition},
           {"qos", priority.qos},
           {"association", priority.association},
           {"tres", priority.resources},
           {"nice", priority.nice}}};
}

bool has_wait(const Explanation& explanation) {
  return explanation.waits && explanation.waits->wait.total() > Duration::zero();
}

bool is_of_a_period(const Explanation& explanation) { return explanation.waits && !explanation.job; }

// `Role "eng"`, or nothing for a cycle.
std::string subject_text(const View& view, const Explanation& explanation) {
  if (explanation.job) {
    return fmt::format("{} {}", capitalised(view.words.job), quoted_name(explanation.job->declared));
  }
  if (!explanation.only_waits_of.empty()) {
    return fmt::format("User {} in your {}s", quote(explanation.only_waits_of), view.words.role);
  }
  return explanation.standing ? capitalised(tenant_text(view, explanation.by, explanation.standing->tenant.text()))
                              : "";
}

std::string period_summary(const View& view, const Explanation& explanation) {
  const Waits& waits = explanation.waits.value();
  const std::string about = subject_text(view, explanation);
  const std::string period = period_text(view, waits.period);
  if (!has_wait(explanation)) {
    return fmt::format("{}: No {} of yours waited {}.", about, view.words.job, period);
  }
  const Duration total = waits.wait.total();
  const auto hours = std::chrono::round<std::chrono::hours>(total).count();
  return fmt::format("{}: Your {}s waited {}, over {}, {}.", about, view.words.job,
                     hours >= 24 ? format_number(hours) + " h" : format_duration(total),
                     counted(waits.jobs, view.words.job), period);
}

std::string job_summary(const View& view, const Explanation& explanation) {
  const Explanation::JobRecord& job = explanation.job.value();
  if (!has_wait(explanation)) {
    return story_text(view, job);
  }
  const char* const lead =
      !job.queue.empty()
          ? "In all"
          : (job.first_submit < job.submit ? "From its submission, and over all its runs," : "From its submission");
  return fmt::format("{} {} it waited {}.", story_text(view, job), lead,
                     format_duration(explanation.waits->wait.total()));
}

std::string priority_text(const View& view, const Explanation& explanation) {
  const Priority& priority = explanation.priority.value();
  std::vector<std::string> parts;
  for (const auto& [name, points] : parts_of(priority)) {
    if (points != 0) {
      parts.push_back(fmt::format("{} {}", name, points));
    }
  }
  return fmt::format("At {} its priority was {}{}{}.", view.zone.local(explanation.asked_at.value()), priority.total,
                     parts.empty() ? "" : ": ", fmt::join(parts, ", "));
}

// In the order in which it is read.
struct ExplanationText {
  std::string whole() const {
    std::vector<std::string> all{answer};
    for (const std::vector<std::string>* part : {&reasons, &further, &remedies}) {
      all.insert(all.end(), part->begin(), part->end());
    }
    return fmt::to_string(fmt::join(all, " "));
  }

  std::string answer;
  std::vector<std::string> reasons;
  std::vector<std::string> further;
  std::vector<std::string> remedies;
};

ExplanationText wording_of(const View& view, const Explanation& explanation) {
  ExplanationText words{.remedies = remedy_texts(explanation)};
  if (!explanation.waits) {
    words.answer = explanation.standing ? standing_text(view, explanation) : "";
    return words;
  }
  words.answer = explanation.job ? job_summary(view, explanation) : period_summary(view, explanation);
  words.reasons = has_wait(explanation) ? reason_texts(view, explanation) : words.reasons;
  if (const std::string evictions = evictions_text(*explanation.waits); !evictions.empty()) {
    words.further.emplace_back(trim(evictions));
  }
  if (explanation.reason) {
    words.further.push_back(
        fmt::format("At {} {}.", view.zone.local(explanation.asked_at.value()), why_text(view, *explanation.reason)));
  }
  if (explanation.priority) {
    words.further.push_back(priority_text(view, explanation));
  }
  // Shares say nothing of a job that never lacked room, unless our own allocator passed it over.
  const bool lacked_room =
      explanation.waits->wait.lengths.at(static_cast<std::size_t>(WaitReason::resources)) > Duration::zero();
  if (explanation.job && explanation.standing && (lacked_room || view.history != "observed")) {
    words.further.push_back(standing_text(view, explanation));
  }
  return words;
}

// What was inferred of other tenants' jobs does not change why these waited, and shares may not be spoken of at all.
Notes notes_to_read(const Explanation& explanation) {
  Notes notes;
  for (const Note& note : explanation.notes) {
    Notes one{note};
    if (note.is("inferred_options") && explanation.standing) {
      const std::string_view tenant = explanation.standing->tenant.text();
      keep_parts(one, [&](const Note::Part& part) {
        return explanation.job
                   ? part.user == explanation.job->user
                   : (explanation.by == Level::role ? is_within(part.role.text(), tenant) : part.user.text() == tenant);
      });
    }
    if (!explanation.waits || (!note.is("ideal_shares") && !note.is("weights"))) {
      add_notes(notes, one);
    }
  }
  return notes;
}

// A scheduler takes a moment to react to each end, which would cut a reason into many rows.
Waits without_moments(const Waits& waits) {
  const Duration moment = std::min<Duration>(std::chrono::seconds(10), waits.wait.total() / 200);
  Waits joined;
  for (const Waits::Span& span : waits.spans) {
    if (span.why.reason == WaitReason::unexplained && span.period.length() < moment) {
      continue;
    }
    if (!joined.spans.empty() && joined.spans.back().why == span.why &&
        span.period.from - joined.spans.back().period.to < moment) {
      joined.spans.back().period.to = span.period.to;
    } else {
      joined.spans.push_back(span);
    }
  }
  return joined;
}

void show_text(const View& view, const Explanation& explanation) {
  constexpr std::size_t most_spans = 20;
  const ExplanationText words = wording_of(view, explanation);
  const std::string& summary = words.answer;
  write_caveats(view, explanation.notes, 0);
  view.write(summary.empty() ? "" : paragraph(view, summary));
  std::ranges::for_each(words.reasons, [&](const std::string& text) { view.write(paragraph(view, text, "- ")); });
  std::ranges::for_each(words.further, [&](const std::string& text) { view.write("\n" + paragraph(view, text)); });
  view.write(words.remedies.empty() ? "" : "\nWhat would have helped:\n");
  std::ranges::for_each(words.remedies, [&](const std::string& text) { view.write(paragraph(view, text, "- ")); });
  if (has_wait(explanation)) {
    const Waits& waits = *explanation.waits;
    view.write("\n");
    if (const Waits joined = without_moments(waits); explanation.job && joined.spans.size() <= most_spans) {
      write_span_table(view, joined);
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
  if (explanation.waits && !explanation.waits->evictions.empty()) {
    view.write("\n");
    write_eviction_table(view, *explanation.waits);
  }
  for (const Explanation::TracedCycle& cycle : explanation.cycles) {
    view.write((summary.empty() ? "" : "\n") + paragraph(view, heading_of(view, explanation, cycle)));
    if (!cycle.steps.empty()) {
      write_steps(view, explanation, {&cycle, 1});
    }
  }
  write_footer(view, explanation.ledger, notes_to_read(explanation));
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
  JsonWriter& json = result.key("summary").text(wording_of(view, explanation).whole());
  if (const std::optional<Explanation::JobRecord>& job = explanation.job) {
    result.key("job")
        .begin_object()
        .name("job", job->declared.job)
        .name("user", job->user)
        .name("role", job->declared.role);
    for (const auto& [key, time] :
         {std::pair("arrival", std::optional(job->arrival)), {"start", job->start}, {"end", job->end}}) {
      json.key(key).text_or_null(time ? view.zone.rfc3339(*time) : "");
    }
    json.key("state").text_or_null(job->state.text());
    if (!job->queue.empty()) {
      json.key("queue").text(job->queue.text());
    }
    json.key("wait_s")
        .raw(job->start ? format_seconds(job->queue.empty() ? *job->start - job->arrival : job->wait) : "null")
        .end_object();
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
  const std::string subject = subject_text(view, explanation);
  const ExplanationText words = wording_of(view, explanation);
  view.write(html::page_text(view, {"explain",
                                    explanation.waits ? fmt::format("Why {}s waited", view.words.job) : "Explanation",
                                    subject.empty() ? "One cycle" : subject,
                                    explanation.ledger,
                                    notes_to_read(explanation),
                                    0,
                                    has_wait(explanation) ? chart_json(view, explanation) : "",
                                    {{"summary", html::prose_markup(words.answer)},
                                     {"reason_texts", html::prose_list(words.reasons)},
                                     {"further", html::prose_list(words.further)},
                                     {"has_remedies", !words.remedies.empty()},
                                     {"remedies", html::prose_list(words.remedies)},
                                     {"zone", view.zone.name()},
                                     {"has_wait", has_wait(explanation)},
                                     {"reasons", table_if(has_wait(explanation), write_reason_table, explanation)},
                                     {"has_holders", !waits.held_by.empty()},
                                     {"holders", table_if(!waits.held_by.empty(), write_holder_table, explanation)},
                                     {"has_spans", !waits.spans.empty()},
                                     {"spans", table_if(!waits.spans.empty(), write_span_table, waits)},
                                     {"has_evictions", !waits.evictions.empty()},
                                     {"evictions", table_if(!waits.evictions.empty(), write_eviction_table, waits)},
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
  if (const std::string summary = wording_of(view, explanation).whole(); !summary.empty()) {
    view.aside(summary);
  }
  write_footer(view, explanation.ledger, explanation.notes);
}

}  // namespace

void show(const View& view, const Explanation& explanation) {
  show_in_format(view, explanation, {show_text, show_csv, show_json, show_page});
}

}  // namespace fairledger::render
