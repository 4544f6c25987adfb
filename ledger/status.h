#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <exception>

namespace fairledger {

// Errors as statuses and back, with their kinds: `bad_input` is InvalidArgument, `damaged` is DataLoss, `environment`
// is Unavailable, and `bug` is Internal.

// Of exceptions that are not ours, a system error or a lack of memory is the environment's, and any other a bug.
absl::Status to_status(const std::exception& error);

void throw_unless_ok(const absl::Status& status);

template <class Value>
Value value_or_throw(absl::StatusOr<Value> result) {
  throw_unless_ok(result.status());
  return *std::move(result);
}

}  // namespace fairledger
