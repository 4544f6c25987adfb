#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/html/page.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/outcome.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

using Comparison = ReplayReport::Comparison;

// Nobody gains or loses by less.
constexpr Duration least_change = std::chrono::seconds(1);

struct Party {
  std::string_view name;
  const Comparison* comparison;
  bool is_whole = false;  // all jobs, whose baseline and preemptions have sentences of their own

  bool counts_lost_runs() const {
    return !is_whole && comparison->baseline.preemptions + comparison->candidate.preemptions > 0;
  }
  bool is_far() const { return !is_whole && comparison->fidelity == Fidelity::Verdict::far; }
  // More than chance would explain.
  bool loses_jobs() const { return !is_whole && comparison->candidate.killed > 2 * comparison->baseline.killed; }
  const std::optional<Noise>& noise() const { return counts_lost_runs() ? comparison->delay_noise : comparison->noise; }
  // Of the mean wait, or of the mean delay. One whose jobs start on one side only has gained or lost the most that can
  // be.
  Duration change() const {
    const auto figure = [&](const Outcome& outcome) {
      return counts_lost_runs() ? usual_delay(outcome) : usual_wait(outcome);
    };
    const std::optional<Duration> before = figure(comparison->baseline);
    const std::optional<Duration> after = figure(comparison->candidate);
    if (before && (!after || loses_jobs())) {
      return longest_duration;
    }
    if (!before) {
      return after ? -longest_duration : Duration();
    }
    return *after - *before;
  }
  bool gains_by_stranding() const { return change() < Duration::zero() && comparison->candidate.stranded > 0; }
  bool has_moved() const {
    return std::chrono::abs(change()) >= least_change && !gains_by_stranding() && !is_far() &&
           (loses_jobs() || noise().value_or(Noise{.detectable = true}).detectable);
  }
};

template <class Key>
std::vector<Party> parties_of(const std::map<Key, Comparison>& comparisons) {
  std::vector<Party> parties;
  parties.reserve(comparisons.size());
  for (const auto& [key, comparison] : comparisons) {
    parties.push_back({key.text(), &comparison});
  }
  return parties;
}

// How a shorter, a longer and an unchanged wait are put.
using Wording = std::array<std::string_view, 4>;
constexpr Wording of_a_party{"gains", "loses", "no change", "no detectable change"};
constexpr Wording of_the_whole{"the mean wait falls by", "the mean wait rises by", "the mean wait stays the same",
                               "the mean wait shows no detectable change"};

std::string verdict(const View& view, const Party& party, const Wording& wording = of_a_party) {
  const Outcome& baseline = party.comparison->baseline;
  const Outcome& candidate = party.comparison->candidate;
  const std::optional<Noise>& noise = party.noise();
  const auto& [shorter, longer, same, within_noise] = wording;
  const std::string band = noise ? fmt::format(" (noise {})", format_duration(noise->band)) : "";
  const std::string starts =
      baseline.started == candidate.started
          ? ""
          : fmt::format("; {} {}s start instead of {}", candidate.started, view.words.job, baseline.started);
  if (!baseline.wait_mean || !candidate.wait_mean) {
    return starts.empty() ? fmt::format("no {} starts", view.words.job) : starts.substr(2);
  }
  const std::string preempted =
      party.counts_lost_runs() && baseline.preemptions != candidate.preemptions
          ? fmt::format("; preemptions: {} instead of {}", candidate.preemptions, baseline.preemptions)
          : "";
  if (party.is_far()) {
    return fmt::format("cannot say: its recorded mean wait is {}{}",
                       duration_cell(party.comparison->recorded.wait_mean).text, starts);
  }
  if (party.loses_jobs()) {
    return fmt::format("loses work; {}s killed: {} instead of {}{}", view.words.job, candidate.killed, baseline.killed,
                       starts);
  }
  if (party.gains_by_stranding()) {
    return "the waits cannot be compared" + starts;
  }
  if (!party.has_moved()) {
    return std::string(noise ? within_noise : same) + band + preempted + starts;
  }
  return fmt::format("{} {}{}{}{}{}", party.change() < Duration::zero() ? shorter : longer,
                     format_duration(std::chrono::abs(party.change())),
                     party.counts_lost_runs() ? ", counting lost runs" : "", band, preempted, starts);
}

// The change from the middle, to the left for a gain, over the band of the noise. `scale` reaches the edge.
Cell verdict_cell(const View& view, const Party& party, Duration scale) {
  const auto offset = [&](Duration length) {
    return std::clamp(static_cast<double>(length.count()) / static_cast<double>(scale.count()), -1.0, 1.0) / 2;
  };
  const bool gains = party.change() < Duration::zero();
  constexpr double least_visible = 0.025;
  const Duration noise = party.noise().value_or(Noise()).band;
  const double band = noise == Duration::zero() ? 0 : std::max(offset(noise), least_visible);
  // A band that is widened must not hide a change that is beyond it.
  const double change =
      party.has_moved()
          ? std::copysign(
                std::min(std::max(std::abs(offset(party.change())), std::min(1.5 * band, band + least_visible)), 0.5),
                gains ? -1 : 1)
          : offset(party.is_far() ? Duration() : party.change());
  return {verdict(view, party),
          format_seconds(party.change()),
          !party.has_moved() ? Tone::plain
          : gains            ? Tone::good
                             : Tone::bad,
          {{"noise", 0.5 - band, 0.5 + band},
           {!party.has_moved() ? "faint"
            : gains            ? "good"
                               : "bad",
            0.5, 0.5 + change},
           {"mark", 0.497, 0.503}}};
}

// What is true of those that a table leaves out.
std::string left_out_text(const View& view, std::string_view what, std::span<const Party> parties) {
  const auto moved = std::ranges::count_if(parties, &Party::has_moved);
  const auto far = std::ranges::count_if(parties, &Party::is_far);
  const auto stranding =
      std::ranges::count_if(parties, [](const Party& party) { return party.gains_by_stranding() && !party.is_far(); });
  std::vector<std::string> parts;
  for (const auto& [count, text] : {std::pair(moved, "with a change that is no larger"),
                                    {stranding, "whose waits cannot be compared"},
                                    {far, "whose baseline is far from their record"},
                                    {std::ssize(parties) - moved - stranding - far, "with no detectable change"}}) {
    if (count > 0) {
      parts.push_back(fmt::format("{} {}", count, text));
    }
  }
  return fmt::format("and {} more {}s: {}{}", parties.size(), word_for(view, what), fmt::join(parts, ", "),
                     view.format == Format::html ? "" : "; --format csv has them all");
}

// The largest real changes first. Of a list longer than `most_shown`, only those.
void write_parties(const View& view, std::string_view what, std::vector<Party> parties, const Kind& resource,
                   const Period& period, std::size_t most_shown) {
  const std::size_t all = parties.size();
  std::ranges::stable_sort(parties, std::greater(), [](const Party& party) {
    return std::tuple(party.has_moved(), party.gains_by_stranding() || party.is_far(),
                      std::chrono::abs(party.change()));
  });
  std::string left_out;
  if (all > most_shown) {
    const auto is_notable = [](const Party& party) {
      return party.has_moved() || party.gains_by_stranding() || party.is_far();
    };
    const auto shown = std::min(static_cast<std::size_t>(std::ranges::count_if(parties, is_notable)), most_shown);
    left_out = left_out_text(view, what, std::span(parties).subspan(shown));
    parties.resize(shown);
  }
  if (parties.empty()) {
    view.write(fmt::format("None of the {} {}s gains or loses.\n", all, word_for(view, what)));
    return;
  }
  Duration scale(1);
  for (const Party& party : parties) {
    const Duration change = std::chrono::abs(party.change());
    scale = std::max(
        {scale, change == longest_duration || party.is_far() ? scale : change, party.noise().value_or(Noise()).band});
  }
  Table table(view, {});
  table.key_column(what).number_column(fmt::format("{}s", view.words.job)).number_column(hours_unit(resource));
  table.number_column("mean wait before")
      .number_column("after")
      .text_column(view.format == Format::html ? "change" : "");
  for (const Party& party : parties) {
    const Outcome& baseline = party.comparison->baseline;
    const Outcome& candidate = party.comparison->candidate;
    table << explained_cell(view, what, party.name, period) << baseline.jobs << hours_cell(resource, baseline.used)
          << duration_cell(usual_wait(baseline)) << duration_cell(usual_wait(candidate))
          << verdict_cell(view, party, scale);
  }
  table.finish();
  if (!left_out.empty()) {
    view.write(paragraph(view, left_out));
  }
}

// Empty unless they differ.
std::string preemptions_text(const View& view, const Outcome& baseline, const Outcome& candidate) {
  if (baseline.preemptions == candidate.preemptions && baseline.killed == candidate.killed) {
    return "";
  }
  const Kind main = main_resource(view, baseline.used);
  return fmt::format(" Preemptions: {} instead of {}. They throw away {} {} instead of {}.{}",
                     format_number(candidate.preemptions), format_number(baseline.preemptions),
                     hours_cell(main, candidate.lost).text, hours_unit(main), hours_cell(main, baseline.lost).text,
                     baseline.killed == candidate.killed
                         ? ""
                         : fmt::format(" {}s that they kill for good: {} instead of {}.", capitalised(view.words.job),
                                       format_number(candidate.killed), format_number(baseline.killed)));
}

// Empty if no role gains or loses.
std::string extremes_text(const View& view, const ReplayReport& report) {
  std::vector<Party> moved = parties_of(report.roles);
  std::erase_if(moved, [&](const Party& party) { return !party.has_moved() || report.roles.size() == 1; });
  std::ranges::stable_sort(moved, {}, &Party::change);
  const auto sentence = [&](const Party& party, std::string_view verb) {
    const Duration change = std::chrono::abs(party.change());
    return fmt::format(" {} {} most{}.", capitalised(tenant_text(view, Level::role, party.name)), verb,
                       change == longest_duration
                           ? ""
                           : fmt::format(": {} for each {}{}", format_duration(change), view.words.job,
                                         party.counts_lost_runs() ? ", counting lost runs" : ""));
  };
  return (!moved.empty() && moved.back().change() > Duration::zero() ? sentence(moved.back(), "loses") : "") +
         (!moved.empty() && moved.front().change() < Duration::zero() ? sentence(moved.front(), "gains") : "");
}

std::string headline_of(const View& view, const ReplayReport& report) {
  const std::uint64_t stranded = report.all.candidate.stranded;
  const std::string refusals = stranded == 0 || report.refused.empty()
                                   ? ""
                                   : fmt::format(
                                         " {}s that would no longer start: {}. They count as waiting to the end, and "
                                         "others gain the room that they leave.",
                                         capitalised(view.words.job), format_number(stranded));
  return fmt::format("With {}, {}.{}{} Of the {} replayed, {} start or end at another time.{}",
                     report.changes.empty() ? "no change" : fmt::to_string(fmt::join(report.changes, ", ")),
                     verdict(view, {"", &report.all, /*is_whole=*/true}, of_the_whole), refusals,
                     extremes_text(view, report), counted(report.all.baseline.jobs, view.words.job),
                     format_number(report.jobs_changed),
                     preemptions_text(view, report.all.baseline, report.all.candidate));
}

// Each way to group the jobs.
struct Grouping {
  std::string_view key;
  std::string_view list;
  std::vector<Party> parties;
};

std::array<Grouping, 4> groupings_of(const ReplayReport& report) {
  return {{{"role", "roles", parties_of(report.roles)},
           {"user", "users", parties_of(report.users)},
           {"partition", "partitions", parties_of(report.partitions)},
           {"qos", "qos", parties_of(report.qos)}}};
}

void write_sides(const View& view, const ReplayReport& report) {
  write_outcomes(
      view, {{"recorded", &report.recorded}, {"baseline", &report.all.baseline}, {"candidate", &report.all.candidate}});
}

void show_text(const View& view, const ReplayReport& report) {
  constexpr std::size_t most_shown = 12;
  write_answer(view, headline_of(view, report), report.fidelity, report.notes, report.caveats);
  view.write(paragraph(view, "The baseline is a replay with nothing changed, and the candidate one with the change."));
  write_sides(view, report);
  const Kind resource = main_resource(view, report.all.baseline.used);
  view.write("\nWho gains and who loses, the largest changes first:\n");
  for (const auto& [what, list, parties] : groupings_of(report)) {
    if (parties.size() > 1 || what == "role" || what == "user") {
      view.write("\n");
      write_parties(view, what, parties, resource, report.period, most_shown);
    }
  }
  write_footer(view, report.ledger, report.notes, report.caveats);
}

void show_csv(const View& view, const ReplayReport& report) {
  const OutcomeColumns columns({&report.recorded, &report.all.baseline, &report.all.candidate});
  Table table(view, report.ledger);
  columns.add_headings(table.text_column("by").text_column("name").text_column("side"));
  columns.add_preemption_headings(
      table.number_column("noise_band_s").text_column("detectable").text_column("fidelity"));
  const auto add_row = [&](std::string_view by, std::string_view name, std::string_view side, const Outcome& outcome,
                           const std::optional<Noise>& noise, std::string_view fidelity = "") {
    columns.add_cells(table << by << name << side, outcome);
    table << (noise ? format_seconds(noise->band) : "") << (noise ? fmt::to_string(noise->detectable) : "");
    columns.add_preemption_cells(table << fidelity, outcome);
  };
  add_row("all", "", "recorded", report.recorded, std::nullopt);
  for (const auto& [by, parties] : {std::pair("all", std::vector<Party>{{"", &report.all}}),
                                    {"role", parties_of(report.roles)},
                                    {"user", parties_of(report.users)},
                                    {"partition", parties_of(report.partitions)},
                                    {"qos", parties_of(report.qos)}}) {
    for (const auto& [name, comparison, is_whole] : parties) {
      add_row(by, name, "baseline", comparison->baseline, std::nullopt, to_text(comparison->fidelity));
      add_row(by, name, "candidate", comparison->candidate, comparison->noise);
    }
  }
  table.finish();
  view.aside(report.fidelity.summary);
  write_footer(view, report.ledger, report.notes);
}

void write_noise(JsonWriter& json, const Noise& noise) {
  json.begin_object().key("wait_mean_band_s").seconds(noise.band).key("detectable").flag(noise.detectable);
  json.key("verdict").text(noise.detectable ? "detectable change" : "no detectable change").end_object();
}

void write_parties(JsonResult& result, std::string_view list, std::string_view key, const std::vector<Party>& parties) {
  result.objects(list, parties, [&](JsonWriter& json, const auto& each) {
    const auto& [name, comparison, is_whole] = each;
    json.key(key).text(name);
    json.key("fidelity").begin_object().key("verdict").text(to_text(comparison->fidelity)).end_object();
    write_outcome(json.key("recorded"), comparison->recorded);
    write_outcome(json.key("baseline"), comparison->baseline);
    write_outcome(json.key("candidate"), comparison->candidate);
    if (const std::optional<Noise>& noise = comparison->noise) {
      write_noise(json.key("noise"), *noise);
    }
  });
}

void show_json(const View& view, const ReplayReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  write_fidelity(result.key("fidelity"), report.fidelity);
  result.key("changes").texts(report.changes);
  result.key("from").text(view.zone.rfc3339(report.period.from));
  result.key("to").text(view.zone.rfc3339(report.period.to));
  write_outcome(result.key("recorded"), report.recorded);
  write_outcome(result.key("baseline"), report.all.baseline);
  write_outcome(result.key("candidate"), report.all.candidate);
  if (report.all.noise) {
    write_noise(result.key("noise"), *report.all.noise);
  }
  result.key("jobs_changed").number(report.jobs_changed);
  result.key("exact").flag(report.is_exact);
  for (const auto& [key, list, parties] : groupings_of(report)) {
    write_parties(result, list, key, parties);
  }
  result.objects("refused", report.refused, [&](JsonWriter& json, const auto& each) {
    const auto& [rule, jobs] = each;
    json.key("rule").text(rule).key("jobs").texts(jobs);
  });
  result.objects("moved_most", report.moved_most, [&](JsonWriter& json, const auto& each) {
    const auto& [job, role, user, before, after] = each;
    json.name("job", job).name("role", role).name("user", user);
    json.key("baseline_wait_s").raw(before ? format_seconds(*before) : "null");
    json.key("candidate_wait_s").raw(after ? format_seconds(*after) : "null");
  });
  JsonWriter& json = result.key("wait_percentiles_s").begin_object();
  for (std::size_t side = 0; const char* name : {"recorded", "baseline", "candidate"}) {
    result.key(name).begin_array();
    std::ranges::for_each(report.wait_percentiles.at(side++), [&](Duration wait) { json.seconds(wait); });
    json.end_array();
  }
  json.end_object();
  result.finish();
}

void write_moved_jobs(const View& view, const ReplayReport& report) {
  Table table(view, {});
  table.key_column("job").key_column("role").text_column("user").number_column("wait before").number_column("after");
  for (const auto& [job, role, user, before, after] : report.moved_most) {
    table << explained_cell(view, "job", job.text()) << explained_cell(view, "role", role.text(), report.period)
          << explained_cell(view, "user", user.text(), report.period);
    for (const std::optional<Duration>& wait : {before, after}) {
      table << (wait ? duration_cell(wait) : Cell{"never starts", ""});
    }
  }
  table.finish();
}

void show_page(const View& view, const ReplayReport& report) {
  const auto markup_of = [&](std::string_view what, const std::vector<Party>& parties) {
    return html::markup_of(view, [&](const View& page) {
      write_parties(page, what, parties, main_resource(view, report.all.baseline.used), report.period, html::most_rows);
    });
  };
  ReplayReport charted = report;
  charted.roles.clear();
  charted.users.clear();
  charted.partitions.clear();
  charted.qos.clear();
  charted.refused.clear();
  Notes notes = report.notes;
  const bool is_close = report.fidelity.verdict == Fidelity::Verdict::close;
  if (!is_close) {
    notes.insert(notes.begin(), general_note("fidelity", "{}", report.fidelity.summary));
  }
  view.write(html::page_text(
      view, {"replay",
             "Replay",
             fmt::format("The demand {}, under the recorded policy (baseline), and under a changed one (candidate)",
                         period_text(view, report.period)),
             report.ledger,
             notes,
             report.caveats + (is_close ? 0 : 1),
             captured(view, Format::json, [&](const View& json) { show_json(json, charted); }),
             {{"fidelity", is_close ? html::without_advice_on_flags(report.fidelity.summary) : ""},
              {"is_close", is_close},
              {"headline", headline_of(view, report)},
              {"has_partitions", report.partitions.size() > 1},
              {"partitions", markup_of("partition", parties_of(report.partitions))},
              {"has_qos", report.qos.size() > 1},
              {"qos", markup_of("qos", parties_of(report.qos))},
              {"changes", html::prose_list(report.changes)},
              {"has_noise", report.all.noise.has_value()},
              {"sides", html::markup_of(view, [&](const View& page) { write_sides(page, report); })},
              {"roles", markup_of("role", parties_of(report.roles))},
              {"users", markup_of("user", parties_of(report.users))},
              {"has_moved", !report.moved_most.empty()},
              {"moved", html::markup_of(view, [&](const View& page) { write_moved_jobs(page, report); })}}}));
}

}  // namespace

void show(const View& view, const ReplayReport& report) {
  show_in_format(view, report, {show_text, show_csv, show_json, show_page});
}

}  // namespace fairledger::render
