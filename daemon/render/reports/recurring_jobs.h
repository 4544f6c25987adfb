#pragma once

#include "daemon/render/formats/table.h"
#include "ledger/usage/efficiency/efficiency.h"

namespace fairledger::render {

// A user's kinds of job, with what each asked for and used, and the options that would have done.
void write_recurring_table(const View& view, const std::vector<RecurringJob>& kinds);
void write_recurring_jobs(JsonResult& result, const std::vector<RecurringJob>& kinds);

}  // namespace fairledger::render
