#include "ledger/import/input/payer_rule.h"

#include <nlohmann/json.hpp>

namespace fairledger::kubernetes {
namespace {

void follow_patch(const PolicyDocument& patch, PayerRule& rule) {
  if (patch.json().find("_from\":") == std::string::npos) {
    return;
  }
  const nlohmann::json keys = nlohmann::json::parse(patch.json()).value("kubernetes", nlohmann::json());
  for (const auto& [key, member] :
       {std::pair("role_from", &PayerRule::role_from), {"user_from", &PayerRule::user_from}}) {
    if (keys.contains(key)) {
      rule.*member = keys[key].is_string() ? keys[key].get<std::string>() : PayerRule().*member;
    }
  }
}

}  // namespace

PayerRule PayerRule::in(const PolicyDocument& policy) {
  PayerRule rule;
  follow_patch(policy, rule);
  return rule;
}

PayerRule PayerRule::in(const std::vector<TimedEvent>& config_changes) {
  PayerRule rule;
  for (const TimedEvent& change : config_changes) {
    if (const auto* const policy = std::get_if<PolicyChanged>(&change.event)) {
      follow_patch(policy->patch, rule);
    }
  }
  return rule;
}

PolicyChanged PayerRule::as_change() const {
  const nlohmann::json patch{{"kubernetes", {{"role_from", role_from}, {"user_from", user_from}}}};
  return {PolicyDocument::parse(patch.dump()), "", "the rule for payers"};
}

}  // namespace fairledger::kubernetes
