#pragma once

#include <memory>

#include "ledger/import/kubernetes/objects/documents.h"
#include "ledger/import/kubernetes/payers.h"

namespace fairledger::kubernetes {

// Picks the fields of objects.h out of JSON. Its errors quote no text that could be a secret.
class ObjectReader {
 public:
  // With `is_for_queues` it passes over pods and Workloads, which may then be manifests.
  explicit ObjectReader(Payers payers, bool is_for_queues = false);
  ~ObjectReader();

  void use(Payers payers) { payers_ = std::move(payers); }
  Message read(Part part, std::string_view json);

 private:
  struct Parser;
  Payers payers_;
  bool is_for_queues_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace fairledger::kubernetes
