#pragma once

#include "ledger/records/stated_options.h"

// A job's command line can hold secrets. Only these few options are taken from it, and it is never kept.
namespace fairledger::sacct {

// Whether it begins with sbatch, srun or salloc.
bool is_submit_line(std::string_view text);

// `partition` is the job's in the same row. A list of partitions is believed only if it has that.
StatedOptions options_in_submit_line(std::string_view line, std::string_view partition);

// The ids in "afterok:12:13,afterany:15_*(unfulfilled)", with commas. Empty if any one of several will do.
std::string predecessors_in(std::string_view dependency);

}  // namespace fairledger::sacct
