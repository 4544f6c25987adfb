#include <fmt/format.h>

#include "allocator/resource_text.h"
#include "daemon/render/formats/links.h"
#include "daemon/render/formats/words.h"
#include "daemon/render/html/page.h"
#include "daemon/render/reports.h"
#include "daemon/render/reports/offer.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

using Role = StatusReport::Role;

Cell amounts_cell(const Resources& amounts) { return {amounts.empty() ? "-" : describe(amounts), to_text(amounts)}; }

std::string sum_text(AmountSum sum) { return format_decimal(sum.thousandths, Amount::decimals); }

Cell amounts_cell(const ResourceSums& sums) {
  std::vector<std::string> parts;
  parts.reserve(sums.size());
  for (const auto& [name, sum] : sums) {
    parts.push_back(fmt::format("{}:{}", name.text(), sum_text(sum)));
  }
  return {sums.empty() ? "-" : describe(sums), fmt::to_string(fmt::join(parts, ";"))};
}

void write_sums(JsonWriter& json, const ResourceSums& sums) {
  json.begin_object();
  for (const auto& [name, sum] : sums) {
    json.key(name.text()).raw(sum_text(sum));
  }
  json.end_object();
}

Cell share_cell(Fraction share) { return {format_percent(share.approximate()), share_text(share)}; }

// What the console starts with: the last days of the record, from midnight to midnight.
Period first_period(const View& view, const StatusReport& report) {
  if (!report.at) {
    return {};
  }
  const auto on_day_of = [&](Instant time, std::string_view clock) {
    return TimeParser(view.zone).parse(fmt::format("{:.10}{}", view.zone.local(time), clock));
  };
  const Instant noon = on_day_of(*report.at, " 12:00");
  return {on_day_of(std::max(report.since, noon - std::chrono::days(6)), ""),
          on_day_of(noon + std::chrono::days(1), "")};
}

void write_roles(const View& view, const StatusReport& report) {
  Table table(view, report.ledger);
  const bool has_offers = view.format == Format::csv || view.history != "observed";
  table.key_column("role").number_column("share").number_column("entitled");
  if (has_offers) {
    table.number_column("offered");
  }
  table.text_column("uses").has_mixed_units().text_column("waits for").has_mixed_units();
  for (const Role& role : report.roles) {
    const Fraction used = role.used_share;
    const Fraction entitled = role.entitled_share;
    const double have = used.approximate();
    const double due = entitled.approximate();
    Cell share = share_cell(used);
    share.bars = {{"good", 0, have},
                  {"bad", have, std::max(have, due)},
                  {"mark", std::min(due, 0.99), std::min(due, 0.99) + 0.01}};
    Cell name = explained_cell(view, "role", role.role.text(), first_period(view, report));
    table << std::move(name) << std::move(share) << share_cell(entitled);
    if (has_offers) {
      table << share_cell(role.offered_share);
    }
    table << amounts_cell(role.used) << amounts_cell(role.waiting);
  }
  table.finish();
}

void write_offers(const View& view, const StatusReport& report) {
  Table table(view, {});
  table.number_column("offer")
      .text_column("made")
      .text_column("agent")
      .text_column("framework")
      .text_column("role")
      .text_column("resources");
  for (const AllocatorState::OpenOffer& open : report.offers) {
    for (const FrameworkId& framework : open.offer.frameworks) {
      table << number(open.offer.id) << time_cell(view, open.made) << open.offer.agent.text() << framework.text()
            << open.offer.role.text() << amounts_cell(open.offer.resources);
    }
  }
  table.finish();
}

void write_cycles(const View& view, const StatusReport& report) {
  Table table(view, {});
  table.number_column("cycle").text_column("time").number_column("offers").text_column("of").number_column("timed out");
  for (const auto& [cycle, time, offers, offered, timed_out] : report.cycles) {
    table << number(cycle) << time_cell(view, time) << offers << amounts_cell(offered) << timed_out;
  }
  table.finish();
}

void write_policy(const View& view, const StatusReport& report) {
  Table table(view, {});
  table.text_column("setting");
  std::vector<std::string> settings = report.policy.settings();
  const auto is_slurms = [](const std::string& setting) { return setting.starts_with("slurm."); };
  if (view.words.scheduler == Vocabulary::Scheduler::slurm && std::ranges::any_of(settings, is_slurms)) {
    std::erase_if(settings, std::not_fn(is_slurms));  // our own keys only repeat those
  }
  std::ranges::for_each(settings, [&](const std::string& setting) { table << setting; });
  table.finish();
}

void write_changes(const View& view, const StatusReport& report) {
  constexpr std::size_t most_named = 10;
  Table table(view, {});
  table.text_column("time").text_column("by").text_column("change").text_column("reason");
  for (const auto& [time, change] : report.changes) {
    const std::vector<std::string> settings = change.patch.settings();
    const std::size_t named = std::min(settings.size(), most_named);
    table << (time == Instant() ? Cell{"from the start"} : time_cell(view, time)) << change.actor
          << fmt::format("{}{}", fmt::join(std::span(settings).first(named), ", "),
                         named < settings.size() ? fmt::format(" and {} more", settings.size() - named) : "")
          << change.reason;
  }
  table.finish();
}

struct Section {
  std::string_view id;
  std::string heading;
  void (*write)(const View&, const StatusReport&);
  std::string instead;  // if it has no rows
};

std::vector<Section> sections_of(const View& view, const StatusReport& report) {
  std::vector<Section> sections{
      {"roles", "Shares against entitlement", write_roles,
       report.roles.empty() ? fmt::format("No {} uses or wants anything.", view.words.role) : ""}};
  if (report.is_narrowed) {
    return sections;
  }
  if (report.has_cycles) {
    const std::string part =
        report.offers.size() < report.offers_in_all
            ? fmt::format(", the oldest {} of {}", report.offers.size(), format_number(report.offers_in_all))
            : "";
    sections.push_back(
        {"offers", "Open offers" + part, write_offers, report.offers.empty() ? "No offer is open." : ""});
    sections.push_back({"cycles", "Latest cycles", write_cycles, report.cycles.empty() ? "No cycle has run." : ""});
  }
  sections.push_back({"policy", "Policy", write_policy, report.policy.empty() ? "Every key has its default." : ""});
  sections.push_back(
      {"changes", "Latest changes of policy", write_changes, report.changes.empty() ? "There has been none." : ""});
  return sections;
}

std::string standing_of(const View& view, const StatusReport& report) {
  return report.at ? fmt::format("As of the last record, at {} ({}). The cluster has {}.", view.zone.local(*report.at),
                                 view.zone.name(), describe(report.cluster))
                   : "The ledger is empty.";
}

void show_text(const View& view, const StatusReport& report) {
  view.write(report.alert.empty() ? "" : paragraph(view, report.alert) + "\n");
  write_caveats(view, report.notes, 0);
  view.write(paragraph(view, standing_of(view, report)));
  for (const auto& [id, heading, write, instead] : sections_of(view, report)) {
    view.write(fmt::format("\n{}:\n", toned(view, heading, Tone::strong)));
    if (instead.empty()) {
      write(view, report);
      view.write(write == write_roles && !entitlement_text(view).empty() ? paragraph(view, entitlement_text(view))
                                                                         : "");
    } else {
      view.write(paragraph(view, instead));
    }
  }
  write_footer(view, report.ledger, without_note_on_entitlement(view, report.notes).first);
}

void show_csv(const View& view, const StatusReport& report) {
  write_roles(view, report);
  write_footer(view, report.ledger, report.notes);
}

void show_json(const View& view, const StatusReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  JsonWriter& json = result.key("at");
  json.text_or_null(report.at ? view.zone.rfc3339(*report.at) : "");
  result.key("alert").text_or_null(report.alert);
  result.key("cluster").amounts(report.cluster);
  result.objects("roles", report.roles, [&](JsonWriter& json, const Role& role) {
    json.name("role", role.role);
    write_sums(json.key("used"), role.used);
    write_sums(json.key("offered"), role.offered);
    write_sums(json.key("waiting"), role.waiting);
    write_sums(json.key("entitled"), role.entitled);
    json.key("share").raw(share_text(role.used_share));
    json.key("entitled_share").raw(share_text(role.entitled_share));
  });
  if (report.is_narrowed) {
    result.finish();
    return;
  }
  result.key("offers_in_all").number(report.offers_in_all).key("offers").begin_array();
  for (const AllocatorState::OpenOffer& open : report.offers) {
    for (const FrameworkId& framework : open.offer.frameworks) {
      write_offer(result.item(), view, open.cycle, open.made, open.offer, framework);
    }
  }
  json.end_array();
  result.objects("cycles", report.cycles, [&](JsonWriter& json, const auto& each) {
    const auto& [cycle, time, offers, offered, timed_out] = each;
    json.key("cycle").number(number(cycle)).key("time").text(view.zone.rfc3339(time));
    json.key("offers").number(offers).key("offered").amounts(offered).key("timed_out").number(timed_out);
  });
  result.key("policy").raw(report.policy.json());
  result.objects("policy_changes", report.changes, [&](JsonWriter& json, const auto& each) {
    const auto& [time, change] = each;
    json.key("time").text(view.zone.rfc3339(time)).key("patch").raw(change.patch.json());
    json.key("actor").text(change.actor).key("reason").text(change.reason);
  });
  result.finish();
}

std::string own_names(const View& view, const StatusReport& report) {
  std::vector<std::string> names;
  std::ranges::transform(distinct_roles(report.own_roles), std::back_inserter(names),
                         [](const RoleId& role) { return std::string(role.text()); });
  return fmt::format("{}{} {}", capitalised(view.words.role), names.size() == 1 ? "" : "s", listed(names));
}

std::vector<html::Fields> group_fields(const View& view, const StatusReport& report) {
  const Period period = first_period(view, report);
  std::vector<html::Fields> groups;
  for (const RoleId& role : distinct_roles(report.own_roles)) {
    const LinkParameters own{{"role", std::string(role.text())}};
    groups.push_back(
        {{"name", std::string(role.text())},
         {"usage", report_link(view, "usage", own, period)},
         {"waits", report_link(view, "explain", own, period)},
         {"bill", report_link(view, "statement",
                              {own.front(), {"month", report.at ? view.zone.local(*report.at).substr(0, 7) : ""}})},
         {"budgets", report_link(view, "budget", own)},
         {"efficiency", report_link(view, "efficiency", own, period)}});
  }
  return groups;
}

std::string_view example_setting(const View& view) {
  using enum Vocabulary::Scheduler;
  if (view.words.scheduler == slurm || view.words.scheduler == kueue) {
    return view.words.scheduler == slurm ? "slurm.PriorityWeightAge=5000" : "kueue.fairSharing=true";
  }
  return view.words.scheduler == kubernetes ? "queue.scheduler=drf" : "offers.chunk=25%";
}

Notes notes_with_unknown_roles(const View& view, const StatusReport& report) {
  Notes notes;
  for (const RoleId& role : report.unknown_roles) {
    notes.push_back(general_note("unknown_name",
                                 "Your token is for {}, which matches nothing in the record so far. If that is "
                                 "misspelt, ask whoever gave you the token.",
                                 tenant_text(view, Level::role, role.text())));
  }
  add_notes(notes, without_note_on_entitlement(view, report.notes).first);
  return notes;
}

void show_page(const View& view, const StatusReport& report) {
  const Period period = first_period(view, report);
  const auto date_of = [&](Instant time) {
    return report.at ? view.zone.local(time).substr(0, std::string_view("2026-01-01").size()) : "";
  };
  const Notes notes = notes_with_unknown_roles(view, report);
  std::vector<html::Fields> sections;
  for (const Section& section : sections_of(view, report)) {
    sections.push_back({{"id", std::string(section.id)},
                        {"heading", section.heading},
                        {"is_empty", !section.instead.empty()},
                        {"instead", section.instead},
                        {"has_bars", section.write == write_roles},
                        {"table", html::markup_of(view, [&](const View& page) { section.write(page, report); })}});
  }
  view.write(html::page_text(
      view, {.name = "status",
             .title = !view.is_console ? "Status" : (report.is_narrowed ? own_names(view, report) : "Console"),
             .subtitle = standing_of(view, report),
             .ledger = report.ledger,
             .notes = notes,
             .caveats = report.unknown_roles.size(),
             .fields = {{"sections", std::move(sections)},
                        {"has_alert", !report.alert.empty()},
                        {"alert", report.alert},
                        {"is_console", view.is_console},
                        {"is_narrowed", report.is_narrowed},
                        {"from", date_of(period.from)},
                        {"to", date_of(period.to)},
                        {"size", std::to_string(report.ledger.size)},
                        {"groups", group_fields(view, report)},
                        {"has_frameworks", view.words.role == "role"},
                        {"example", std::string(example_setting(view))},
                        {"month", report.at ? view.zone.local(*report.at).substr(0, 7) : ""},
                        {"zone", view.zone.name()}}}));
}

}  // namespace

void show(const View& view, const StatusReport& report) {
  show_in_format(view, report, {show_text, show_csv, show_json, show_page});
}

}  // namespace fairledger::render
