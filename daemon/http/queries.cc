// Routes that are commands.
#include <fmt/format.h>

#include "allocator/text.h"
#include "daemon/http/call.h"
#include "daemon/http/error_pages.h"
#include "daemon/service/command.h"
#include "ledger/history/role_scope.h"
#include "ledger/text/time_text.h"

namespace fairledger::http {
namespace {

using service::CommandResult;

// The messages of one kind among "fairledger: KIND: message" lines.
std::string messages_of(std::string_view kind, std::string_view lines) {
  const std::string lead = fmt::format("fairledger: {}: ", kind);
  std::vector<std::string_view> messages;
  for (const std::string_view line : split(lines, "\n")) {
    if (line.starts_with(lead)) {
      messages.push_back(line.substr(lead.size()));
    }
  }
  return fmt::to_string(fmt::join(messages, " "));
}

Response response_of(CommandResult result, std::string_view command, std::string_view format) {
  constexpr int bad_usage = 2;
  constexpr std::size_t longest_notes = 2000;
  if (!result.status) {
    return Response::error(
        Status::unavailable,
        fmt::format("the query was stopped: it may take {} and write {} bytes; ask for a shorter period",
                    format_duration(CommandResult::longest_run), CommandResult::max_output_bytes));
  }
  if (*result.status != 0) {
    const std::string errors = messages_of("error", result.messages);
    if (errors.starts_with(outside_scope_message)) {
      return Response::error(Status::forbidden, errors);
    }
    return Response::error(*result.status == bad_usage ? Status::bad_request : Status::internal_error,
                           errors.empty() ? result.messages.substr(0, result.messages.find('\n')) : errors);
  }
  Response response{.content_type = format == "csv"                         ? "text/csv; charset=utf-8"
                                    : format == "table"                     ? "text/plain; charset=utf-8"
                                    : command == "log" || format == "jsonl" ? "application/x-ndjson"
                                                                            : "application/json",
                    .file = std::make_shared<const Descriptor>(std::move(result.output))};
  if (const std::string notes = messages_of("note", result.messages); !notes.empty()) {  // CSV has no place for them
    response.headers.emplace_back("Fairledger-Notes", percent_encoded(notes.substr(0, longest_notes)));
  }
  return format == "html" ? as_page(std::move(response)) : response;
}

std::vector<std::string> with_flags(const Call& call, std::vector<std::string> command, const std::string& format) {
  std::ranges::move(call.parameters.as_flags("series exact user-shortfall shadow split-gangs keep-unexplained "
                                             "skip-bad-rows amend jobs force correct dry-run again"),
                    std::back_inserter(command));
  for (const RoleId& role : call.caller->is_narrowed() ? call.caller->roles : std::set<RoleId>()) {
    command.push_back(fmt::format("--within={}", role.text()));
  }
  if (format == "html" && call.request.wants_page) {
    command.insert(command.end(), {"--console-choices", call.choices});
  }
  command.push_back("--ledger=" + call.services.ledger.native());
  if (call.parameters.get("format").empty()) {
    command.push_back("--format=" + format);
  }
  return command;
}

}  // namespace

Response response_to(const std::exception& error) {
  const auto* const ours = dynamic_cast<const Error*>(&error);
  const bool is_callers = ours != nullptr && ours->kind() == Error::Kind::bad_input;
  return Response::error(is_callers ? Status::bad_request : Status::internal_error, error.what());
}

Pending in_background(Call& call, std::function<Response(const std::function<bool()>&)> work) {
  const auto response = std::make_shared<Response>();
  const auto interest = std::make_shared<bool>();
  const auto job = [work = std::move(work), response, reader = std::weak_ptr(interest)](const std::stop_token& stop) {
    try {
      *response = work([&] { return !stop.stop_requested() && !reader.expired(); });
    } catch (const std::exception& error) {
      *response = response_to(error);
    }
  };
  if (!call.workers.try_start(job, [response, respond = call.respond] { respond(std::move(*response)); })) {
    call.respond(Response::error(Status::too_many, fmt::format("{} queries are running already", call.workers.most())));
  }
  return {interest};
}

Pending run_query(Call& call, std::vector<std::string> command, std::string_view usual_format) {
  const std::string format = lowercase(call.parameters.get("format", usual_format));
  return in_background(call, [command = with_flags(call, std::move(command), format), format,
                              input = std::move(call.request.body)](const auto& is_wanted) {
    return response_of(service::run_command(command, input, is_wanted), command.front(), format);
  });
}

Pending get_replay(Call& call) {
  const std::string format = lowercase(call.parameters.get("format", "json"));
  const KeptResults::Command command = with_flags(call, {"replay"}, format);
  if (std::optional<Response> kept = call.kept_replays.find(command)) {
    call.respond(*std::move(kept));
    return {};
  }
  return in_background(call, [command, format, &kept = call.kept_replays,
                              is_fixed = !call.parameters.get("as-of").empty()](const auto& is_wanted) {
    Response response = response_of(service::run_command(command, "", is_wanted), "replay", format);
    if (is_fixed && response.status == Status::ok) {
      kept.keep(command, response);
    }
    return response;
  });
}

}  // namespace fairledger::http
