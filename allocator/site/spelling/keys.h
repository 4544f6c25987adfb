#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace fairledger::slurm {

// The settings of Slurm that bear on scheduling. A policy holds them under `slurm`, as text in one spelling.

enum class Scope : std::uint8_t { cluster, node, partition, qos, association, reservation };

// The scope of the entries of a table within this one, such as `qos` or an account's `user`. Nothing if there is none.
std::optional<Scope> scope_below(Scope scope, std::string_view table);

struct Key {
  enum class Type : std::uint8_t { count, real, time, flag, words, tres, hosts, share, name };

  std::string_view name;
  Type type;
  std::string_view usual;    // Slurm's default, in our spelling; empty is none
  std::string_view aliases;  // with spaces between them
};

std::span<const Key> keys_of(Scope scope);
// In any letter case, and by any of its names. Null if there is none.
const Key* find_key(Scope scope, std::string_view name);
// Refuses one that there is not. `path` is its table's place in the policy.
const Key& known_key(Scope scope, std::string_view name, std::string_view path);
// By the key's own name.
std::string_view usual_value(Scope scope, std::string_view name);
// Refuses a value of another type. "No value" is empty.
std::string canonical_value(const Key& key, std::string_view text);

}  // namespace fairledger::slurm
