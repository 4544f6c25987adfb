// Files of a Mesos master's messages, with or without RecordIO framing.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <sstream>

#include "ledger/import/input/nesting.h"
#include "ledger/import/input/readers.h"
#include "ledger/import/mesos/reader.h"

namespace fairledger {
namespace {

constexpr std::string_view between_documents = " \t\r\n0123456789";  // RecordIO puts a length before each

}  // namespace

bool looks_like_mesos(std::string_view start) {
  start.remove_prefix(std::min(start.find_first_not_of(between_documents), start.size()));
  const std::string_view first_line = start.substr(0, start.find('\n'));
  const auto mentions = [&](std::string_view word) { return start.find(word) != std::string_view::npos; };
  constexpr std::array marks{
      "\"SUBSCRIBED\"",           "\"GET_",     "\"TASK_ADDED\"", "\"TASK_UPDATED\"", "\"HEARTBEAT\"", "\"frameworks\"",
      "\"completed_frameworks\"", "\"slaves\"", "\"build_user\"", "\"infos\"",        "\"configs\""};
  if (start.starts_with('[')) {
    return mentions("\"weight\"") || start == "[]";
  }
  return start == "{}" || (start.starts_with('{') && first_line.find(R"("t":)") == std::string_view::npos &&
                           std::ranges::any_of(marks, mentions));
}

void read_mesos(Reading& reading) {
  mesos::Reader reader(reading.options.user_from, reading.findings,
                       [&](const ObservedJob& job) { reading.row([&] { return std::optional(job); }); });
  const std::string_view all = reading.input.rest();
  within(reading.input.path(), [&] { check_json_nesting(all); });
  std::istringstream stream{std::string(all)};
  const auto place_of = [&](std::size_t start) {
    return fmt::format("{}:{}: in the Mesos message that starts here", reading.input.path(),
                       std::ranges::count(all.substr(0, start), '\n') + 1);
  };
  for (std::size_t start = 0; (start = all.find_first_not_of(between_documents, start)) != std::string_view::npos;) {
    try {
      mesos::Json document;
      stream.seekg(static_cast<std::streamoff>(start)) >> document;
      reader.read(document);
    } catch (const mesos::Json::exception& error) {
      refuse("{}: {}", place_of(start), error.what());
    } catch (const Error& error) {
      throw error.kind() == Error::Kind::bad_input ? error.at(place_of(start)) : error;
    }
    start = static_cast<std::size_t>(stream.tellg());
  }
  reader.deliver_running();
  reader.add_notes(/*with_counts=*/true);
}

}  // namespace fairledger
