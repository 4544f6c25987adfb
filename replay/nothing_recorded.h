#pragma once

#include "allocator/error.h"

namespace fairledger {

// The refusal of a question about a ledger, or a period, that has nothing to answer it from.
class NothingRecorded : public Error {
 public:
  explicit NothingRecorded(const std::string& message) : Error(Kind::bad_input, message) {}
};

}  // namespace fairledger
