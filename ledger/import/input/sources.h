#pragma once

#include <span>

#include "ledger/import/input/reading.h"

namespace fairledger {

// One kind of history that can be imported.
struct Source {
  InputFormat format;
  std::string_view name;  // for --input-format, and in the ledger
  // From the first quarter megabyte of a file, trimmed.
  bool (*recognises)(std::string_view start, const ReadOptions& options);
  void (*read)(Reading& reading);
  // Those that not every source takes, with spaces between them.
  std::string_view flags;
  // A patch that the source's first import journals, and the reason that it gives.
  std::string_view default_policy = "{}";
  std::string_view default_policy_reason;
};

// In the order in which they are tried on a file.
std::span<const Source> sources();
const Source& source_of(InputFormat format);
// "native, swf, sacct, csv or mesos"
std::string source_names();

}  // namespace fairledger
