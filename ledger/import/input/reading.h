#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ledger/import/input/input.h"
#include "ledger/import/input/payer_rule.h"
#include "ledger/import/input/site.h"
#include "ledger/record.h"
#include "ledger/text/time_text.h"

namespace fairledger::sacct {
// How to make a dump that loses nothing. It ends every message about one that does.
constexpr std::string_view advice =
    "use `fairledger collect slurm`, or make the dump with: TZ=UTC sacct -a -X -D -P --noconvert "
    "--delimiter=\"|$(mktemp -u XXXXXXXXXX)|\" -S START -E END -o "
    "JobID,JobIDRaw,Cluster,User,Account,Partition,QOS,Submit,Eligible,Start,End,Suspended,State,NNodes,NodeList,"
    "ReqTRES,AllocTRES,Timelimit,Priority,Reason,Reservation,JobName";
}  // namespace fairledger::sacct

// What the readers of other schedulers' histories have in common.
namespace fairledger {

namespace kubernetes {
struct Captures;
}

enum class InputFormat : std::uint8_t { native, swf, sacct, csv, mesos, sacct_json, slurm_site, kubernetes };

std::string_view to_text(InputFormat format);
InputFormat parse_input_format(std::string_view name);

struct ReadOptions {
  std::optional<InputFormat> format;  // told from the content unless given
  std::optional<Zone> zone;           // of times without an offset
  bool skip_bad_rows = false;
  std::vector<std::string> header;             // of a file that has none
  std::string partition;                       // sacct: only this one's jobs
  std::map<std::string, std::string> columns;  // CSV: our name, and the file's
  std::map<std::string, std::string> scales;   // CSV: our name, and a factor
  std::string user_from = "user";              // Mesos, and Kubernetes if it is another
  std::string cluster;                         // its name; of files that have several, only this one is read
  std::optional<std::string> role_from;        // Kubernetes
  bool is_of_collection = false;               // the file lies in a folder that `collect` made
  bool is_for_queues = false;                  // of Kubernetes's objects, only Kueue's queues are read
};

// What the user says about a history beside its files.
struct ImportOptions {
  bool amend = false;
  std::vector<PolicyDocument> policy;  // patches
  std::vector<AgentAdded> cluster;
  std::optional<Accounts> accounts;
  Instant since;              // from when those three hold
  Period period;              // that the files cover, as far as the user states it
  PartitionNodes partitions;  // of `cluster`
  // For `collect`, which has asked for every job that the ledger shows running. Rows that the ledger has exactly so are
  // not journaled again, and then go with a void of the import that had them.
  bool skips_repeats = false;
};

// All that reading found besides the jobs. One serves all files of an import.
struct Findings {
  Period span = Period::nothing();
  std::vector<TimedEvent> config_changes;
  std::vector<Record> gaps;
  std::vector<AgentAdded> stated_cluster;  // by a file's header
  Notes notes;
  std::vector<std::string> skipped;  // the first few bad rows, with their causes
  std::uint64_t left_out = 0;
  std::uint64_t bad_rows = 0;
  std::set<InputFormat> formats;
  std::string cluster;  // as a file of the site names it
  Site site;
  std::vector<Outage> outages;
  std::optional<Period> collected;  // by `collect`
  PodSource pods = PodSource::none;
  std::shared_ptr<kubernetes::Captures> kubernetes;  // whose jobs the importer takes at its commit
  kubernetes::PayerRule payer_rule;                  // that the ledger remembers
  std::vector<Registration> registrations;
  std::vector<ObservedWorkload> workloads;
  std::vector<LostJob> lost;
  std::vector<UnknownAmount> unknown;
  bool sets_aside = false;          // the file in hand is a collection's
  std::vector<SetAside> set_aside;  // one whose period is all of time gets the collection's

  // Unless it was said already.
  void note(Note note) { add_note(notes, std::move(note)); }
  // Adds to the counted note of these words.
  void count(const Note& note);
  // Returns whether `read` went through. In a collection, what it refuses is set aside as `what`, and else thrown.
  bool read_or_set_aside(SetAside what, const std::function<void()>& read);
  void put_aside(SetAside what, const Error& error);
};

Note assumed_utc_note();

using JobSink = std::function<void(const ObservedJob&)>;

// Thrown for what is wrong with a whole file, though one row shows it. `--skip-bad-rows` does not skip it.
struct BadFile : Error {
  explicit BadFile(const std::string& message) : Error(Kind::bad_input, message) {}
};

// One file being read.
class Reading {
 public:
  Reading(Input& from, const ReadOptions& with, Findings& found, JobSink sink)
      : input(from), options(with), findings(found), sink_(std::move(sink)) {}

  // Runs `parse` on the row that was just read, and hands on the job that it returns, if any. An error gets the row's
  // place. In a collection it is set aside, and it is counted instead of thrown if bad rows are to be skipped.
  template <class Parse>
  void row(Parse parse) {
    std::optional<ObservedJob> job;
    try {
      job = parse();
      if (job) {
        check(*job);
        check_against_collection(*job);
      }
    } catch (const Error& error) {
      reject(error);
      job.reset();
    }
    job ? take(*job) : add_counted_notes();
  }

  // For rows that later rows add to.
  struct Holding {
    std::function<void()> begin;  // the row in hand has given a job
    std::function<void(ObservedJob&)> complete;
  };
  // From now on a job is handed on only after the next job's row, or at release().
  void hold_jobs(Holding holding) { holding_ = std::move(holding); }
  void release();
  // Of the job that the sink is given.
  std::uint64_t line_of_job() const { return held_ ? held_line_ : input.line(); }

  // For a row that has neither a submit time nor a start.
  std::nullopt_t leave_out() {
    ++findings.left_out;
    return std::nullopt;
  }
  // After the last row.
  void note_assumed_zone(const TimeParser& times);
  // The same for a table, which may have been through a spreadsheet.
  void finish_table_times(const TimeParser& times);
  // Counts the row in hand for a note: "`what`: 3."
  void count(std::string_view code, std::string_view what);
  // Puts down to no tenant what was counted of rows that gave no job.
  void add_counted_notes() { settle_counts({}); }

  // Refuses times that make no sense.
  static void check(const ObservedJob& job);
  // A missing user or role is "unknown".
  static UserId user(std::string_view name);
  static RoleId role(std::string_view path);

  Input& input;
  const ReadOptions& options;
  Findings& findings;
  // What can be read of the row in hand, if it has to be set aside.
  std::function<SetAside()> describe_row = [] { return SetAside(); };

 private:
  void check_against_collection(const ObservedJob& job) const;
  void settle_counts(const Note::Part& part);
  void settle_counts_for(const ObservedJob& job);
  void reject(const Error& error);
  void take(ObservedJob& job);
  void deliver(const ObservedJob& job);
  std::string place_of_job() const;

  JobSink sink_;
  Holding holding_;
  std::optional<ObservedJob> held_;
  std::uint64_t held_line_ = 0;
  Notes counted_;                   // of the row in hand
  std::string first_open_at_zero_;  // the place of a row that runs since 1970
};

// Refuses an empty file, and one of no kind that is known.
InputFormat format_of(Input& input, const ReadOptions& options);

void read_observed(InputFormat format, Reading& reading);

}  // namespace fairledger
