#include "ledger/import/kubernetes/payers.h"

#include <fmt/format.h>

#include "allocator/text.h"
#include "ledger/import/kubernetes/objects/field.h"

namespace fairledger::kubernetes {
namespace {

constexpr std::size_t most_clauses = 4;

// A tenant can put any text into an annotation, and it must still be one short part of a path.
Name path_part(std::string_view text) {
  constexpr std::size_t longest = 253;
  const bool is_dots = text == "." || text == "..";
  const bool is_cut = text.size() > longest;
  std::string part;
  for (const char byte : text.substr(0, longest)) {
    const auto code = static_cast<unsigned char>(byte);
    const bool is_odd = is_dots || code < ' ' || code == 0x7f || byte == '/' || byte == '%' || (is_cut && code > 0x7f);
    part += is_odd ? fmt::format("%{:02X}", code) : std::string(1, byte);
  }
  return Name(part);
}

// Kueue's LocalQueues lie in a namespace, so two of one name are two queues. The others are the cluster's.
Name local_queue_word(std::string_view space, const Name& queue, bool is_beside_namespace) {
  return is_beside_namespace || queue.empty() ? queue
                                              : Name(fmt::format("{}/{}", path_part(space).text(), queue.text()));
}

Name queue_in(const Field& metadata, bool is_beside_namespace) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> places{{
      {"labels", "kueue.x-k8s.io/queue-name"},
      {"labels", "kueue.x-k8s.io/local-queue-name"},
      {"labels", "kai.scheduler/queue"},
      {"labels", "volcano.sh/queue-name"},
      {"annotations", "volcano.sh/queue-name"},
      {"annotations", "scheduling.volcano.sh/queue-name"},
      {"labels", "yunikorn.apache.org/queue"},
      {"annotations", "yunikorn.apache.org/queue"},
      {"labels", "queue"},
  }};
  for (const auto& [table, key] : places) {
    if (const Name queue = path_part(trim(metadata[table][key].text())); !queue.empty()) {
      return key.starts_with("kueue") ? local_queue_word(metadata["namespace"].text(), queue, is_beside_namespace)
                                      : queue;
    }
  }
  return {};
}

}  // namespace

Payers::Payers(const PayerRule& rule) {
  add_clauses("--role-from", rule.role_from);
  role_clauses_ = clauses_.size();
  add_clauses("--user-from", rule.user_from);
}

void Payers::add_clauses(std::string_view flag, std::string_view text) {
  constexpr std::array<std::string_view, 6> names{"namespace", "service-account", "queue",
                                                  "label:",    "annotation:",     "namespace-label:"};
  const std::vector<std::string_view> parts = split(text, ",");
  if (parts.empty() || parts.size() > most_clauses) {
    refuse("{} takes 1 to {} sources, with commas between them", flag, most_clauses);
  }
  const bool has_namespace = std::ranges::count(parts, "namespace", lowercase) != 0;
  for (const std::string_view part : parts) {
    const std::size_t key_start = std::min(part.find(':'), part.size() - 1) + 1;
    const auto* const name = std::ranges::find(names, lowercase(part.substr(0, key_start)));
    const std::string_view key = trim(part.substr(key_start));
    if (name == names.end() || name->ends_with(':') == key.empty()) {
      refuse("{}: {} is not namespace, service-account, queue, label:KEY, annotation:KEY or namespace-label:KEY", flag,
             quote(part));
    }
    clauses_.push_back({static_cast<Clause::Source>(name - names.begin()), std::string(key), has_namespace});
  }
}

PayerWords Payers::words_in(const Field& pod) const {
  const Field metadata = pod["metadata"];
  const auto text_for = [&](const Clause& clause) -> std::string_view {
    switch (clause.source) {
      case Clause::Source::service_account: {
        const std::string_view account = pod["spec"]["serviceAccountName"].text();
        return account.empty() ? "default" : account;
      }
      case Clause::Source::label:
        return metadata["labels"][clause.key].text();
      case Clause::Source::annotation:
        return metadata["annotations"][clause.key].text();
      default:
        return "";
    }
  };
  PayerWords words;
  words.reserve(clauses_.size());
  for (const Clause& clause : clauses_) {
    words.push_back(clause.source == Clause::Source::queue ? queue_in(metadata, clause.is_beside_namespace)
                                                           : path_part(trim(text_for(clause))));
  }
  return words;
}

PayerWords Payers::words_in(const Field& pod_template, std::string_view space, std::string_view queue) const {
  PayerWords words = words_in(pod_template);
  for (std::size_t index = 0; index < clauses_.size(); ++index) {
    if (clauses_[index].source == Clause::Source::queue) {
      words[index] = local_queue_word(space, path_part(queue), clauses_[index].is_beside_namespace);
    }
  }
  return words;
}

std::optional<Name> Payers::namespace_word(std::string_view key, std::string_view value) const {
  const auto asks = [&](const Clause& clause) {
    return clause.source == Clause::Source::namespace_label && clause.key == key;
  };
  return std::ranges::any_of(clauses_, asks) ? std::optional(path_part(value)) : std::nullopt;
}

bool Payers::needs_namespaces() const {
  return std::ranges::count(clauses_, Clause::Source::namespace_label, &Clause::source) != 0;
}

std::string Payers::path_of(std::size_t first, std::size_t end, const PayerWords& words, const NamespaceId& space,
                            const Namespaces& namespaces) const {
  std::string path;
  for (std::size_t index = first; index < end; ++index) {
    const Clause& clause = clauses_[index];
    Name word = index < words.size() ? words[index] : Name();
    if (clause.source == Clause::Source::space) {
      word = path_part(space.text());
    } else if (const auto known = namespaces.find(space);
               clause.source == Clause::Source::namespace_label && known != namespaces.end()) {
      const auto label = known->second.labels.find(clause.key);
      word = label == known->second.labels.end() ? Name() : label->second;
    }
    path.append(index == first ? "" : "/").append(word.empty() ? "unknown" : word.text());
  }
  return path;
}

RoleId Payers::role_of(const PayerWords& words, const NamespaceId& space, const Namespaces& namespaces) const {
  return RoleId(path_of(0, role_clauses_, words, space, namespaces));
}

UserId Payers::user_of(const PayerWords& words, const NamespaceId& space, const Namespaces& namespaces) const {
  return UserId(path_of(role_clauses_, clauses_.size(), words, space, namespaces));
}

RoleId Payers::role_of_namespace(const NamespaceId& space, const Namespaces& namespaces) const {
  std::size_t index = 0;
  while (index < role_clauses_ && clauses_[index].source == Clause::Source::namespace_label) {
    ++index;
  }
  const bool has_own_role = index < role_clauses_ && clauses_[index].source == Clause::Source::space;
  return has_own_role ? RoleId(path_of(0, index + 1, {}, space, namespaces)) : RoleId();
}

}  // namespace fairledger::kubernetes
