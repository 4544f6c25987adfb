#pragma once

#include "daemon/cli/arguments.h"

namespace fairledger::cli {

// These write a ledger.
ExitStatus run_command(const Arguments& arguments);
ExitStatus import_command(const Arguments& arguments);
ExitStatus collect_command(const Arguments& arguments);
ExitStatus backup_command(const Arguments& arguments);
ExitStatus serve_command(const Arguments& arguments);
ExitStatus close_command(const Arguments& arguments);
ExitStatus charge_command(const Arguments& arguments);
ExitStatus void_command(const Arguments& arguments);
ExitStatus credit_command(const Arguments& arguments);
ExitStatus grant_command(const Arguments& arguments);

// These read one.
ExitStatus status_command(const Arguments& arguments);
ExitStatus info_command(const Arguments& arguments);
ExitStatus log_command(const Arguments& arguments);
ExitStatus offers_command(const Arguments& arguments);
ExitStatus usage_command(const Arguments& arguments);
ExitStatus efficiency_command(const Arguments& typed);
ExitStatus jobs_command(const Arguments& typed);
ExitStatus checkpoint_command(const Arguments& arguments);
ExitStatus verify_command(const Arguments& arguments);
ExitStatus replay_command(const Arguments& arguments);
ExitStatus sweep_command(const Arguments& arguments);
ExitStatus tune_command(const Arguments& arguments);
ExitStatus audit_command(const Arguments& arguments);
ExitStatus explain_command(const Arguments& arguments);
ExitStatus statement_command(const Arguments& arguments);
ExitStatus budget_command(const Arguments& arguments);
ExitStatus report_command(const Arguments& arguments);

// The whole program.
int run_program(int count, const char* const* words);

}  // namespace fairledger::cli
