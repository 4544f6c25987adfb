#pragma once

#include <memory>

#include "ledger/import/kubernetes/objects/documents.h"
#include "ledger/import/kubernetes/payers.h"

namespace fairledger::kubernetes {

// Picks the fields of objects.h out of JSON. Its errors quote no text that could be a secret.
class ObjectReader {
 public:
  explicit ObjectReader(Payers payers);
  ~ObjectReader();

  void use(Payers payers) { payers_ = std::move(payers); }
  Message read(Part part, std::string_view json);

 private:
  struct Parser;
  Payers payers_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace fairledger::kubernetes
