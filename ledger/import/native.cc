#include "ledger/import/native.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>

#include "allocator/resource_text.h"
#include "allocator/site/spelling/values.h"
#include "allocator/text.h"
#include "ledger/import/input/readers.h"

namespace fairledger {
namespace {

using Value = simdjson::dom::element;

// A string, or a number as it would be written.
std::string scalar_text(Value value) {
  if (value.is_string()) {
    return std::string(value.get_string().value_unsafe());
  }
  if (!value.is_number()) {
    refuse("expected text or a number, not {}", quote(simdjson::minify(value)));
  }
  return value.is_int64() ? std::to_string(value.get_int64().value_unsafe())
                          : fmt::format("{}", value.get_double().value_unsafe());
}

template <class Name>
Name to_id(Value value) {
  const std::string text = scalar_text(value);
  check_name("it", text);
  return Name(text);
}

bool to_flag(Value value) {
  if (!value.is_bool()) {
    refuse("expected true or false, not {}", quote(simdjson::minify(value)));
  }
  return value.get_bool().value_unsafe();
}

std::optional<std::int64_t> whole_number_in(Value value, std::int64_t least, std::int64_t most) {
  const std::optional<Int128> thousandths = parse_decimal(scalar_text(value), 3);
  if (!thousandths || *thousandths % 1000 != 0 || *thousandths / 1000 < least || *thousandths / 1000 > most) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(*thousandths / 1000);
}

std::int64_t to_priority(Value value) {
  if (const std::optional<std::int64_t> priority = whole_number_in(value, INT32_MIN, UINT32_MAX)) {
    return *priority;
  }
  refuse("expected a whole number from {} to {}, not {}", INT32_MIN, UINT32_MAX, quote(scalar_text(value)));
}

std::int64_t to_count(Value value) {
  if (const std::optional<std::int64_t> count = whole_number_in(value, 0, INT64_MAX)) {
    return *count;
  }
  refuse("expected a whole number of at least 0, not {}", quote(scalar_text(value)));
}

Duration to_duration(Value value) { return parse_seconds(scalar_text(value)); }

// Mesos's text form, or an object of amounts.
Resources to_resources(Value value) {
  if (!value.is_object()) {
    return parse_resources(scalar_text(value));
  }
  std::string text;
  const simdjson::dom::object amounts = value.get_object().value_unsafe();
  for (const auto [kind, amount] : amounts) {
    text += fmt::format("{}:{};", parse_kind(kind).text(), scalar_text(amount));
  }
  return parse_resources(text);
}

template <class List, class Convert>
List to_list(Value value, Convert convert) {
  if (!value.is_array()) {
    refuse("expected a list, not {}", quote(simdjson::minify(value)));
  }
  List list;
  const simdjson::dom::array items = value.get_array().value_unsafe();
  for (const Value item : items) {
    list.push_back(convert(item));
  }
  return list;
}

std::vector<RoleId> to_roles(Value value) { return to_list<std::vector<RoleId>>(value, to_id<RoleId>); }

Behavior to_behavior(Value value) {
  const std::string word = lowercase(scalar_text(value));
  if (word != "polite" && word != "greedy") {
    refuse("expected polite or greedy, not {}", quote(word));
  }
  return word == "greedy" ? Behavior::greedy : Behavior::polite;
}

// The fields of an object, each taken once. Null is absent.
class Fields {
 public:
  explicit Fields(Value value) {
    if (!value.is_object()) {
      refuse("expected a JSON object, not {}", quote(simdjson::minify(value)));
    }
    const simdjson::dom::object object = value.get_object().value_unsafe();
    for (const auto [key, field] : object) {
      if (!field.is_null()) {
        left_.emplace_back(key, field);
      }
    }
  }

  template <class Convert>
  auto optional(std::string_view key, Convert convert) -> std::optional<decltype(convert(Value()))> {
    const auto found = std::ranges::find(left_, key, &Field::first);
    if (found == left_.end()) {
      return std::nullopt;
    }
    const Value value = found->second;
    left_.erase(found);
    return within(key, [&] { return convert(value); });
  }
  template <class Convert>
  auto required(std::string_view key, Convert convert) {
    auto value = optional(key, convert);
    if (!value) {
      refuse("the field {} is missing", quote(key));
    }
    return *std::move(value);
  }
  template <class Name>
  Name id(std::string_view key) {
    return required(key, to_id<Name>);
  }
  template <class Name>
  Name optional_id(std::string_view key) {
    return optional(key, to_id<Name>).value_or(Name());
  }
  std::string optional_text(std::string_view key) { return optional(key, scalar_text).value_or(""); }

  void check_all_taken() const {
    if (!left_.empty()) {
      refuse("the field {} is unknown here, or is given twice", quote(left_.front().first));
    }
  }

 private:
  using Field = std::pair<std::string_view, Value>;
  std::vector<Field> left_;
};

TaskGroup to_task_group(Value value) {
  Fields in(value);
  TaskGroup group{in.id<TaskId>("task"), in.required("resources", to_resources), in.optional_id<JobId>("job"),
                  in.optional_id<UserId>("user"), in.optional("count", to_count).value_or(1)};
  in.check_all_taken();
  return group;
}

Answer answer_in(Fields& in) {
  const auto to_offers = [](Value value) {
    return to_list<OfferIds>(value, [](Value id) { return OfferId(to_count(id)); });
  };
  // Mesos takes any refusal, and cuts it to a year.
  const auto to_refusal = [](Value value) {
    const bool is_huge = value.is_number() && value.get_double().value_unsafe() > 1e10;
    return is_huge ? longest_duration : to_duration(value);
  };
  return {in.id<FrameworkId>("framework"),
          in.id<RoleId>("role"),
          in.id<AgentId>("agent"),
          in.optional_id<UserId>("user"),
          in.optional("refuse_seconds", to_refusal).value_or(Answer::default_refusal),
          in.optional("offers", to_offers).value_or(OfferIds()),
          in.optional("keep", to_resources).value_or(Resources())};
}

std::int32_t small_number_in(Fields& in, std::string_view key) {
  const std::int64_t number = in.optional(key, to_priority).value_or(0);
  if (number > INT32_MAX) {
    refuse("{}: {} is more than {}", key, number, INT32_MAX);
  }
  return static_cast<std::int32_t>(number);
}

std::vector<PodSet> to_pod_sets(Value sets) {
  return to_list<std::vector<PodSet>>(sets, [](Value value) {
    Fields in(value);
    PodSet set{in.optional("count", to_count).value_or(1), in.required("resources", to_resources).by_name(),
               NodeConstraints(in.optional_text("wishes")),
               in.optional("quota", to_resources).value_or(Resources()).by_name()};
    in.check_all_taken();
    return set;
  });
}

std::shared_ptr<const PodTerms> pod_terms_in(Fields& in) {
  PodTerms pod{in.optional_id<Name>("name"),
               NodeConstraints(in.optional_text("wishes")),
               small_number_in(in, "priority"),
               in.optional_id<Name>("group"),
               in.optional("first_claim", to_flag).value_or(false),
               in.optional_id<Name>("why_withheld"),
               in.optional("never_ends", to_flag).value_or(false),
               in.optional_id<Name>("queue"),
               in.optional_id<Name>("priority_class"),
               in.optional("pod_sets", to_pod_sets).value_or(std::vector<PodSet>()),
               in.optional("first_queued", [](Value value) { return TimeParser().parse(scalar_text(value)); })};
  return pod == PodTerms() ? nullptr : std::make_shared<const PodTerms>(std::move(pod));
}

JobOptions options_in(Fields& in) {
  return {in.optional_id<Name>("features"),
          in.optional("exclusive", to_flag).value_or(false),
          in.optional("mem_per_cpu", to_flag).value_or(false),
          small_number_in(in, "nice"),
          in.optional("licenses", to_resources).value_or(Resources()),
          in.optional_id<JobId>("array"),
          in.optional("array_limit", to_count).value_or(0)};
}

using EventReader = std::pair<std::string_view, Event (*)(Fields&)>;
constexpr std::array<EventReader, std::variant_size_v<Event>> event_readers{{
    {"accept",
     [](Fields& in) -> Event {
       return Accept{
           answer_in(in),
           in.required("tasks", [](Value tasks) { return to_list<decltype(Accept::tasks)>(tasks, to_task_group); }),
           in.optional("unoffered", to_flag).value_or(false)};
     }},
    {"decline", [](Fields& in) -> Event { return Decline{answer_in(in)}; }},
    {"task_ended",
     [](Fields& in) -> Event {
       return TaskEnded{in.id<TaskId>("task"), in.optional_id<Name>("state")};
     }},
    {"job_submitted",
     [](Fields& in) -> Event {
       return JobSubmitted{in.id<JobId>("job"),
                           in.id<FrameworkId>("framework"),
                           in.id<RoleId>("role"),
                           in.required("resources", to_resources),
                           in.optional_id<UserId>("user"),
                           in.optional("tasks", to_count).value_or(1),
                           in.optional("gang", to_flag).value_or(false),
                           in.optional("duration_s", to_duration),
                           in.optional("time_limit_s", to_duration),
                           in.optional_id<Name>("partition"),
                           in.optional_id<Name>("qos"),
                           in.optional_id<Name>("reservation"),
                           in.optional("nodes", to_count).value_or(0),
                           pod_terms_in(in),
                           options_in(in)};
     }},
    {"job_cancelled", [](Fields& in) -> Event { return JobCancelled{in.id<JobId>("job")}; }},
    {"suppress",
     [](Fields& in) -> Event {
       return Suppress{in.id<FrameworkId>("framework"), in.optional_id<RoleId>("role")};
     }},
    {"revive",
     [](Fields& in) -> Event {
       return Revive{in.id<FrameworkId>("framework"), in.optional_id<RoleId>("role")};
     }},
    {"agent_added",
     [](Fields& in) -> Event {
       return AgentAdded{in.id<AgentId>("agent"), in.required("resources", to_resources)};
     }},
    {"agent_updated",
     [](Fields& in) -> Event {
       return AgentUpdated{in.id<AgentId>("agent"), in.optional("resources", to_resources),
                           in.optional("draining", to_flag),
                           in.optional("traits", [](Value value) { return NodeLabels(scalar_text(value)); })};
     }},
    {"agent_removed", [](Fields& in) -> Event { return AgentRemoved{in.id<AgentId>("agent")}; }},
    {"framework_added",
     [](Fields& in) -> Event {
       return FrameworkAdded{in.id<FrameworkId>("framework"), in.required("roles", to_roles),
                             in.optional_id<UserId>("user"), in.optional("revocable", to_flag).value_or(false),
                             in.optional("behavior", to_behavior).value_or(Behavior::polite)};
     }},
    {"framework_updated",
     [](Fields& in) -> Event {
       return FrameworkUpdated{in.id<FrameworkId>("framework"), in.required("roles", to_roles)};
     }},
    {"framework_removed", [](Fields& in) -> Event { return FrameworkRemoved{in.id<FrameworkId>("framework")}; }},
    {"policy_changed",
     [](Fields& in) -> Event {
       return PolicyChanged{
           in.required("patch", [](Value patch) { return PolicyDocument::parse(simdjson::minify(patch)); }),
           in.optional_text("actor"), in.optional_text("reason")};
     }},
}};

JobDetails details_in(Fields& in) {
  JobDetails details{.priority = in.optional("priority", to_priority),
                     .other = in.optional("other", to_resources).value_or(Resources()).by_name(),
                     .requested = in.optional("requested", to_resources).value_or(Resources()).by_name()};
  for (const JobText& text : job_texts) {
    details.*text.member = Name(in.optional_text(text.key));
  }
  for (const Measure& measure : measures) {
    details.measured.*measure.member =
        in.optional(measure.key, [&](Value value) { return parse_measure(measure, scalar_text(value)); });
  }
  details.measured = details.measured.rounded();
  return details;
}

template <class ToTime>
Outage outage_in(Fields& in, Instant from, ToTime to_time) {
  const auto* const kind = std::ranges::find(outage_kinds, in.required("kind", scalar_text));
  if (kind == outage_kinds.end()) {
    refuse("kind: expected {}", fmt::join(outage_kinds, ", "));
  }
  Outage outage{static_cast<Outage::Kind>(kind - outage_kinds.begin()),
                {from, in.optional("until", to_time).value_or(never)},
                in.optional_text("nodes"),
                in.optional_text("name"),
                in.optional_text("reason"),
                in.optional("cpus", [](Value value) {
                    return parse_amount(Kind::cpus(), scalar_text(value));
                  }).value_or(Amount())};
  if (!outage.nodes.empty()) {
    slurm::expand_hosts(outage.nodes);
  }
  return outage;
}

template <class ToTime>
ObservedWorkload workload_in(Fields& fields, Instant created, ToTime to_time) {
  const auto to_attempt = [&](Value value) {
    Fields in(value);
    ObservedWorkload::Attempt attempt{
        in.required("queued", to_time),    in.optional("reserved", to_time),
        in.optional("admitted", to_time),  in.optional("evicted", to_time),
        in.optional("left", to_time),      in.optional_id<Name>("cluster_queue"),
        Name(in.optional_text("flavors")), in.optional_id<Name>("reason"),
        in.optional_id<JobId>("by"),       in.optional("inferred", to_flag).value_or(false)};
    in.check_all_taken();
    return attempt;
  };
  ObservedWorkload workload{fields.id<JobId>("uid"),
                            fields.id<JobId>("job"),
                            fields.id<Name>("workload"),
                            Reading::role(fields.optional_text("role")),
                            Reading::user(fields.optional_text("user")),
                            fields.optional_id<Name>("queue"),
                            fields.optional_id<Name>("priority_class"),
                            small_number_in(fields, "priority"),
                            fields.required("pod_sets", to_pod_sets),
                            created,
                            fields.required("first_seen", to_time),
                            fields.required("seen", to_time),
                            fields.optional("end", to_time),
                            fields.optional_id<Name>("state"),
                            fields.optional("evictions", to_count).value_or(0),
                            fields.required("attempts", [&](Value list) {
                              return to_list<std::vector<ObservedWorkload::Attempt>>(list, to_attempt);
                            })};
  workload.check();
  return workload;
}

SetAside set_aside_in(Fields& in, const Period& period) {
  const auto* const kind = std::ranges::find(set_aside_kinds, in.required("kind", scalar_text));
  if (kind == set_aside_kinds.end()) {
    refuse("kind: expected {}", fmt::join(set_aside_kinds, ", "));
  }
  return {static_cast<SetAside::Kind>(kind - set_aside_kinds.begin()),
          in.optional_text("name"),
          period,
          in.optional_text("cause"),
          in.optional_id<RoleId>("role"),
          in.optional_id<UserId>("user")};
}

// An array's list of waiting tasks may have any length.
JobId to_alias(Value value) {
  const std::string text = scalar_text(value);
  check_imported_list("it", text);
  return JobId(text);
}

template <class ToTime>
NativeLine::Observed observed_in(Fields& in, Instant submit, ToTime to_time) {
  return {{.job = in.id<JobId>("job"),
           .alias = in.optional("alias", to_alias).value_or(JobId()),
           .user = Reading::user(in.optional_text("user")),
           .role = Reading::role(in.optional_text("role")),
           .framework = in.optional_id<FrameworkId>("framework"),
           .agent = in.optional_id<AgentId>("agent"),
           .submit = submit,
           .eligible = in.optional("eligible", to_time),
           .start = in.optional("start", to_time),
           .end = in.optional("end", to_time),
           .suspended = in.optional("suspended_s", to_duration).value_or(Duration()),
           .time_limit = in.optional("time_limit_s", to_duration),
           .resources = in.required("resources", to_resources).by_name(),
           .tasks = in.optional("tasks", to_count).value_or(0),
           .wait_known = in.optional("wait_known", to_flag).value_or(true),
           .queued = in.optional("queued", to_flag).value_or(true),
           .held = in.optional("held", to_flag).value_or(false),
           .from_slurm = in.optional("from_slurm", to_flag).value_or(false),
           .details = details_in(in),
           .from_kubernetes = in.optional("from_kubernetes", to_flag).value_or(false)},
          in.optional("as_of", to_time)};
}

}  // namespace

struct NativeParser::Json {
  Fields fields_of(std::string_view line) {
    Value root;
    if (const simdjson::error_code error = parser.parse(line.data(), line.size()).get(root)) {
      refuse("the line is not one JSON object: {}", simdjson::error_message(error));
    }
    return Fields(root);
  }

  simdjson::dom::parser parser;
};

NativeParser::NativeParser(const Zone& zone) : json_(std::make_unique<Json>()), times_(zone) {}
NativeParser::~NativeParser() = default;

std::optional<NativeLine> NativeParser::parse(std::string_view line) {
  if (trim(line).empty()) {
    return std::nullopt;
  }
  Fields in = json_->fields_of(line);
  const auto to_time = [&](Value value) { return times_.parse(scalar_text(value)); };
  const std::string type = lowercase(in.required("type", scalar_text));
  if (type == "billing_entry") {  // the log shows these, and only their commands make them
    return std::nullopt;
  }
  NativeLine parsed{in.required("t", to_time), NativeLine::CycleMark()};
  if (const auto* const reader = std::ranges::find(event_readers, type, &EventReader::first);
      reader != event_readers.end()) {
    parsed.body = reader->second(in);
  } else if (type == "job_observed") {
    parsed.body = observed_in(in, parsed.time, to_time);
  } else if (type == "workload_observed") {
    parsed.body = workload_in(in, parsed.time, to_time);
  } else if (type == "outage") {
    parsed.body = outage_in(in, parsed.time, to_time);
  } else if (type == "set_aside") {
    parsed.body = set_aside_in(in, {parsed.time, in.optional("until", to_time).value_or(never)});
  } else if (type == "job_lost") {
    parsed.body = LostJob{in.id<JobId>("job"), parsed.time, in.required("ended_by", to_time)};
  } else if (type == "use_unknown" || type == "capacity_unknown") {
    parsed.body = UnknownAmount{type == "use_unknown" ? UnknownAmount::Of::use : UnknownAmount::Of::capacity,
                                Kind(in.optional_id<Name>("resource").text()),
                                {parsed.time, in.optional("until", to_time).value_or(never)}};
  } else if (type == "gap") {
    parsed.body = Gap{in.required("until", to_time), in.optional_text("reason")};
  } else if (type == Gap::downtime || type == Gap::sample) {
    parsed.body = Gap{in.required("until", to_time), type};
  } else if (type == "accept_lost" || type == "offer_rescinded" || type == "job_preempted") {
    return NativeLine{parsed.time, NativeLine::Notice()};
  } else if (type == "tick") {
    parsed.body = Tick();
  } else if (type == "task_metered") {
    parsed.body = Metered{in.id<TaskId>("task"), in.required("from", to_time),
                          in.optional("resources", to_resources).value_or(Resources())};
  } else if (type == "cycle") {
    parsed.body = NativeLine::CycleMark{CycleLimit::to_repeat(in.optional("cut_after", to_count).value_or(0))};
  } else {
    refuse("unknown event type {}", quote(type));
  }
  in.check_all_taken();
  return parsed;
}

std::optional<Event> NativeParser::parse_event(std::string_view line) {
  if (trim(line).empty()) {
    return std::nullopt;
  }
  Fields in = json_->fields_of(line);
  const std::string type = lowercase(in.required("type", scalar_text));
  const auto* const reader = std::ranges::find(event_readers, type, &EventReader::first);
  if (reader == event_readers.end()) {
    refuse("{} is no type of event that can be sent", quote(type));
  }
  in.optional_text("t");
  Event event = reader->second(in);
  in.check_all_taken();
  return event;
}

std::optional<ObservedJob> take_observed(NativeLine line, Findings& findings) {
  if (auto* const observed = std::get_if<NativeLine::Observed>(&line.body)) {
    findings.span.extend_to(observed->as_of.value_or(line.time));
    if (observed->job.from_kubernetes) {
      findings.pods = PodSource::watch;  // the log states its own gaps and samples
    }
    return std::move(observed->job);
  }
  if (auto* const gap = std::get_if<Gap>(&line.body)) {
    findings.gaps.push_back({line.time, std::move(*gap)});
    return std::nullopt;
  }
  const auto move_into = [&]<class Fact>(std::vector<Fact>& facts) {
    auto* const fact = std::get_if<Fact>(&line.body);
    if (fact != nullptr) {
      facts.push_back(std::move(*fact));
    }
    return fact != nullptr;
  };
  if (move_into(findings.outages) || move_into(findings.set_aside) || move_into(findings.lost) ||
      move_into(findings.unknown) || move_into(findings.workloads)) {
    return std::nullopt;
  }
  auto* const event = std::get_if<Event>(&line.body);
  if (event == nullptr || !is_config_change(*event)) {
    throw BadFile("this is an allocator's history, and not the log of an imported one; `run` reads it");
  }
  findings.config_changes.push_back({line.time, std::move(*event)});
  return std::nullopt;
}

void read_native_observed(Reading& reading) {
  NativeParser parser(reading.options.zone.value_or(Zone()));
  while (const std::optional<std::string_view> text = reading.input.next_line()) {
    reading.row([&] {
      std::optional<NativeLine> line = parser.parse(*text);
      return line ? take_observed(*std::move(line), reading.findings) : std::nullopt;
    });
  }
  reading.note_assumed_zone(parser.times());
}

}  // namespace fairledger
