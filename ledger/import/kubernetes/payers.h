#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ledger/import/input/payer_rule.h"
#include "ledger/import/kubernetes/objects/objects.h"

namespace fairledger::kubernetes {

class Field;

using Namespaces = std::map<NamespaceId, Namespace>;

// Who pays for a pod, by --role-from and --user-from.
class Payers {
 public:
  explicit Payers(const PayerRule& rule = {});

  PayerWords words_in(const Field& pod) const;
  // Of the pods that a Workload in this LocalQueue would have.
  PayerWords words_in(const Field& pod_template, std::string_view space, std::string_view queue) const;
  // The label of a namespace as a word of a role or user, if a clause asks for it.
  std::optional<Name> namespace_word(std::string_view key, std::string_view value) const;
  bool needs_namespaces() const;

  RoleId role_of(const PayerWords& words, const NamespaceId& space, const Namespaces& namespaces) const;
  UserId user_of(const PayerWords& words, const NamespaceId& space, const Namespaces& namespaces) const;
  // The role that has all pods of the namespace and no others. Empty if there is none.
  RoleId role_of_namespace(const NamespaceId& space, const Namespaces& namespaces) const;

 private:
  struct Clause {
    enum class Source : std::uint8_t { space, service_account, queue, label, annotation, namespace_label };
    Source source;
    std::string key;
    bool is_beside_namespace = false;  // in the same flag
  };

  void add_clauses(std::string_view flag, std::string_view text);
  std::string path_of(std::size_t first, std::size_t end, const PayerWords& words, const NamespaceId& space,
                      const Namespaces& namespaces) const;

  std::vector<Clause> clauses_;
  std::size_t role_clauses_ = 0;
};

}  // namespace fairledger::kubernetes
