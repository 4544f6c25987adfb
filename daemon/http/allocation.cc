// Events, offers, the policy and the metrics.
#include "daemon/http/call.h"
#include "daemon/render/reports/offer.h"
#include "ledger/import/importer.h"
#include "ledger/import/native.h"
#include "ledger/import/settings/settings.h"
#include "replay/status.h"

namespace fairledger::http {
namespace {

using service::LiveAllocator;
using Batch = JournalingAllocator::Batch;

constexpr Duration longest_wait = std::chrono::minutes(5);
constexpr const char* metrics_type = "text/plain; version=0.0.4; charset=utf-8";

LiveAllocator& allocator_of(const Call& call) {
  if (call.services.allocator == nullptr) {
    refuse("{}", service::no_allocator_message);
  }
  return *call.services.allocator;
}

Response refusal(const absl::Status& status) {
  return Response::error(absl::IsInvalidArgument(status)     ? Status::bad_request
                         : absl::IsPermissionDenied(status)  ? Status::forbidden
                         : absl::IsResourceExhausted(status) ? Status::too_many
                                                             : Status::unavailable,
                         std::string(status.message()));
}

Batch batch_in(std::string_view lines) {
  thread_local NativeParser parser{Zone()};
  constexpr std::size_t shortest_line = 32;
  Batch batch;
  batch.events.reserve(
      std::min(static_cast<std::size_t>(std::ranges::count(lines, '\n')), lines.size() / shortest_line) + 1);
  for (std::uint32_t line = 1; !lines.empty(); ++line) {
    const std::size_t end = std::min(lines.find('\n'), lines.size() - 1) + 1;
    try {
      if (std::optional<Event> event = parser.parse_event(lines.substr(0, end))) {
        batch.events.push_back(*std::move(event));
        batch.lines.push_back(line);
      }
    } catch (const Error& error) {
      throw error.at(fmt::format("line {}", line));
    }
    lines.remove_prefix(end);
  }
  return batch;
}

Response response_of(const Receipt& receipt) {
  Response response;
  JsonWriter json(response.body);
  json.begin_object().key("events").number(receipt.events).key("size").number(receipt.size);
  json.key("time").text(to_rfc3339(receipt.time)).key("lost").begin_array();
  std::ranges::for_each(receipt.lost, [&](std::uint32_t line) { json.number(line); });
  json.end_array().end_object();
  response.body += '\n';
  return response;
}

Pending submit(Call& call, Batch batch, std::string_view request) {
  batch.retry = service::retry_key(*call.caller, call.request.idempotency_key, request);
  allocator_of(call).submit(call.caller, std::move(batch),
                            [respond = call.respond](const absl::StatusOr<Receipt>& receipt) {
                              respond(receipt.ok() ? response_of(*receipt) : refusal(receipt.status()));
                            });
  return {};
}

}  // namespace

Pending post_events(Call& call) {
  allocator_of(call);
  return submit(call, batch_in(call.request.body), call.request.body);
}

Pending get_offers(Call& call) {
  const FrameworkId framework(call.parameters.get("framework", call.caller->framework.text()));
  within("framework", [&] { check_name("it", framework.text()); });
  if (!call.caller->may_act_for(framework)) {
    call.respond(Response::error(Status::forbidden, fmt::format("{} may not read the offers of framework {}",
                                                                quote(call.caller->name), quote(framework))));
    return {};
  }
  const Duration wait = within("wait_s", [&] { return parse_seconds(call.parameters.get("wait-s", "0")); });
  if (wait < Duration::zero() || wait > longest_wait) {
    refuse("wait_s must be from 0 to {}", format_seconds(longest_wait));
  }
  LiveAllocator& live = allocator_of(call);
  const auto is_answered = std::make_shared<bool>();  // only for the allocator's thread
  const auto show = [&live, framework, is_answered, respond = call.respond](const LedgerHead& ledger,
                                                                            const auto& offers) {
    if (std::exchange(*is_answered, true)) {
      return;
    }
    Response response;
    const render::View view{.format = render::Format::json, .history = "decided", .write = [&](std::string_view text) {
                              response.body += text;
                            }};
    render::show_open_offers(view, ledger, offers, live.preemptions_of(framework), framework);
    respond(std::move(response));
  };
  const auto show_now = [&live, framework, show] {
    live.inspect(
        [=](const Allocator& allocator, const LedgerHead& head) { show(head, allocator.offers_to(framework)); });
  };
  const auto show_any = [show, wait, respond = call.respond](const absl::StatusOr<service::Subscribers::News>& news) {
    if (!news.ok()) {
      respond(refusal(news.status()));
    } else if (wait == Duration::zero() || !news->offers.empty() || !news->preempted.empty()) {
      show(news->ledger, news->offers);
    }
  };
  return {live.subscribe(*call.caller, framework, show_any),
          wait == Duration::zero() ? std::nullopt : std::optional(wait), show_now};
}

Pending get_policy(Call& call) {
  if (call.services.allocator == nullptr) {
    return in_background(call, [ledger = call.services.ledger](const auto& /*is_wanted*/) {
      return Response{.body = last_observed_policy(Journal::read(ledger)).json() + '\n'};
    });
  }
  call.services.allocator->inspect([respond = call.respond](const Allocator& allocator, const LedgerHead& /*head*/) {
    respond({.body = allocator.policy().document.json() + '\n'});
  });
  return {};
}

Pending patch_policy(Call& call) {
  const PolicyChanged change{PolicyDocument::parse(call.request.body), call.caller->name,
                             call.parameters.get("reason")};
  if (!change.reason.empty()) {
    check_imported_name("the reason", change.reason);
  }
  if (call.services.allocator != nullptr) {
    return submit(call, {{change}}, fmt::format("PATCH {}\n{}", change.reason, call.request.body));
  }
  return in_background(call, [ledger = call.services.ledger, change](const auto& /*is_wanted*/) {
    const Instant now = service::Clock(Instant()).now();
    Importer importer(ledger, {});
    const Journal journal = Journal::read(ledger);
    const PolicyDocument patch = modelled_patch(
        last_observed_policy(journal), with_resolved_resources(change.patch, {journal, NameResolver::Unknown::taken}));
    importer.findings().config_changes.push_back({now, PolicyChanged{patch, change.actor, change.reason}});
    return response_of({importer.commit().ledger.size, now, 1});
  });
}

Pending get_metrics(Call& call) {
  const service::Services& services = call.services;
  if (services.allocator == nullptr) {
    return in_background(call, [&services](const auto& /*is_wanted*/) {
      return Response{Status::ok, services.metrics.text_of_imports(services.rates, services.recorder), metrics_type};
    });
  }
  services.allocator->inspect([&services, respond = call.respond](const Allocator& allocator, const LedgerHead& head) {
    respond({Status::ok, services.metrics.text(head, allocator), metrics_type});
  });
  return {};
}

}  // namespace fairledger::http
