#include <algorithm>

#include "daemon/render/formats/table.h"
#include "daemon/render/html/page.h"
#include "daemon/render/reports.h"
#include "ledger/proof/reexecution.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {
namespace {

constexpr std::size_t most_offers_shown = 5;

std::vector<std::string> described(const std::vector<Offer>& offers) {
  std::vector<std::string> lines;
  std::transform(offers.begin(),
                 offers.begin() + static_cast<std::ptrdiff_t>(std::min(offers.size(), most_offers_shown)),
                 std::back_inserter(lines), [](const Offer& offer) { return describe(offer); });
  return lines;
}

void show_json(const View& view, const ShadowReport& report) {
  JsonResult result(view, report.ledger, report.notes);
  result.key("cycles").number(report.cycles);
  result.key("cycles_changed").number(report.cycles_changed);
  JsonWriter& json = result.key("first_divergence");
  if (const std::optional<ShadowReport::Divergence>& first = report.first_divergence) {
    json.begin_object().key("cycle").number(number(first->cycle)).key("time").text(view.zone.rfc3339(first->time));
    json.key("recorded")
        .texts(described(first->recorded))
        .key("candidate")
        .texts(described(first->candidate))
        .end_object();
  } else {
    json.raw("null");
  }
  result.objects("roles", report.roles, [&](JsonWriter& json, const auto& each) {
    const auto& [role, offered] = each;
    write_seconds(json.name("role", role).key("recorded"), offered.recorded);
    write_seconds(json.key("candidate"), offered.candidate);
  });
  result.finish();
}

void write_divergence(const View& view, const ShadowReport& report) {
  view.write(fmt::format("{} of {} cycles would have made other offers.\n", format_number(report.cycles_changed),
                         format_number(report.cycles)));
  if (const std::optional<ShadowReport::Divergence>& first = report.first_divergence) {
    view.write(fmt::format("The first is cycle {}, at {} {}:\n", number(first->cycle), view.zone.local(first->time),
                           view.zone.name()));
    for (const auto& [side, offers] : {std::pair("recorded: ", &first->recorded), {"candidate:", &first->candidate}}) {
      for (const std::string& line :
           offers->empty() ? std::vector<std::string>{"no other offer"} : described(*offers)) {
        view.write(paragraph(view, line, fmt::format("  {} ", side)));
      }
    }
  }
}

void write_offered(const View& view, const ShadowReport& report) {
  Table table(view, report.ledger);
  table.text_column("role").text_column("resource").number_column("recorded").number_column("candidate");
  for (const auto& [role, offered] : report.roles) {
    ResourceTime either = offered.recorded;
    for (const auto& [name, total] : either += offered.candidate) {
      table << role.text() << name.text();
      for (const AmountTime& sum : {offered.recorded[name], offered.candidate[name]}) {
        table << Cell{to_text(sum), to_text(sum)};
      }
    }
  }
  table.finish();
}

void show_rows(const View& view, const ShadowReport& report) {
  if (view.format == Format::table) {
    write_divergence(view, report);
    view.write("\nOffered in all:\n");
  }
  write_offered(view, report);
  write_footer(view, report.ledger, report.notes);
}

void show_page(const View& view, const ShadowReport& report) {
  view.write(html::page_text(
      view, {.name = "shadow",
             .title = "Shadow replay",
             .subtitle = "What each recorded cycle would have offered under a changed policy",
             .ledger = report.ledger,
             .notes = report.notes,
             .fields = {{"divergence",
                         captured(view, Format::table, [&](const View& text) { write_divergence(text, report); })},
                        {"offered", html::markup_of(view, [&](const View& page) { write_offered(page, report); })}}}));
}

}  // namespace

void show(const View& view, const ShadowReport& report) {
  show_in_format(view, report, {show_rows, show_rows, show_json, show_page});
}

}  // namespace fairledger::render
