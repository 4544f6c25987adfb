#pragma once

#include "daemon/render/formats/view.h"
#include "replay/explain.h"

// The reasons of a wait, for `explain`. The explanation must have `waits`.
namespace fairledger::render {

// A text for each reason, the longest first.
std::vector<std::string> reason_texts(const View& view, const Explanation& explanation);
// What could have been done, a sentence for each.
std::vector<std::string> remedy_texts(const Explanation& explanation);
// "no room". CSV has the code.
std::string label_of(const View& view, WaitReason reason);
// "a limit: QOS normal MaxJobsPerUser=30"
std::string why_text(const View& view, const Waits::Why& why);

void write_reason_table(const View& view, const Explanation& explanation);
void write_span_table(const View& view, const Waits& waits);
void write_holder_table(const View& view, const Explanation& explanation);
// Empty, or a sentence with a space before it.
std::string evictions_text(const Waits& waits);
void write_eviction_table(const View& view, const Waits& waits);
void write_longest_table(const View& view, const Waits& waits);

void write_by_reason(JsonWriter& json, const WaitByReason& wait);
// As keys of the result.
void write_waits(JsonResult& result, const View& view, const Explanation& explanation);
void write_wait_series(JsonResult& result, const View& view, const Waits& waits);

}  // namespace fairledger::render
