#include <fmt/format.h>

#include <cmath>

#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/outcome.h"
#include "daemon/render/reports/setting_lines.h"
#include "daemon/render/reports/sweep.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

std::string figure_text(const TuneReport& report, double figure) {
  if (!std::isfinite(figure)) {
    return "none";
  }
  if (report.goal == Goal::shortfall) {
    return fmt::format("{} {}", hours_number(report.resource, {static_cast<Int128>(figure * 3600e9)}),
                       hours_unit(report.resource));
  }
  return report.goal == Goal::slowdown_mean
             ? fmt::format("{:.2f}", figure)
             : format_duration(std::chrono::round<Duration>(std::chrono::duration<double>(figure)));
}

std::string goal_text(const View& view, const TuneReport& report) {
  constexpr std::array phrases{"the mean wait", "the 95th percentile of the wait", "the mean slowdown",
                               "the shortfall"};
  return phrases.at(static_cast<std::size_t>(report.goal)) +
         (report.role.empty() ? "" : " of " + tenant_text(view, Level::role, report.role.text()));
}

std::string settings_text(const TuneReport& report, const std::vector<std::string>& values) {
  std::vector<std::string> settings;
  std::ranges::transform(report.tries.keys, values, std::back_inserter(settings),
                         [](const std::string& key, const std::string& value) { return key + "=" + value; });
  return fmt::to_string(fmt::join(settings, ", "));
}

std::string choice_text(const View& view, const TuneReport& report) {
  std::string tried = fmt::format(
      "The search tried {} on the {}s before {} {}{}.", counted(report.tries.rows.size() + report.dropped, "setting"),
      view.words.job, view.zone.local(report.split), view.zone.name(),
      report.ruled_out == 0
          ? ""
          : fmt::format(". It ruled out {} for leaving {}s unable to start, or raising some {}'s wait too much",
                        report.ruled_out, view.words.job, view.words.role));
  if (report.dropped > 0) {
    tried += fmt::format(" It dropped {} early, as hopeless on the {}s from {} to {}.", report.dropped, view.words.job,
                         view.zone.local(report.screened_on.from), view.zone.local(report.screened_on.to));
  }
  if (const std::optional<TuneReport::Barred>& barred = report.barred; barred && report.best.empty()) {
    return fmt::format("Some settings lower {}, but {} them all out. The best, {}, takes it from {} to {}, but {}. {}",
                       goal_text(view, report),
                       barred->is_unfit ? "their harm rules"
                                        : (view.format == Format::html ? "the limit on what others may lose rules"
                                                                       : "--protect rules"),
                       settings_text(report, barred->values), figure_text(report, barred->before),
                       figure_text(report, barred->after), barred->harm, tried);
  }
  if (report.best.empty()) {
    return fmt::format("No gain: no setting lowers {}. {}", goal_text(view, report), tried);
  }
  const std::string settings = settings_text(report, report.best);
  const auto change_in = [&](const TuneReport::Part& part) {
    return fmt::format("from {} to {} (noise {})", figure_text(report, part.before), figure_text(report, part.after),
                       figure_text(report, part.noise));
  };
  if (report.confirmed) {
    return fmt::format("{} lowers {} {}, on later {}s that the search never saw. {}", settings, goal_text(view, report),
                       change_in(report.holdout), view.words.job, tried);
  }
  return fmt::format("No gain that holds. {} The best, {}, takes {} {} there. But on the later {}s {}.", tried,
                     settings, goal_text(view, report), change_in(report.search), view.words.job,
                     report.doubt.empty() ? "that goes " + change_in(report.holdout) : report.doubt);
}

std::vector<std::string> setting_lines(const TuneReport& report) {
  std::vector<std::string> lines;
  for (std::size_t key = 0; report.confirmed && key < report.best.size(); ++key) {
    lines.push_back(line_for_setting(report.tries.keys[key], report.best[key], report.policy, report.is_slurms));
  }
  if (report.confirmed && !report.tries.changes.empty()) {
    lines.push_back(fmt::format("# together with {}", fmt::join(report.tries.changes, ", ")));
  }
  return lines;
}

void write_parts(const View& view, const TuneReport& report) {
  write_outcomes(view, {{"search: baseline", &report.search.baseline},
                        {"best", &report.search.candidate},
                        {"later: baseline", &report.holdout.baseline},
                        {"best", &report.holdout.candidate}});
}

void show_text(const View& view, const TuneReport& report) {
  constexpr std::size_t most_shown = 10;
  write_answer(view, choice_text(view, report), report.fidelity, report.tries.notes, report.tries.caveats);
  if (!report.best.empty()) {
    write_parts(view, report);
    view.write("\n");
  }
  SweepReport best_tries = report.tries;
  best_tries.rows.resize(
      std::min<std::size_t>(best_tries.rows.size() - (report.best.empty() ? 0 : report.ruled_out), most_shown));
  view.write(paragraph(
      view, fmt::format("The best tries, by {} in the search{}:", goal_text(view, report),
                        report.best.empty() && report.ruled_out > 0 ? "; those that are ruled out come last" : "")));
  write_sweep_table(view, best_tries);
  write_sweep_legend(view);
  write_footer(view, report.tries.ledger, report.tries.notes, report.tries.caveats);
  if (report.confirmed) {
    view.write(fmt::format("\n{}\n", fmt::join(setting_lines(report), "\n")));
  }
}

void show_csv(const View& view, const TuneReport& report) {
  view.aside(report.fidelity.summary);
  view.aside(choice_text(view, report));
  show(view, report.tries);
}

void show_json(const View& view, const TuneReport& report) {
  JsonResult result(view, report.tries.ledger, report.tries.notes);
  JsonWriter& json = result.key("summary").text(choice_text(view, report));
  write_fidelity(result.key("fidelity"), report.fidelity);
  result.key("split").text(view.zone.rfc3339(report.split));
  result.key("changes").texts(report.tries.changes);
  write_settings(result.key("best").begin_object().key("settings"), report.tries.keys, report.best);
  for (const auto& [key, part] : {std::pair("search", &report.search), {"holdout", &report.holdout}}) {
    write_outcome(json.break_line().key(key).begin_object().key("baseline"), part->baseline);
    write_outcome(json.key("candidate"), part->candidate);
    for (const auto& [name, figure] :
         {std::pair("before", part->before), {"after", part->after}, {"noise", part->noise}}) {
      json.key(name).raw(std::isfinite(figure) ? fraction_text(figure) : "null");
    }
    json.end_object();
  }
  json.end_object();
  result.key("confirmed").flag(report.confirmed);
  if (const std::optional<TuneReport::Barred>& barred = report.barred) {
    write_settings(result.key("ruled_out").begin_object().key("settings"), report.tries.keys, barred->values);
    json.key("harm").text(barred->harm).end_object();
  }
  result.key("dropped").number(report.dropped);
  result.key("lines").texts(setting_lines(report));
  write_sweep_rows(result, "tries", report.tries);
  result.finish();
}

void show_page(const View& view, const TuneReport& report) {
  html::Page page = sweep_page(view, report.tries);
  page.title = "Search for settings";
  page.fields.insert(page.fields.end(),
                     {{"is_search", true},
                      {"fidelity", html::without_advice_on_flags(report.fidelity.summary)},
                      {"headline", html::prose_markup(choice_text(view, report))},
                      {"parts", html::markup_of(view, [&](const View& inner) { write_parts(inner, report); })},
                      {"is_confirmed", report.confirmed},
                      {"lines", fmt::to_string(fmt::join(setting_lines(report), "\n"))}});
  view.write(html::page_text(view, page));
}

}  // namespace

void show(const View& view, const TuneReport& report) {
  show_in_format(view, report, {show_text, show_csv, show_json, show_page});
}

}  // namespace fairledger::render
