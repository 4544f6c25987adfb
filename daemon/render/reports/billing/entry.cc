#include <fmt/format.h>

#include "daemon/render/billing.h"
#include "daemon/render/formats/table.h"
#include "daemon/render/reports/entry_facts.h"

namespace fairledger::render {

void show(const View& view, const EntryMade& made) {
  const EntryFacts facts = EntryFacts::of(view, made.entry, made.worth);
  const std::string summary = made.is_dry_run
                                  ? "This is a dry run, and nothing was journaled. Otherwise: " + facts.summary
                                  : fmt::format("{} This is entry {}.", facts.summary, number(made.entry.stamp.number));
  if (view.format == Format::json) {
    JsonResult result(view, made.ledger, made.notes);
    result.key("summary").text(summary);
    result.key("dry_run").flag(made.is_dry_run);
    JsonWriter& json = result.key(facts.kind).begin_object();
    facts.write_fields(json);
    json.end_object();
    result.finish();
    return;
  }
  if (view.format == Format::csv) {
    Table table(view, made.ledger);
    for (const auto& [key, value, is_number] : facts.fields) {
      is_number ? table.number_column(key) : table.text_column(key);
    }
    std::ranges::for_each(facts.fields, [&](const EntryFacts::Field& field) { table << field.value; });
    table.finish();
    if (made.is_dry_run) {
      view.aside(summary);
    }
  } else {
    view.write(paragraph(view, summary));
  }
  write_footer(view, made.ledger, made.notes);
}

}  // namespace fairledger::render
