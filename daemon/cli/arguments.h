#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace fairledger::cli {

// 0 done, 1 a check failed or the ledger is damaged, 2 bad usage or input.
enum class ExitStatus : std::uint8_t { done = 0, failed = 1, bad_usage = 2 };

// The command line as it was typed. options.h gives it meaning.
struct Arguments {
  using Text = std::optional<std::string>;
  using Texts = std::vector<std::string>;

  ExitStatus (*command)(const Arguments&) = nullptr;
  std::string ledger;
  Texts files;

  Text format, output, from, to, zone, as_of, resources;
  Text policy;
  Texts settings, assumptions;
  Text nodes, agent_count, agent_resources, site;
  Texts added_nodes, removed_nodes, routes, growths;

  Text input_format, header, cluster, partition, role_from, user_from, accounts, since, void_import;
  Texts columns, scales;
  bool script = false;
  bool amend = false;
  bool skip_bad_rows = false;
  bool split_gangs = false;

  Text cycle, job, role, user, at;
  Text by, every, depth, rates, qos;
  Text key, origin, against, public_key;

  Text month, quarter, year, split_by, amount, unit, reason, actor, retry_key, fail_over;
  Text entry, name, state, node;
  Texts within;
  bool lists_jobs = false;
  bool force = false;
  bool correct = false;
  bool dry_run = false;
  bool again = false;
  bool rates_as_they_are = false;

  bool shadow = false;
  bool exact = false;
  bool user_shortfall = false;
  bool keep_unexplained = false;
  bool fail_on_findings = false;
  Text right_size, margin;
  Text noise, save, below, lasting, top;
  Texts variations, merged;
  Text threads, shard, minimize, protect, tries, seed;
  bool series = false;
  Text alert;
  bool console = false;
  Text console_choices;  // if the daemon serves the page
  bool rebuild = false;
  bool last_state = false;

  Text listen, socket, tokens, tls_cert, tls_key;
  Text max_connections, max_queries, idle_timeout, session_length, stuck_after, tick_every;
  bool follow_kubernetes = false;
  bool schedule_kubernetes = false;
  Text kubeconfig, context;
  Text follow_mesos, mesos_credentials, poll_every, timeout;
  bool follow_slurm = false;
  bool allow_plain_http = false;
  bool observed = false;
};

// Prints help, the version, or what is wrong with the command line, and then gives the status to exit with.
std::variant<Arguments, ExitStatus> parse_command_line(int count, const char* const* words);

}  // namespace fairledger::cli
