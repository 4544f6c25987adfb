#pragma once

#include <string>
#include <utility>
#include <vector>

#include "daemon/render/formats/table.h"
#include "replay/fidelity.h"

// How outcomes are shown, by `run`, `replay` and `sweep` alike.
namespace fairledger::render {

void write_outcome(JsonWriter& json, const Outcome& outcome);
void write_fidelity(JsonWriter& json, const Fidelity& fidelity);
std::string fraction_text(double part);

// The answer of a replay with how far to trust it, which comes first unless the baseline is close.
void write_answer(const View& view, std::string_view answer, const Fidelity& fidelity, const Notes& notes,
                  std::size_t caveats);

// For reading, with a row for each figure and a column for each of these.
void write_outcomes(const View& view, const std::vector<std::pair<std::string, const Outcome*>>& columns);

// As CSV, with a column for each figure, for the resources that these have.
class OutcomeColumns {
 public:
  explicit OutcomeColumns(const std::vector<const Outcome*>& outcomes);

  void add_headings(Table& table) const;
  void add_cells(Table& table, const Outcome& outcome) const;
  void add_preemption_headings(Table& table) const;
  void add_preemption_cells(Table& table, const Outcome& outcome) const;

 private:
  std::vector<Kind> names_;
};

// Kueue's readers count GPUs first.
Kind main_resource(const View& view, const ResourceTime& used);
std::vector<Kind> main_resource_first(const View& view, const ResourceTime& used);

}  // namespace fairledger::render
