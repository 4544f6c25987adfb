#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "allocator/time.h"

namespace fairledger::follow {

template <class Type, auto release>
using Owned = std::unique_ptr<Type, std::integral_constant<decltype(release), release>>;

inline std::string part_of(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url, part, &text, flags);
  const Owned<char, curl_free> owned(text);
  return text == nullptr ? "" : text;
}

// One request, from start() until this goes. It fails once more than `most_unread` bytes of its body are left unread.
class Transfer {
 public:
  explicit Transfer(std::size_t most_unread) : most_unread_(most_unread) {
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 10L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_PRIVATE, this);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_WRITEFUNCTION, &take);
    add_header("Accept: application/json");
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, easy_.get()); }

  void set(CURLoption option, auto value) { curl_easy_setopt(easy_.get(), option, value); }
  void add_header(const std::string& line) { headers_.reset(curl_slist_append(headers_.release(), line.c_str())); }
  // `multi` must outlive it.
  void start(CURLM* multi) {
    set(CURLOPT_HTTPHEADER, headers_.get());
    multi_ = multi;
    curl_multi_add_handle(multi_, easy_.get());
  }

  // 0 until the answer begins.
  long status() const {
    long code = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }
  std::string cause() const { return error_[0] == 0 ? curl_easy_strerror(result.value_or(CURLE_OK)) : error_.data(); }

  std::string body;
  std::optional<CURLcode> result;  // once it is done

 private:
  static std::size_t take(char* bytes, std::size_t /*one*/, std::size_t size, Transfer* to) {
    return to->body.append(bytes, size).size() > to->most_unread_ ? 0 : size;
  }

  std::size_t most_unread_;
  CURLM* multi_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_{};
  Owned<curl_slist, curl_slist_free_all> headers_;
  Owned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
};

// Moves the transfers on, after waiting at most `patience` for something to do. `done` hears of each that has ended.
void poll(CURLM* multi, Duration patience, auto done) {
  int count = 0;
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(patience).count();
  curl_multi_poll(multi, nullptr, 0, static_cast<int>(milliseconds), nullptr);
  curl_multi_perform(multi, &count);
  while (const CURLMsg* const message = curl_multi_info_read(multi, &count)) {
    Transfer* transfer = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    transfer->result = message->data.result;
    done(*transfer);
  }
}

}  // namespace fairledger::follow
