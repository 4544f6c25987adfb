#include "ledger/status.h"

#include <algorithm>
#include <array>
#include <system_error>

#include "allocator/error.h"

namespace fairledger {
namespace {

using Meaning = std::pair<Error::Kind, absl::StatusCode>;
constexpr std::array<Meaning, 4> meanings{{{Error::Kind::bad_input, absl::StatusCode::kInvalidArgument},
                                           {Error::Kind::damaged, absl::StatusCode::kDataLoss},
                                           {Error::Kind::environment, absl::StatusCode::kUnavailable},
                                           {Error::Kind::bug, absl::StatusCode::kInternal}}};

Error::Kind kind_of(const std::exception& error) {
  if (const auto* const ours = dynamic_cast<const Error*>(&error)) {
    return ours->kind();
  }
  const bool machine_refused = dynamic_cast<const std::system_error*>(&error) != nullptr ||
                               dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  return machine_refused ? Error::Kind::environment : Error::Kind::bug;
}

}  // namespace

absl::Status to_status(const std::exception& error) {
  return {std::ranges::find(meanings, kind_of(error), &Meaning::first)->second, error.what()};
}

void throw_unless_ok(const absl::Status& status) {
  if (!status.ok()) {
    const auto* const meaning = std::ranges::find(meanings, status.code(), &Meaning::second);
    throw Error(meaning == meanings.end() ? Error::Kind::bug : meaning->first, std::string(status.message()));
  }
}

}  // namespace fairledger
