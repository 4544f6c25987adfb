#pragma once

#include <string>

#include "ledger/record.h"

// Records as the JSON Lines that `log` prints and import/native.h reads. docs/events.md gives the form.
namespace fairledger {

// Appends the record's lines: the event or cycle, and then what fairledger recorded of its effects.
void append_json_lines(std::string& out, const Record& record);

void append_json_line(std::string& out, const ObservedWorkload& workload);
void append_json_line(std::string& out, const Outage& outage);
void append_json_line(std::string& out, const SetAside& item);
void append_json_line(std::string& out, const LostJob& lost);
void append_json_line(std::string& out, const UnknownAmount& unknown);
// `record_end` is how long a job that has not ended is known to have gone on.
void append_json_line(std::string& out, const ObservedJob& job, Instant record_end);

}  // namespace fairledger
