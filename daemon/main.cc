#include "daemon/cli/commands.h"

int main(int argc, char** argv) { return fairledger::cli::run_program(argc, argv); }
