#pragma once

#include <string>
#include <string_view>

#include "ledger/journal.h"

// A ledger's size and root as a C2SP signed note (c2sp.org/tlog-checkpoint, c2sp.org/signed-note), under Ed25519.
// Keys are PEM text.
namespace fairledger {

struct Checkpoint {
  std::string origin;  // names the ledger, and the key
  LedgerHead head;
};

std::string sign_checkpoint(const Checkpoint& checkpoint, std::string_view private_key);

// Refuses what is no checkpoint. Nothing if it has no valid signature by this key.
std::optional<Checkpoint> open_checkpoint(std::string_view note, std::string_view public_key);

}  // namespace fairledger
