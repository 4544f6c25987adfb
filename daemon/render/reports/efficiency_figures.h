#pragma once

#include <string>
#include "daemon/render/formats/table.h"
#include "ledger/usage/efficiency/efficiency.h"

namespace fairledger::render {

// For `efficiency` and `report` alike.

// As keys of an open object.
void write_efficiency(JsonWriter& json, const EfficiencyFigures& figures, bool has_prices);

// A row for each resource that was measured, which tells a user's own waste from the rest.
void write_idle_table(const View& view, const EfficiencyFigures& figures);

}  // namespace fairledger::render
