// Every command and flag, with its help. CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>

#include "daemon/cli/commands.h"
#include "ledger/import/input/sources.h"

namespace fairledger::cli {
namespace {

// Adds flags to one command.
class Command {
 public:
  Command(CLI::App& program, Arguments& arguments, const char* name, const char* purpose, const std::string& example,
          ExitStatus (*command)(const Arguments&))
      : app_(*program.add_subcommand(name, purpose)), arguments_(arguments) {
    app_.footer("Example:\n  fairledger " + example);
    app_.callback([&arguments, command] { arguments.command = command; });
    app_.add_option("--ledger", arguments.ledger, "The ledger's folder")->type_name("DIR")->required();
  }

  Command& with_ledger_optional() {
    app_.get_option("--ledger")->required(false);
    return *this;
  }

  Command& value(const char* name, Arguments::Text Arguments::*field, const char* type, const char* help) {
    const auto store = [&target = arguments_.*field](const std::string& text) { target = text; };
    app_.add_option_function<std::string>(name, store, help)->type_name(type);
    return *this;
  }
  // A flag that may be repeated. With `greedy` it takes several values at once.
  Command& values(const char* name, Arguments::Texts Arguments::*field, const char* type, const char* help,
                  bool greedy = false) {
    const auto store = [&target = arguments_.*field](const CLI::results_t& texts) {
      target = texts;
      return true;
    };
    app_.add_option(name, store, help)
        ->type_name(type)
        ->expected(1, greedy ? -1 : 1)
        ->allow_extra_args(greedy)
        ->take_all();
    return *this;
  }
  Command& flag(const char* name, bool Arguments::*field, const char* help) {
    app_.add_flag(name, arguments_.*field, help);
    return *this;
  }
  // Left out of the help.
  Command& for_the_daemon(const char* name, Arguments::Text Arguments::*field) {
    value(name, field, "", "").app_.get_option(name)->group("");
    return *this;
  }
  Command& files(const char* name, const char* help, bool just_one) {
    app_.add_option(name, arguments_.files, help)->type_name("")->expected(1, just_one ? 1 : -1)->required(just_one);
    return *this;
  }

  Command& with_role(const char* help) { return value("--role,--account,--namespace", &Arguments::role, "ROLE", help); }

  Command& with_filters() {
    with_role("Only this role and those below it; an account's own name will do");
    value("--user", &Arguments::user, "USER", "Only this user");
    value("--partition", &Arguments::partition, "NAME", "Only the jobs of this partition");
    return value("--qos", &Arguments::qos, "NAME", "Only the jobs of this QOS");
  }

  Command& with_rows() {
    value("--by", &Arguments::by, "KEYS",
          "Any of user, role (or account, or namespace), framework, partition, qos, gpu_type, state, wckey, node and "
          "job, with commas (user)");
    value("--every", &Arguments::every, "UNIT", "hour, day, week, month or quarter");
    return value("--depth", &Arguments::depth, "N", "Roll roles up to this depth").with_filters();
  }

  Command& with_formats(const char* help) {
    app_.get_option("--format")->description(help);
    return *this;
  }

  Command& with_output(bool has_page = false) {
    value("--format", &Arguments::format, "FORMAT", has_page ? "table, csv, json or html" : "table, csv or json");
    value("-o,--output", &Arguments::output, "FILE", "Write the result here, and not to standard output");
    for_the_daemon("--console-choices", &Arguments::console_choices);
    return value("--tz", &Arguments::zone, "ZONE", "The zone of times that have no offset, and of the result (UTC)");
  }
  Command& with_as_of() {
    return value("--as-of", &Arguments::as_of, "SIZE", "Read the ledger as it was at this size");
  }
  Command& as_report() { return with_resources().with_new_names().as_query(/*has_page=*/true); }
  Command& with_new_names() {
    return flag("--force", &Arguments::force, "Take a role or a resource that the record does not have yet");
  }
  Command& with_resources() {
    return value("--resources", &Arguments::resources, "NAMES",
                 "The resources to show, such as cpus,billing,gpus/a100");
  }
  Command& with_series() {
    return flag("--series", &Arguments::series, "In JSON, add the series over time that the HTML page draws");
  }
  Command& as_query(bool has_page = false) {
    value("--from", &Arguments::from, "TIME",
          "Start of the period: a date, 2026-03-01 14:00, RFC 3339 or Unix seconds");
    return value("--to", &Arguments::to, "TIME", "End of the period, which is not part of it")
        .with_output(has_page)
        .with_as_of();
  }
  Command& with_policy() {
    value("--policy", &Arguments::policy, "FILE", "Policy keys, as TOML");
    return values("--set", &Arguments::settings, "KEY=VALUE",
                  "One policy key, such as offers.chunk=25%; may be repeated");
  }
  Command& with_cluster() {
    value("--nodes", &Arguments::nodes, "FILE", "The cluster: a CSV of agent,cpus,mem,gpus, or the output of sinfo -N");
    value("--agent-count", &Arguments::agent_count, "N", "The cluster: this many agents...");
    return value("--agent-resources", &Arguments::agent_resources, "RES",
                 "...each with these, such as cpus:48;mem:512GB");
  }
  Command& with_site_changes() {
    values("--add-nodes", &Arguments::added_nodes, "N:NODE", "N more nodes like this one, in its partitions");
    values("--remove-nodes", &Arguments::removed_nodes, "NODES", "Without these nodes, such as 'g[03-04]'");
    return value("--site", &Arguments::site, "PATH",
                 "With Slurm's settings, nodes, QOS and accounts, or Kueue's queues, from this file or folder");
  }
  Command& with_input() {
    value("--input-format", &Arguments::input_format, "KIND",
          (source_names() + ", if the content does not tell").c_str());
    value("--accounts", &Arguments::accounts, "FILE", "Slurm's account tree, from sacctmgr -P show assoc");
    value("--cluster", &Arguments::cluster, "NAME", "Slurm: of files that have several clusters, read this one");
    value("--partition", &Arguments::partition, "NAME", "sacct: keep only this partition's jobs");
    value("--header", &Arguments::header, "A,B,C", "The columns of a file that has no header");
    values("--column", &Arguments::columns, "OURS=THEIRS", "CSV: read a column under another name, such as user=owner");
    values("--scale", &Arguments::scales, "COLUMN=FACTOR", "CSV: multiply a column, such as mem=1024 for GiB");
    return with_payers().flag("--skip-bad-rows", &Arguments::skip_bad_rows, "Go on past bad rows, and count them");
  }
  Command& with_payers() {
    value("--role-from", &Arguments::role_from, "FROM",
          "Kubernetes: a pod's role: namespace (the default), label:KEY, annotation:KEY, namespace-label:KEY or queue; "
          "several with commas nest. The ledger remembers it");
    return value("--user-from", &Arguments::user_from, "FROM",
                 "Who pays. Kubernetes: namespace,service-account (the default), or as --role-from. Mesos: user, "
                 "principal or label:KEY");
  }
  Command& with_scope() {
    return values("--within", &Arguments::within, "ROLE", "As a reader of only this subtree sees it; may be repeated");
  }
  Command& with_months() {
    value("--month", &Arguments::month, "MONTH", "Such as 2026-10");
    value("--quarter", &Arguments::quarter, "QUARTER", "Such as 2026-Q4");
    return value("--year", &Arguments::year, "YEAR", "Such as 2026");
  }
  Command& with_rates(const char* help = "Prices for months that are open, as TOML (those of the last closed month)") {
    app_.add_flag("--rates-as-they-are", arguments_.rates_as_they_are)->group("");  // the daemon's own
    return value("--rates", &Arguments::rates, "FILE", help);
  }
  Command& as_repeatable_entry() {
    flag("--again", &Arguments::again, "Make it although the same entry was made within a day");
    return with_new_names().as_billing_entry();
  }
  Command& as_billing_entry() {
    value("--actor", &Arguments::actor, "NAME", "Who is journaled as having done it (your Unix user)");
    flag("--dry-run", &Arguments::dry_run, "Check it and say what it would be, but journal nothing");
    return value("--idempotency-key", &Arguments::retry_key, "KEY", "A repeat with this key changes nothing")
        .with_output();
  }
  Command& with_exact() {
    return flag("--exact", &Arguments::exact, "Work out shares at every event, however large the history is");
  }
  Command& with_split_gangs() {
    return flag("--split-gangs", &Arguments::split_gangs, "Let the tasks of a gang start one by one");
  }
  Command& with_what_if() {
    with_exact();
    with_policy().with_cluster().with_site_changes().with_split_gangs().with_assumptions();
    values("--route", &Arguments::routes, "IF:PARTITION",
           "Send these jobs to another partition, as in 'time_limit<=2h:short'; also by cpus, gpus or account");
    values("--demand", &Arguments::growths, "PERCENT",
           "With this many of the jobs, as in 130%; for one account, physics=130%");
    return flag("--keep-unexplained", &Arguments::keep_unexplained,
                "Hold each job back for as long as the record does not explain its wait: the cautious estimate");
  }
  Command& with_assumptions() {
    return values("--assume", &Arguments::assumptions, "FRAMEWORK=HOW",
                  "What one with no recorded queue wanted: backlogged, greedy or satisfied");
  }

 private:
  CLI::App& app_;
  Arguments& arguments_;
};

void add_writing_commands(CLI::App& program, Arguments& arguments) {
  Command(program, arguments, "run", "Run a history through the allocator, into a new ledger",
          "run examples/week.jsonl --ledger week --set offers.chunk=cpus:4", run_command)
      .files("FILE", "JSON Lines, SWF, sacct, CSV or Mesos; plain, gzip or zstd; a Slurm site's folder; or -",
             /*just_one=*/true)
      .flag("--script", &Arguments::script, "Cycles and answers are the file's own, and no framework is modelled")
      .with_policy()
      .with_cluster()
      .with_site_changes()
      .with_split_gangs()
      .with_input()
      .with_resources()
      .with_output();
  Command(program, arguments, "collect", "Record a Slurm site's jobs and rules, from where the last collection ended",
          "collect slurm --ledger cluster --from 2026-01-01", collect_command)
      .with_ledger_optional()
      .files("SOURCE", "slurm", /*just_one=*/true)
      .value("--from", &Arguments::from, "TIME", "Begin here; a first collection otherwise takes all that Slurm has")
      .value("--save", &Arguments::save, "DIR", "Write a folder for `import`, and leave the ledger as it is")
      .value("--timeout", &Arguments::timeout, "TIME", "Give up on one of Slurm's commands after this long (10m)")
      .flag("--amend", &Arguments::amend, "Let Slurm's rows count even where they were corrected by hand")
      .flag("--skip-bad-rows", &Arguments::skip_bad_rows, "Changes nothing: a bad row is always set aside, and named")
      .with_output();
  Command(program, arguments, "import", "Append what another scheduler did, all or nothing",
          "import march.psv --ledger cluster --accounts assoc.psv --nodes sinfo.psv --tz UTC", import_command)
      .files("FILE", "SWF, Slurm's files, CSV, Mesos or a log; plain, gzip or zstd; a folder of them; or -",
             /*just_one=*/false)
      .flag("--amend", &Arguments::amend, "Where a finished job is recorded otherwise, let the new row count")
      .value("--void", &Arguments::void_import, "ID", "Undo an import that `info` lists")
      .value("--since", &Arguments::since, "TIME", "When the policy, accounts and cluster given here begin to hold")
      .value("--from", &Arguments::from, "TIME",
             "Start of the period that the files cover, if their rows do not show it")
      .value("--to", &Arguments::to, "TIME", "End of that period")
      .with_policy()
      .with_cluster()
      .with_input()
      .with_output();
  Command(program, arguments, "backup", "Copy the ledger into a new folder", "backup copy-of-cluster --ledger cluster",
          backup_command)
      .files("DIR", "A folder that is missing or empty", /*just_one=*/true)
      .flag("--rebuild", &Arguments::rebuild, "Copy only the records, and work out snapshots and indexes afresh")
      .flag("--last-state", &Arguments::last_state,
            "Start a new ledger with the agents, frameworks, jobs and tasks, and no history")
      .with_as_of();
}

void add_serve(CLI::App& program, Arguments& arguments) {
  Command(program, arguments, "serve", "Share a cluster out live, or record a running Slurm or Mesos",
          "serve --ledger cluster --tokens tokens.toml --set offers.chunk=25%", serve_command)
      .value("--listen", &Arguments::listen, "IP:PORT", "For HTTP (127.0.0.1:7420); port 0 takes a free one")
      .value("--socket", &Arguments::socket, "PATH", "For Cap'n Proto RPC (fairledger.sock in the ledger)")
      .value("--tokens", &Arguments::tokens, "FILE",
             "Who may call, as TOML; without it, see operator.token in the ledger")
      .value("--tls-cert", &Arguments::tls_cert, "PEM", "Serve HTTPS with this certificate chain...")
      .value("--tls-key", &Arguments::tls_key, "PEM", "...and this key")
      .flag("--allow-plain-http", &Arguments::allow_plain_http, "Listen beyond loopback without TLS")
      .value("--max-connections", &Arguments::max_connections, "N", "At once, for HTTP and for RPC each (4096)")
      .value("--max-queries", &Arguments::max_queries, "N", "Reports and imports at once (4)")
      .value("--idle-timeout", &Arguments::idle_timeout, "TIME",
             "Close an HTTP connection that takes this long over a request (60s)")
      .value("--session-length", &Arguments::session_length, "TIME", "How long a sign-in to the console lasts (12h)")
      .value("--stuck-after", &Arguments::stuck_after, "TIME",
             "/healthz fails when one step of the allocator takes this long (30s)")
      .value("--tick-every", &Arguments::tick_every, "TIME", "Journal the time this often while tasks run or wait (1m)")
      .value("--rates", &Arguments::rates, "FILE", "Prices for the usage, statements and budgets that it serves")
      .with_policy()
      .with_cluster()
      .flag("--observed", &Arguments::observed, "Make a new ledger one for imports, with no cycles")
      .flag("--follow-slurm", &Arguments::follow_slurm, "Run `collect slurm` again and again, and no cycles")
      .value("--every", &Arguments::every, "TIME", "Slurm: how often to collect (5m)")
      .value("--follow-mesos", &Arguments::follow_mesos, "URL", "Record this Mesos master, and run no cycles")
      .value("--mesos-credentials", &Arguments::mesos_credentials, "FILE", "A principal and its secret, for the master")
      .flag("--follow-kubernetes", &Arguments::follow_kubernetes, "Record a Kubernetes cluster, and run no cycles")
      .flag("--schedule-kubernetes", &Arguments::schedule_kubernetes,
            "Place the pods whose schedulerName is fairledger")
      .value("--kubeconfig", &Arguments::kubeconfig, "FILE",
             "Kubernetes: in place of $KUBECONFIG, the pod's own account or ~/.kube/config")
      .value("--context", &Arguments::context, "NAME", "Kubernetes: in place of the kubeconfig's current context")
      .with_payers()
      .value("--poll-every", &Arguments::poll_every, "TIME",
             "Mesos: how often to read the weights and quota (15s). Kubernetes: how often to renew a watch, which "
             "shows that it is alive (1m)");
}

void add_record_commands(CLI::App& program, Arguments& arguments) {
  Command(program, arguments, "info", "Say what the ledger holds", "info --ledger week", info_command)
      .with_resources()
      .with_new_names()
      .as_query();
  Command(program, arguments, "status", "Show shares, open offers and the policy as they stand at the ledger's end",
          "status --ledger week", status_command)
      .flag("--console", &Arguments::console, "With --format html, add the controls of the daemon's console")
      .for_the_daemon("--alert", &Arguments::alert)
      .with_scope()
      .with_resources()
      .with_new_names()
      .with_output(/*has_page=*/true)
      .with_as_of();
  Command(program, arguments, "log", "Print the input events, as JSON Lines",
          "log --ledger week --from 2026-03-03 --to 2026-03-04", log_command)
      .as_query();
  Command(program, arguments, "offers", "Print the allocator's decisions", "offers --ledger week --cycle 12",
          offers_command)
      .value("--cycle", &Arguments::cycle, "N", "Only this cycle, counting from 1")
      .as_query();
  Command(program, arguments, "usage", "Report consumption",
          "usage --ledger cluster --by role,user --every month --tz Europe/Berlin", usage_command)
      .with_rows()
      .with_rates("Add cost: TOML, with a price for each resource-hour under [rates]")
      .with_scope()
      .with_series()
      .as_report();
  Command(program, arguments, "efficiency", "Report how much of what jobs were given they really used",
          "efficiency --ledger cluster --from 2026-10-01 --by account,user", efficiency_command)
      .with_rows()
      .with_rates("Add the cost of what lay idle")
      .with_scope()
      .with_new_names()
      .as_query(/*has_page=*/true);
  Command(program, arguments, "jobs", "List the jobs that waited or ran in a period",
          "jobs --ledger cluster --account physics --state FAILED,TIMEOUT --format csv", jobs_command)
      .with_filters()
      .value("--state", &Arguments::state, "STATES", "Only those in one of these states, such as FAILED,TIMEOUT")
      .value("--node", &Arguments::node, "NODES", "Only those that ran on one of these, such as 'c[01-04]'")
      .with_rates("Add the cost of each, within the period")
      .with_scope()
      .with_new_names()
      .as_query()
      .with_formats("table, csv, json or jsonl");
  Command(program, arguments, "checkpoint", "Print the ledger's size and root, signed",
          "checkpoint --ledger cluster --key key.pem -o q1.checkpoint", checkpoint_command)
      .value("--key", &Arguments::key, "PEM", "An Ed25519 private key, from: openssl genpkey -algorithm ed25519")
      .value("--origin", &Arguments::origin, "NAME", "The ledger's name in the checkpoint (fairledger)")
      .value("-o,--output", &Arguments::output, "FILE", "Write it here, and not to standard output")
      .with_as_of();
  Command(program, arguments, "verify", "Check the hashes, the decisions and what is derived from them",
          "verify --ledger cluster --against q1.checkpoint --public-key public.pem", verify_command)
      .value("--against", &Arguments::against, "CHECKPOINT", "Also prove that the ledger has only grown since this")
      .value("--public-key", &Arguments::public_key, "PEM", "The key that signed it")
      .with_output()
      .with_as_of();
}

void add_billing(CLI::App& program, Arguments& arguments) {
  Command(program, arguments, "statement", "Bill a month: lines, credits, adjustments and the total",
          "statement --ledger cluster --month 2026-10 --rates rates.toml --tz Europe/Berlin", statement_command)
      .with_months()
      .with_rates()
      .with_role("Only this role and those below it; an account's own name will do")
      .flag("--jobs", &Arguments::lists_jobs, "List the jobs behind the lines; as CSV, only those")
      .value("--split-by", &Arguments::split_by, "KEY", "role: write a file for each, into the folder that -o names")
      .value("--depth", &Arguments::depth, "N", "With --split-by, a file for each subtree at this depth")
      .with_new_names()
      .with_scope()
      .with_output(/*has_page=*/true)
      .with_as_of();
  Command(program, arguments, "budget",
          "Show what each role was granted, has spent and has left, and when that runs out",
          "budget --ledger cluster --rates rates.toml --fail-over 90%", budget_command)
      .with_role("Only the budgets of this role and those below it")
      .value("--fail-over", &Arguments::fail_over, "PERCENT", "Exit with 1 if more of a budget in force is spent")
      .with_new_names()
      .with_rates()
      .with_scope()
      .with_output(/*has_page=*/true)
      .with_as_of();
  Command(program, arguments, "report", "Report utilization, waits, top tenants and findings, beside the period before",
          "report --ledger cluster --month 2026-10 --tz Europe/Berlin --format html -o october.html", report_command)
      .with_new_names()
      .with_months()
      .with_rates()
      .with_scope()
      .as_query(/*has_page=*/true);
}

void add_billing_entries(CLI::App& program, Arguments& arguments) {
  Command(program, arguments, "close",
          "Check a month's statement, and journal it with its rates so that it never changes",
          "close --ledger cluster --month 2026-10 --rates rates.toml --tz Europe/Berlin", close_command)
      .value("--month", &Arguments::month, "MONTH", "Such as 2026-10")
      .with_rates()
      .flag("--force", &Arguments::force, "Go on in spite of what the checks find; the statement then names it")
      .flag("--correct", &Arguments::correct, "Price a closed month again; the difference goes on the first open one")
      .value("--reason", &Arguments::reason, "TEXT", "With --correct; it is printed on the statement")
      .as_billing_entry();
  Command(program, arguments, "credit", "Give back the cost of a job, an array or an incident, or an amount",
          "credit --ledger cluster --job 4711 --reason 'node failure'", credit_command)
      .value("--job", &Arguments::job, "JOB", "This job with all its runs; or an array, as in 4711 or '4711_[0-9]'")
      .value("--state", &Arguments::state, "STATES", "Or the runs that ended so, such as NODE_FAIL...")
      .value("--node", &Arguments::node, "NODES", "...and on one of these, such as 'c[01-04]'")
      .value("--from", &Arguments::from, "TIME", "From when they ended; or where jobs share an id, were submitted...")
      .value("--to", &Arguments::to, "TIME", "...and before when")
      .with_role("Or this role...")
      .value("--amount", &Arguments::amount, "MONEY", "...gets this much, such as 120.50")
      .value("--reason", &Arguments::reason, "TEXT", "It is printed on the statement")
      .value("--month", &Arguments::month, "MONTH", "The statement that it goes on (the first open one)")
      .with_rates()
      .as_repeatable_entry();
  Command(program, arguments, "charge", "Bill a role an amount",
          "charge --ledger cluster --role physics --amount 120.50 --reason storage", charge_command)
      .with_role("Who pays")
      .value("--amount", &Arguments::amount, "MONEY", "Such as 120.50")
      .value("--reason", &Arguments::reason, "TEXT", "It is printed on the statement")
      .value("--month", &Arguments::month, "MONTH", "The statement that it goes on (the first open one)")
      .as_repeatable_entry();
  Command(program, arguments, "grant", "Give a role a budget for a period",
          "grant --ledger cluster --role physics --amount 50000 --unit cpus --from 2026-01-01 --to 2027-01-01",
          grant_command)
      .with_role("With all below it")
      .value("--amount", &Arguments::amount, "N", "Money, or hours; below 0 it takes some back")
      .value("--unit", &Arguments::unit, "UNIT",
             "A currency such as EUR, or a resource such as cpus, billing or gpus/a100")
      .value("--from", &Arguments::from, "TIME", "Start of the period")
      .value("--to", &Arguments::to, "TIME", "End of the period, which is not part of it")
      .value("--every", &Arguments::every, "UNIT", "Renew it each month, quarter or year, until --to if that is given")
      .value("--name", &Arguments::name, "NAME", "What `budget` calls it")
      .value("--reason", &Arguments::reason, "TEXT", "Such as the number of an award")
      .as_repeatable_entry();
  Command(program, arguments, "void", "Reverse a credit, a charge or a grant, by a further entry",
          "void --ledger cluster --entry 7 --reason 'meant 120.50'", void_command)
      .value("--entry", &Arguments::entry, "N", "Its number, as `info` lists it")
      .value("--reason", &Arguments::reason, "TEXT", "It is printed on the statement, if the entry was on a closed one")
      .as_billing_entry();
}

void add_what_ifs(CLI::App& program, Arguments& arguments) {
  Command(program, arguments, "replay", "Show who gains and who loses under a changed policy",
          "replay --ledger week --set offers.chunk=cpus:4 --noise 5", replay_command)
      .value("--noise", &Arguments::noise, "N",
             "Repeat both sides N times with nudged arrivals, to tell a change from noise")
      .value("--save", &Arguments::save, "DIR", "Keep the candidate's run as a ledger")
      .flag("--shadow", &Arguments::shadow,
            "Only compare each recorded cycle's offers, with no model of the frameworks")
      .flag("--user-shortfall", &Arguments::user_shortfall,
            "Give each user's shortfall in CSV and JSON also beyond 50,000 jobs")
      .value("--right-size", &Arguments::right_size, "PARTS",
             "Shrink these requests to what each job used: any of time, mem and cpus, with commas")
      .value("--margin", &Arguments::margin, "PERCENT", "With --right-size, leave this much to spare (20%)")
      .with_role("With --right-size, only the jobs of this role and those below it")
      .value("--user", &Arguments::user, "USER", "With --right-size, only the jobs of this user")
      .with_what_if()
      .as_report();
  Command(program, arguments, "sweep", "Replay every combination of some settings",
          "sweep --ledger week --vary offers.chunk=agent,25%,cpus:4 --vary roles.eng.weight=1,2", sweep_command)
      .with_ledger_optional()
      .values("--vary", &Arguments::variations, "KEY=A,B,C",
              "Values to try; a key that is named again takes each value whole")
      .value("--jobs", &Arguments::threads, "N", "How many replays at once (one for each core)")
      .value("--shard", &Arguments::shard, "I/N", "Do only the Ith of N parts, and write a file for --merge")
      .values("--merge", &Arguments::merged, "FILE", "Join the files of all shards", /*greedy=*/true)
      .with_what_if()
      .as_report();
  Command(program, arguments, "tune", "Search for better settings, and judge them on jobs that the search never saw",
          "tune --ledger day --minimize wait_p95 --protect 10% --vary slurm.PriorityWeightAge=0..20000", tune_command)
      .values("--vary", &Arguments::variations, "KEY=A,B,C", "Values to try, or a range such as 0..20000 or 1-0..14-0")
      .value("--minimize", &Arguments::minimize, "FIGURE",
             "wait_mean, wait_p95, slowdown_mean or shortfall (wait_mean)")
      .with_role("Minimize it for this role and those below it")
      .value("--protect", &Arguments::protect, "PERCENT", "No role's mean wait may rise by more")
      .value("--tries", &Arguments::tries, "N", "How many settings to try at most (100)")
      .value("--seed", &Arguments::seed, "N", "The same seed gives the same result (0)")
      .value("--jobs", &Arguments::threads, "N", "How many replays at once (one for each core)")
      .with_what_if()
      .as_report();
}

void add_explanations(CLI::App& program, Arguments& arguments) {
  Command(program, arguments, "audit", "Find who starved, who held their share, and why",
          "audit --ledger week --from 2026-03-03 --to 2026-03-04 --by role", audit_command)
      .value("--by", &Arguments::by, "KEY", "role (or account, or namespace), user or framework (role)")
      .value("--below", &Arguments::below, "PERCENT", "A tenant starves below this part of its entitlement (50%)...")
      .value("--for", &Arguments::lasting, "TIME", "...if that lasts this long (10m)")
      .value("--top", &Arguments::top, "N", "How many findings to give (5; 20 in HTML, and 100 in JSON)")
      .with_role("Only the findings of this role and those below it")
      .value("--user", &Arguments::user, "USER", "Only the findings of this user; by itself it implies --by user")
      .value("--partition", &Arguments::partition, "NAME", "Only the findings in this partition")
      .flag("--fail-on-findings", &Arguments::fail_on_findings, "Exit with 1 if there is any")
      .with_scope()
      .with_exact()
      .with_policy()
      .with_cluster()
      .with_assumptions()
      .with_series()
      .as_report();
  Command(program, arguments, "explain", "Say why a job waited, where a tenant stood, or how a cycle went",
          "explain --ledger week --role studio --from 2026-03-02 --to 2026-03-03", explain_command)
      .value("--job", &Arguments::job, "JOB", "Why this job waited; with --at, also its reason and priority then")
      .with_role("Why this role's jobs waited; with --at, where it stood then")
      .value("--user", &Arguments::user, "USER", "The same for a user")
      .value("--at", &Arguments::at, "TIME", "A date, 2026-03-01 14:00, RFC 3339 or Unix seconds")
      .value("--cycle", &Arguments::cycle, "N", "This cycle, chunk by chunk")
      .with_scope()
      .as_report();
}

}  // namespace

std::variant<Arguments, ExitStatus> parse_command_line(int count, const char* const* words) {
  CLI::App program("fairledger shares a cluster out, keeps a record of every decision, and answers questions from it.",
                   "fairledger");
  program.set_version_flag("--version", "fairledger " FAIRLEDGER_VERSION);
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(36);
  Arguments arguments;
  add_writing_commands(program, arguments);
  add_serve(program, arguments);
  add_record_commands(program, arguments);
  add_what_ifs(program, arguments);
  add_explanations(program, arguments);
  add_billing(program, arguments);
  add_billing_entries(program, arguments);
  program.footer(
      "Example:\n  fairledger run examples/week.jsonl --ledger week\n  fairledger replay --ledger week --set "
      "offers.chunk=cpus:4");
  try {
    program.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? ExitStatus::done : ExitStatus::bad_usage;
  }
  if (arguments.command == nullptr) {
    std::cerr << program.help();
    return ExitStatus::bad_usage;
  }
  return arguments;
}

}  // namespace fairledger::cli
