#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "allocator/policy.h"

// Values as a Mesos master writes them, in its /state and in its v1 API. A value of the wrong type throws.
namespace fairledger::mesos {

using Json = nlohmann::json;

// Null if `object` lacks it.
const Json& member(const Json& object, const char* key);
// A string, or the string in {"value": ...}. Empty for null.
std::string text(const Json& value);
// Seconds, or {"nanoseconds": ...}. Nothing for null or 0.
std::optional<Instant> time(const Json& value);

// An object of amounts, or a list of Resource messages. Only scalars count.
Resources resources(const Json& value);
// An agent's total, with its reservations.
Resources agent_total(const Json& agent);

// If the document holds weights or quota, that as a patch of the policy.
std::optional<PolicyDocument> policy_in(const Json& document);

}  // namespace fairledger::mesos
