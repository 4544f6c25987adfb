#pragma once

#include <string>

#include "daemon/render/formats/view.h"
#include "replay/audit.h"

// The parts of a finding, for `audit` and `explain` alike.
namespace fairledger::render {

// Its `shortfall`, `held_by` and `causes`, as keys of an open object.
void write_blame(JsonWriter& json, const Finding& finding, Level by,
                 void (*write_totals)(JsonWriter&, const ResourceTime&) = write_seconds);

// As keys of an open object.
void write_holder(JsonWriter& json, const Finding::Holder& holder, Level by,
                  void (*write_totals)(JsonWriter&, const ResourceTime&) = write_seconds);

// "16 CPUs", on average over the finding's period.
std::string average_text(const Finding& finding, const ResourceTime& totals);
// Sentences, each with a space before it, or nothing if there is nothing to say.
std::string causes_text(const View& view, const Finding& finding);
std::string holders_text(const View& view, const Finding& finding, Level by);

// The whole finding in a few sentences, and the command to run next.
std::string summary_of(const View& view, const Finding& finding, Level by);
std::string next_command(const View& view, const Finding& finding, Level by);
// The page that says more, if the daemon serves this one.
std::string explanation_link(const View& view, const Finding& finding, Level by);

// "the allocator was down"
std::string phrase_of(const View& view, Cause cause);

}  // namespace fairledger::render
