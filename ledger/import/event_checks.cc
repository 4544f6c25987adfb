#include "ledger/import/event_checks.h"

#include <simdjson.h>

#include "allocator/resource_text.h"
#include "ledger/import/input/input.h"

namespace fairledger {
namespace {

void check_required(std::string_view field, const auto& id) { check_imported_name(field, id.text()); }

void check_optional(std::string_view field, const auto& id) {
  if (!id.empty()) {
    check_required(field, id);
  }
}

void check_text(std::string_view field, std::string_view text) {
  if (!simdjson::validate_utf8(text)) {
    refuse("{} {} is not UTF-8", field, quote(text));
  }
}

void check_count(std::string_view field, TaskCount count) {
  if (count < 0) {
    refuse("{}: expected a whole number of at least 0, not {}", field, count);
  }
}

void respell(Resources& resources) {
  Resources respelt;
  for (const auto& [given, amount] : resources) {
    check_imported_name("a resource's name", given.text());
    const Kind kind = parse_kind(given.text());
    if (!respelt[kind].is_zero()) {
      refuse("resource {} is given twice", quote(kind.text()));
    }
    respelt.add(kind, amount);
  }
  resources = std::move(respelt);
}

void check_answer(Answer& answer) {
  check_required("framework", answer.framework);
  check_required("role", answer.role);
  check_required("agent", answer.agent);
  check_optional("user", answer.user);
  respell(answer.keep);
  // The allocator cuts a long refusal to a year, and takes any negative one for the default.
  answer.refuse_for = std::clamp(answer.refuse_for, -longest_duration, longest_duration);
  for (const OfferId id : answer.offers) {
    check_count("offers", static_cast<TaskCount>(number(id)));
  }
}

void check_task_group(TaskGroup& group) {
  check_required("task", group.task);
  check_optional("job", group.job);
  check_optional("user", group.user);
  check_count("count", group.count);
  respell(group.resources);
}

const auto check_job = [](JobSubmitted& job) {
  respell(job.resources);
  check_optional("partition", job.partition);
  check_optional("qos", job.qos);
  check_optional("reservation", job.reservation);
  check_optional("array", job.options.array);
  respell(job.options.licences);
  check_optional("name", job.pod_terms().name);
  check_optional("group", job.pod_terms().group);
  check_text("wishes", job.pod_terms().constraints.text());
};

// The fields that several events have. The allocator refuses an id that is missing.
void check_common_fields(auto& event) {
  if constexpr (requires { event.agent; }) {
    check_optional("agent", event.agent);
  }
  if constexpr (requires { event.framework; }) {
    check_optional("framework", event.framework);
  }
  if constexpr (requires { event.job; }) {
    check_optional("job", event.job);
  }
  if constexpr (requires { event.role; }) {
    check_optional("role", event.role);
  }
  if constexpr (requires { event.user; }) {
    check_optional("user", event.user);
  }
  if constexpr (requires { event.roles; }) {
    std::ranges::for_each(event.roles, [](const RoleId& role) { check_required("role", role); });
  }
  if constexpr (requires { event.answer; }) {
    check_answer(event.answer);
  }
}

}  // namespace

Event checked_event(Event event) {
  std::visit([](auto& each) { check_common_fields(each); }, event);
  const Overloaded check_own_fields{[](AgentAdded& added) { respell(added.resources); },
                                    [](AgentUpdated& updated) {
                                      check_text("traits", updated.labels.value_or(NodeLabels()).text());
                                      if (updated.resources) {
                                        respell(*updated.resources);
                                      }
                                    },
                                    check_job,
                                    [](Accept& accept) { std::ranges::for_each(accept.tasks, check_task_group); },
                                    [](TaskEnded& ended) { check_optional("state", ended.state); },
                                    [](PolicyChanged& changed) { check_text("reason", changed.reason); },
                                    [](auto& /*other*/) {}};
  std::visit(check_own_fields, event);
  return event;
}

}  // namespace fairledger
