#pragma once

#include "ledger/import/input/reading.h"

// One reader for each kind of history, and how each knows its kind from the start of a file. docs/import/ has the
// mappings.
namespace fairledger {

bool looks_like_swf(std::string_view start);
void read_swf(Reading& reading);

bool looks_like_sacct(std::string_view start, const ReadOptions& options);
void read_sacct(Reading& reading);

bool looks_like_sacct_json(std::string_view start);
void read_sacct_json(Reading& reading);

// What sinfo, scontrol and sacctmgr print of the site, a slurm.conf, and the note that `collect` leaves.
bool looks_like_slurm_site(std::string_view start, const ReadOptions& options);
void read_slurm_site(Reading& reading);

bool looks_like_csv(std::string_view start, const ReadOptions& options);
void read_csv(Reading& reading);

bool looks_like_mesos(std::string_view start);
void read_mesos(Reading& reading);

bool looks_like_kubernetes(std::string_view start);
void read_kubernetes(Reading& reading);

// The log of an observed ledger.
void read_native_observed(Reading& reading);

}  // namespace fairledger
