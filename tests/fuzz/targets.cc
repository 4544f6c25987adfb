#include "tests/fuzz/targets.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <map>

#include "allocator/allocator.h"
#include "allocator/resource_text.h"
#include "allocator/text.h"
#include "daemon/follow/mesos/record_io.h"
#include "daemon/http/parameters.h"
#include "daemon/service/tokens.h"
#include "ledger/import/input/cluster_files.h"
#include "ledger/import/kubernetes/captures.h"
#include "ledger/import/kubernetes/queue_changes.h"
#include "ledger/import/native.h"
#include "ledger/import/settings/settings.h"
#include "ledger/os/descriptor.h"
#include "ledger/proof/checkpoint.h"
#include "ledger/storage/codec.h"
#include "ledger/text/event_json.h"
#include "replay/sweep.h"

namespace fairledger::test {
namespace {

using Target = std::function<void(std::string_view)>;

Target from_file(std::function<void(const std::string& path)> read) {
  return [read = std::move(read)](std::string_view bytes) {
    const Descriptor file(::memfd_create("input", 0));
    ::fchmod(file.get(), 0600);
    file.write(bytes);
    read(fmt::format("/proc/self/fd/{}", file.get()));
  };
}

// Pods become rows only once all files are read.
void meter_pods(const kubernetes::Captures& captures, const JobSink& sink) {
  kubernetes::ClusterRecord cluster({});
  std::ranges::for_each(captures.slices, [&](const auto& seen) { cluster.see(seen.first, seen.second); });
  std::ranges::for_each(captures.claims, [&](const auto& claim) { cluster.see(claim); });
  for (const kubernetes::Capture& capture : captures.all) {
    std::ranges::for_each(capture.nodes, [&](const auto& seen) { cluster.see(seen.first, seen.second); });
    std::ranges::for_each(capture.pods, [&](const auto& pod) { note_run(pod.second, cluster.claims()); });
    for (const auto& [uid, track] : capture.pods) {
      std::ranges::for_each(metered_rows(kubernetes::track_of(metered_rows(track, cluster), track.seen), cluster),
                            sink);
    }
  }
}

// Queues become changes of policy, and Workloads lines of the log.
void settle_queues(const kubernetes::Captures& captures) {
  kubernetes::QueueChanges changes({}, never);
  std::string log;
  for (const kubernetes::Capture& capture : captures.all) {
    std::ranges::for_each(capture.queues, [&](const auto& seen) { changes.see(seen.first, seen.second); });
    for (auto [uid, track] : capture.workloads) {
      append_json_line(log, track.completed(captures.payers, captures.namespaces));
    }
  }
  Allocator allocator;
  for (const TimedEvent& change : changes.take()) {
    allocator.apply(change.time, change.event);
  }
}

// What is read must also fit into a record, and into the log.
Target history(std::optional<InputFormat> format) {
  return from_file([format](const std::string& path) {
    Input input(path);
    Findings findings;
    JobBlockBuilder block;
    std::string log;
    const ReadOptions options{.format = format, .zone = Zone("America/New_York")};
    const JobSink sink = [&](const ObservedJob& job) {
      block.add(job);
      append_json_line(log, job, job.submit);
    };
    Reading reading(input, options, findings, sink);
    read_observed(format_of(input, options), reading);
    if (findings.kubernetes != nullptr) {
      meter_pods(*findings.kubernetes, sink);
      settle_queues(*findings.kubernetes);
    }
  });
}

// Events go on into an allocator, as the daemon's do.
void read_events(std::string_view lines) {
  NativeParser parser{Zone()};
  Allocator allocator;
  for (const std::string_view text : split(lines, "\n")) {
    const std::optional<NativeLine> line = parser.parse(text);
    if (const auto* const event = line ? std::get_if<Event>(&line->body) : nullptr) {
      storage::encode(line->time, *event, allocator.apply(line->time, *event));
    } else if (line && std::holds_alternative<NativeLine::CycleMark>(line->body)) {
      storage::encode(line->time, allocator.cycle(line->time));
    }
  }
}

// Stored bytes are whole words, and aligned.
Target stored(Target decode) {
  return [decode = std::move(decode)](std::string_view bytes) {
    std::vector<std::uint64_t> words(bytes.size() / 8 + 1);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    decode({reinterpret_cast<const char*>(words.data()), bytes.size() / 8 * 8});
  };
}

void read_record(std::string_view bytes) {
  storage::peek_record(bytes);
  const Record record = storage::decode_record(bytes);
  std::string log;
  append_json_lines(log, record);
  if (const auto* const block = std::get_if<JobBlock>(&record.body)) {
    for (const ObservedJob& job : block->jobs()) {
      append_json_line(log, job, record.time);
    }
  }
}

// The first byte says which.
Target one_of(std::vector<Target> targets) {
  return [targets = std::move(targets)](std::string_view bytes) {
    if (!bytes.empty()) {
      targets[static_cast<std::size_t>(static_cast<unsigned char>(bytes.front()) ^ '0') % targets.size()](
          bytes.substr(1));
    }
  };
}

constexpr std::string_view public_key =
    "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAvfnnU3YVXS6KofYpevHGSAt5i4nkBBmPk+CRnkN8hrs=\n-----END PUBLIC "
    "KEY-----\n";

std::map<std::string, Target> all_targets() {
  spdlog::set_level(spdlog::level::off);
  const Target values = one_of(
      {parse_resources, parse_ceiling, parse_duration,
       [](std::string_view text) { Zone("Asia/Tokyo").rfc3339(TimeParser(Zone("America/New_York")).parse(text)); },
       [](std::string_view text) { Policy::from(PolicyDocument().patched(parse_setting(text))); },
       [](std::string_view text) { parse_variations({std::string(text)}); }});
  const Target settings =
      one_of({from_file([](const std::string& path) { Policy::from(read_policy_file(path)); }),
              from_file(read_rates_file), from_file([](const std::string& path) { service::Tokens().read(path); }),
              from_file([](const std::string& path) { merge_shards({path}); })});
  const Target wire = one_of({[](std::string_view note) { open_checkpoint(note, public_key); },
                              [](std::string_view text) { http::Parameters(text).add_body(text); },
                              [](std::string_view stream) {
                                for (std::string bytes(stream); mesos::take_record(bytes);) {
                                }
                              }});
  return {{"events", read_events},
          {"observed", history(InputFormat::native)},
          {"swf", history(InputFormat::swf)},
          {"sacct", history(InputFormat::sacct)},
          {"sacct-json", history(InputFormat::sacct_json)},
          {"slurm-site", history(InputFormat::slurm_site)},
          {"csv", history(std::nullopt)},
          {"mesos", history(InputFormat::mesos)},
          {"kubernetes", history(InputFormat::kubernetes)},
          {"cluster", one_of({from_file(read_node_list), from_file(read_accounts)})},
          {"values", values},
          {"settings", settings},
          {"wire", wire},
          {"record", stored(read_record)},
          {"derived",
           one_of({stored(storage::decode_state), stored(storage::decode_waypoint), stored(storage::decode_receipt)})}};
}

}  // namespace

bool is_taken(const std::string& target, std::string_view bytes) {
  static const std::map<std::string, Target> targets = all_targets();
  try {
    targets.at(target)(bytes);
    return true;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::bug) {
      throw;
    }
    return false;
  }
}

}  // namespace fairledger::test
