#pragma once

#include <capnp/any.h>
#include <capnp/message.h>

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "ledger/record.h"
#include "schemas/journal.capnp.h"

// Whole messages, to and from their canonical bytes.
namespace fairledger::storage {

template <class Root, class Fill>
std::string canonical_bytes(Fill fill) {
  std::array<capnp::word, 128> scratch{};
  capnp::MallocMessageBuilder message(kj::arrayPtr(scratch.data(), scratch.size()));
  const auto root = message.initRoot<Root>();
  fill(root);
  const kj::Array<capnp::word> words = capnp::canonicalize(root.asReader());
  return {words.asChars().begin(), words.asChars().size()};
}

template <class Root, class Read>
auto read_message(std::string_view bytes, Read read) {
  std::vector<capnp::word> aligned;
  const std::size_t size = bytes.size() / sizeof(capnp::word);
  const auto* words = reinterpret_cast<const capnp::word*>(bytes.data());
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(capnp::word) != 0) {
    aligned = std::vector<capnp::word>(size);
    std::memcpy(static_cast<void*>(aligned.data()), bytes.data(), size * sizeof(capnp::word));
    words = aligned.data();
  }
  const kj::ArrayPtr<const capnp::word> segment(words, size);
  try {
    // Fields are read a few times at most, so a message that takes much more is not one of ours.
    capnp::SegmentArrayMessageReader message(kj::arrayPtr(&segment, 1), {.traversalLimitInWords = 16 * size + 1024});
    return read(message.getRoot<Root>());
  } catch (const kj::Exception& error) {
    report_damage("it cannot be decoded: {}", error.getDescription().cStr());
  }
}

void write_job_block(schema::JobBlock::Builder out, const JobBlock& block);
JobBlock read_job_block(schema::JobBlock::Reader in);

}  // namespace fairledger::storage
