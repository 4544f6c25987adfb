#include <fmt/format.h>

#include "allocator/resource_text.h"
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

Instant whole_seconds(Instant time) { return std::chrono::floor<std::chrono::seconds>(time); }

Cell seconds_cell(const View& view, Instant time) {
  return {view.zone.local(whole_seconds(time)), view.zone.rfc3339(time)};
}

Cell share_cell(Fraction share) { return {format_percent(share.approximate()), share_text(share)}; }

void write_roles(const View& view, const StatusReport& report) {
  Table table(view, report.ledger);
  table.text_column("role")
      .number_column("share")
      .number_column("entitled")
      .number_column("offered")
      .text_column("uses")
      .text_column("waits for");
  for (const Role& role : report.roles) {
    const Fraction used = role.used_share;
    const Fraction entitled = role.entitled_share;
    const double have = used.approximate();
    const double due = entitled.approximate();
    Cell share = share_cell(used);
    share.bars = {{"good", 0, have},
                  {"bad", have, std::max(have, due)},
                  {"mark", std::min(due, 0.99), std::min(due, 0.99) + 0.01}};
    table << role.role.text() << std::move(share) << share_cell(entitled) << share_cell(role.offered_share)
          << amounts_cell(role.used) << amounts_cell(role.waiting);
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
      table << number(open.offer.id) << seconds_cell(view, open.made) << open.offer.agent.text() << framework.text()
            << open.offer.role.text() << amounts_cell(open.offer.resources);
    }
  }
  table.finish();
}

void write_cycles(const View& view, const StatusReport& report) {
  Table table(view, {});
  table.number_column("cycle").text_column("time").number_column("offers").text_column("of").number_column("timed out");
  for (const auto& [cycle, time, offers, offered, timed_out] : report.cycles) {
    table << number(cycle) << seconds_cell(view, time) << offers << amounts_cell(offered) << timed_out;
  }
  table.finish();
}

void write_policy(const View& view, const StatusReport& report) {
  Table table(view, {});
  table.text_column("setting");
  std::ranges::for_each(report.policy.settings(), [&](const std::string& setting) { table << setting; });
  table.finish();
}

void write_changes(const View& view, const StatusReport& report) {
  constexpr std::size_t most_named = 10;
  Table table(view, {});
  table.text_column("time").text_column("by").text_column("change").text_column("reason");
  for (const auto& [time, change] : report.changes) {
    const std::vector<std::string> settings = change.patch.settings();
    const std::size_t named = std::min(settings.size(), most_named);
    table << (time == Instant() ? Cell{"from the start"} : seconds_cell(view, time)) << change.actor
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
  std::string_view instead;  // if it has no rows
};

std::vector<Section> sections_of(const StatusReport& report) {
  std::vector<Section> sections{{"roles", "Shares against entitlement", write_roles,
                                 report.roles.empty() ? "No role uses or wants anything." : ""}};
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
  return report.at ? fmt::format("As of the last record, at {} ({}). The cluster has {}.",
                                 view.zone.local(whole_seconds(*report.at)), view.zone.name(), describe(report.cluster))
                   : "The ledger is empty.";
}

void show_text(const View& view, const StatusReport& report) {
  view.write(report.alert.empty() ? "" : paragraph(view, report.alert) + "\n");
  write_caveats(view, report.notes, 0);
  view.write(paragraph(view, standing_of(view, report)));
  for (const auto& [id, heading, write, instead] : sections_of(report)) {
    view.write(fmt::format("\n{}:\n", toned(view, heading, Tone::strong)));
    if (instead.empty()) {
      write(view, report);
    } else {
      view.write(paragraph(view, instead));
    }
  }
  write_footer(view, report.ledger, report.notes);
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

// What the console's fields start with: the last days of the record, as dates.
std::pair<std::string, std::string> first_period(const View& view, const StatusReport& report) {
  if (!report.at) {
    return {};
  }
  const auto date_of = [&](Instant time) {
    return view.zone.local(time).substr(0, std::string_view("2026-01-01").size());
  };
  const Instant noon = TimeParser(view.zone).parse(date_of(*report.at) + " 12:00");
  return {date_of(std::max(report.since, noon - std::chrono::days(6))), date_of(noon + std::chrono::days(1))};
}

void show_page(const View& view, const StatusReport& report) {
  const auto [from, to] = first_period(view, report);
  std::vector<html::Fields> sections;
  for (const Section& section : sections_of(report)) {
    sections.push_back({{"id", std::string(section.id)},
                        {"heading", section.heading},
                        {"is_empty", !section.instead.empty()},
                        {"instead", std::string(section.instead)},
                        {"has_bars", section.write == write_roles},
                        {"table", html::markup_of(view, [&](const View& page) { section.write(page, report); })}});
  }
  view.write(html::page_text(view, {.name = "status",
                                    .title = view.is_console ? "Console" : "Status",
                                    .subtitle = standing_of(view, report),
                                    .ledger = report.ledger,
                                    .notes = report.notes,
                                    .fields = {{"sections", std::move(sections)},
                                               {"has_alert", !report.alert.empty()},
                                               {"alert", report.alert},
                                               {"is_console", view.is_console},
                                               {"is_narrowed", report.is_narrowed},
                                               {"from", from},
                                               {"to", to},
                                               {"month", report.at ? view.zone.local(*report.at).substr(0, 7) : ""},
                                               {"zone", view.zone.name()}}}));
}

}  // namespace

void show(const View& view, const StatusReport& report) {
  show_in_format(view, report, {show_text, show_csv, show_json, show_page});
}

}  // namespace fairledger::render
