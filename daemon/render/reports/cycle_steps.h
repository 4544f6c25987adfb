#pragma once

#include <span>

#include "daemon/render/formats/view.h"
#include "replay/explain.h"

// The steps of the cycles that `explain` has traced.
namespace fairledger::render {

std::string heading_of(const View& view, const Explanation& explanation, const Explanation::TracedCycle& cycle);
void write_steps(const View& view, const Explanation& explanation, std::span<const Explanation::TracedCycle> cycles);
void write_step(JsonWriter& json, const View& view, const TraceStep& step);

}  // namespace fairledger::render
