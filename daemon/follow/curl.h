#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>

namespace fairledger::follow {

template <class Type, auto release>
using Owned = std::unique_ptr<Type, std::integral_constant<decltype(release), release>>;

inline std::string part_of(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const Owned<char, curl_free> owned(text);
  return text == nullptr ? "" : text;
}

}  // namespace fairledger::follow
