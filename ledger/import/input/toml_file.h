#pragma once

#include <toml++/toml.h>

#include "ledger/import/input/input.h"
#include "ledger/import/input/nesting.h"

namespace fairledger {

inline toml::table read_toml_file(const std::string& path) {
  Input input(path);
  const std::string_view text = input.rest();
  within(input.path(), [&] { check_toml_nesting(text); });
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    refuse("{}:{}: {}", input.path(), error.source().begin.line, error.description());
  }
}

}  // namespace fairledger
