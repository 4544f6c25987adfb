#pragma once

#include "daemon/render/formats/view.h"

namespace fairledger::render {

// One billing entry, as a sentence and as fields.
struct EntryFacts {
  struct Field {
    std::string key;
    std::string value;  // null if it is empty
    bool is_number = false;
  };

  // `worth` is as in EntryMade.
  static EntryFacts of(const View& view, const BillingEntry& entry, std::optional<Money> worth = std::nullopt);
  void write_fields(JsonWriter& json) const;

  std::string kind;
  std::string summary;
  std::vector<Field> fields;
};

// All of a ledger's entries, each with the one that voids it.
void write_entries(const View& view, const std::vector<BillingEntry>& entries);
void write_entries(JsonResult& result, const View& view, const std::vector<BillingEntry>& entries);

}  // namespace fairledger::render
