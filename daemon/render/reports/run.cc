#include <fmt/format.h>

#include "daemon/render/reports.h"
#include "daemon/render/reports/outcome.h"
#include "ledger/text/amount_text.h"

namespace fairledger::render {

void show(const View& view, const RunResult& result) {
  if (view.format == Format::json) {
    JsonResult json(view, result.ledger, result.notes);
    json.key("cycles").number(result.cycles);
    if (result.outcome) {
      write_outcome(json.key("outcome"), *result.outcome);
    }
    json.finish();
    return;
  }
  if (view.format == Format::csv) {
    Table table(view, result.ledger);
    table.number_column("cycles");
    const OutcomeColumns columns(result.outcome ? std::vector{&*result.outcome} : std::vector<const Outcome*>());
    if (result.outcome) {
      columns.add_headings(table);
    }
    table << result.cycles;
    if (result.outcome) {
      columns.add_cells(table, *result.outcome);
    }
    table.finish();
  } else {
    const std::string jobs =
        !result.outcome
            ? ""
            : fmt::format(": {} of {} jobs finished, with a mean wait of {}", format_number(result.outcome->finished),
                          format_number(result.outcome->jobs), duration_cell(result.outcome->wait_mean).text);
    view.write(fmt::format("Journaled {} cycles{}.\n", format_number(result.cycles), jobs));
  }
  write_footer(view, result.ledger, result.notes);
}

}  // namespace fairledger::render
