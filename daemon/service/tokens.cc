#include "daemon/service/tokens.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/crypto.h>
#include <pwd.h>
#include <spdlog/spdlog.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <array>

#include "allocator/role_path.h"
#include "allocator/text.h"
#include "daemon/service/secrets.h"
#include "ledger/import/input/nesting.h"
#include "ledger/os/descriptor.h"

namespace fairledger::service {
namespace {

std::string text_in(const toml::table& token, std::string_view key) {
  if (token.contains(key) && token[key].value_or(std::string()).empty()) {
    refuse("{} must be text in quotes, and not empty", key);
  }
  return token[key].value_or(std::string());
}

template <class Name>
std::set<Name> names_in(const toml::table& token, std::string_view key) {
  const toml::array* const list = token[key].as_array();
  if (token.contains(key) && (list == nullptr || (!list->empty() && !list->is_homogeneous<std::string>()))) {
    refuse(R"({} must be a list of names, as in ["a", "b"])", key);
  }
  std::set<Name> names;
  for (std::size_t index = 0; list != nullptr && index < list->size(); ++index) {
    check_name(key, names.emplace((*list)[index].value_or(std::string())).first->text());
  }
  return names;
}

Access access_in(const toml::table& token) {
  const std::string word = lowercase(text_in(token, "access"));
  if (word != "reader" && word != "framework" && word != "operator") {
    refuse("access must be operator, framework or reader");
  }
  return word == "reader" ? Access::reader : word == "framework" ? Access::framework : Access::operate;
}

std::optional<uid_t> unix_user_in(const toml::table& token) {
  if (!token.contains("unix_user")) {
    return std::nullopt;
  }
  if (const std::optional<uid_t> number =
          token["unix_user"].is_integer() ? token["unix_user"].value<uid_t>() : std::nullopt) {
    return number;
  }
  const std::string name = text_in(token, "unix_user");
  std::vector<char> scratch(std::size_t{1} << 16U);
  passwd entry{};
  passwd* found = nullptr;
  if (::getpwnam_r(name.c_str(), &entry, scratch.data(), scratch.size(), &found) != 0 || found == nullptr) {
    refuse("this machine has no Unix user {}", quote(name));
  }
  return entry.pw_uid;
}

Caller caller_in(const toml::table& token) {
  Caller caller{text_in(token, "name"), access_in(token), FrameworkId(text_in(token, "framework")),
                names_in<RoleId>(token, "roles"), names_in<UserId>(token, "users")};
  check_name("name", caller.name);
  std::ranges::for_each(caller.roles, [](const RoleId& role) { check_role(role.text()); });
  if (caller.access == Access::framework) {
    caller.framework = caller.framework.empty() ? FrameworkId(caller.name) : caller.framework;
  } else if (token.contains("framework") || token.contains("users")) {
    refuse(R"(framework and users bind only a token with access = "framework")");
  } else if (token.contains("roles") && (caller.access == Access::operate || caller.roles.empty())) {
    refuse("an operator has all roles, and a reader has those that it lists; for all, leave roles out");
  }
  return caller;
}

Tokens::Entry entry_in(const toml::table& token) {
  constexpr std::array<std::string_view, 7> keys{"name",  "secret", "access",   "framework",
                                                 "roles", "users",  "unix_user"};
  constexpr std::size_t shortest_good_secret = 16;
  for (const auto& [key, value] : token) {
    if (std::ranges::count(keys, key.str()) == 0) {
      refuse("line {} has a key that is not one of {}", key.source().begin.line, fmt::join(keys, ", "));
    }
  }
  const std::string secret = text_in(token, "secret");
  Tokens::Entry entry{std::make_shared<const Caller>(caller_in(token)),
                      secret.empty() ? std::nullopt : std::optional(Tokens::digest_of(secret)), unix_user_in(token)};
  if (!entry.secret && !entry.unix_user) {
    refuse("a token needs a secret or a unix_user");
  }
  if (std::ranges::any_of(secret, [](char c) { return c <= ' ' || c > '~'; })) {
    refuse("a secret must be printable ASCII without spaces, to fit in an HTTP header");
  }
  if (entry.secret && secret.size() < shortest_good_secret) {
    spdlog::warn("the secret of token {} is short enough to be guessed; make one with: openssl rand -hex 32",
                 quote(entry.caller->name));
  }
  return entry;
}

// A token's name is what the journal and idempotency keys know it by, so two secrets of one name are one caller.
void check_distinct(const Tokens::Entry& entry, const std::vector<Tokens::Entry>& earlier) {
  for (const Tokens::Entry& other : earlier) {
    if ((entry.secret && entry.secret == other.secret) || (entry.unix_user && entry.unix_user == other.unix_user)) {
      refuse("it has the same secret or unix_user as token {}", quote(other.caller->name));
    }
  }
}

}  // namespace

void Tokens::read(const std::filesystem::path& toml) {
  const std::string text = read_private_file(toml);
  within(toml.native(), [&] { check_toml_nesting(text); });
  toml::table file;
  try {
    file = toml::parse(text);
  } catch (const toml::parse_error& error) {  // its description may quote a secret
    refuse("{}:{}: this is not valid TOML", toml.native(), error.source().begin.line);
  }
  const toml::array* const tokens = file["tokens"].as_array();
  if (tokens == nullptr || !tokens->is_array_of_tables() || file.size() != 1) {
    refuse("{}: expected [[tokens]] tables, and nothing else", toml.native());
  }
  std::vector<Entry> entries;
  for (const toml::node& token : *tokens) {
    within(fmt::format("{}:{}", toml.native(), token.source().begin.line), [&] {
      Entry entry = entry_in(*token.as_table());
      check_distinct(entry, entries);
      entries.push_back(std::move(entry));
    });
  }
  const std::lock_guard lock(mutex_);
  entries_ = std::move(entries);
}

void Tokens::read_operator(const std::filesystem::path& file) {
  if (!std::filesystem::exists(file) || std::filesystem::is_empty(file)) {
    Descriptor(file, O_WRONLY | O_CREAT, 0600).write(new_secret() + "\n");
  }
  const std::string text = read_private_file(file);
  if (trim(text).empty()) {
    refuse("{}: it holds no secret; delete it to get a new one", file.native());
  }
  const std::lock_guard lock(mutex_);
  entries_ = {{std::make_shared<const Caller>(Caller{"operator", Access::operate}), digest_of(trim(text))}};
}

Digest Tokens::digest_of(std::string_view secret) {
  thread_local Sha256 sha;
  return sha.of({secret});
}

CallerPointer Tokens::find(const Digest& secret) const {
  const std::lock_guard lock(mutex_);
  const Entry* found = nullptr;
  for (const Entry& entry : entries_) {
    found = entry.secret && CRYPTO_memcmp(entry.secret->data(), secret.data(), secret.size()) == 0 ? &entry : found;
  }
  return found == nullptr ? nullptr : found->caller;
}

std::vector<CallerPointer> Tokens::callers() const {
  const std::scoped_lock lock(mutex_);
  std::vector<CallerPointer> all;
  std::ranges::transform(entries_, std::back_inserter(all), &Entry::caller);
  return all;
}

CallerPointer Tokens::find(uid_t user) const {
  if (user == ::geteuid()) {
    return std::make_shared<const Caller>(
        Caller{.name = fmt::format("unix user {}", user), .access = Access::operate, .is_daemons_user = true});
  }
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, std::optional(user), &Entry::unix_user);
  return found == entries_.end() ? nullptr : found->caller;
}

}  // namespace fairledger::service
