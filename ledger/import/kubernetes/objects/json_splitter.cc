#include "allocator/error.h"
#include "allocator/text.h"
#include "ledger/import/input/nesting.h"
#include "ledger/import/kubernetes/objects/documents.h"

namespace fairledger::kubernetes {
namespace {

bool ends_with_items_key(std::string_view text) {
  text = trim(text);
  return text.ends_with(':') && trim(text.substr(0, text.size() - 1)).ends_with("\"items\"");
}

}  // namespace

// Returns the place after the closing quote, or the end of the bytes.
std::size_t JsonSplitter::skip_string(std::string_view bytes, std::size_t from) {
  for (std::size_t at = from; at < bytes.size(); ++at) {
    if (is_escaped_) {
      is_escaped_ = false;
    } else if (bytes[at] == '\\') {
      is_escaped_ = true;
    } else if (bytes[at] == '"') {
      is_in_string_ = false;
      return at + 1;
    }
  }
  return bytes.size();
}

void JsonSplitter::keep(std::string_view bytes) {
  if (items_depth_ != 0 && depth_ == items_depth_) {
    if (bytes.find_first_not_of(" \t\r\n,]") != std::string_view::npos) {
      refuse("an item of the list is no object");
    }
  } else if (depth_ == 0) {
    if (!trim(bytes).empty()) {
      first_line_ = line_;
      refuse("there is text before or between the JSON objects, such as a comment or a warning that kubectl printed");
    }
  } else if ((items_depth_ == 0 ? document_ : item_).append(bytes).size() > max_object_bytes) {
    refuse("an object is larger than {} bytes", max_object_bytes);
  }
}

void JsonSplitter::open(char bracket, std::string_view before) {
  keep(before);
  if (depth_ == items_depth_) {
    first_line_ = line_;
  }
  if (bracket == '[' && items_depth_ == 0 && (depth_ == 0 || (depth_ == 1 && ends_with_items_key(document_)))) {
    document_ += depth_ == 0 ? "{}" : "[]";
    is_list_ = true;
    items_depth_ = ++depth_;
    return;
  }
  ++depth_;
  keep({&bracket, 1});
}

void JsonSplitter::close(std::string_view through, const PartSink& sink) {
  keep(through);
  if (--depth_ < items_depth_) {
    items_depth_ = 0;
  } else if (items_depth_ != 0) {
    sink(Part::item, item_);
    item_.clear();
  }
  if (depth_ == 0) {
    sink(std::exchange(is_list_, false) ? Part::list_end : Part::document, document_);
    document_.clear();
  }
}

void JsonSplitter::feed(std::string_view bytes, const PartSink& sink) {
  std::size_t kept = 0;
  for (std::size_t at = 0; at < bytes.size();) {
    if (is_in_string_) {
      at = skip_string(bytes, at);
      continue;
    }
    const char byte = bytes[at++];
    if (byte == '"') {
      is_in_string_ = true;
    } else if (byte == '\n') {
      ++line_;
    } else if (byte == '{' || byte == '[') {
      if (depth_ == max_nesting) {
        refuse("the JSON is nested more than {} deep", max_nesting);
      }
      if (depth_ > std::max(items_depth_, 1)) {
        ++depth_;
      } else {
        open(byte, bytes.substr(kept, at - 1 - kept));
        kept = at;
      }
    } else if (byte == '}' || byte == ']') {
      if (depth_ > items_depth_ + 1) {
        --depth_;
      } else {
        close(bytes.substr(kept, at - kept), sink);
        kept = at;
      }
    }
  }
  keep(bytes.substr(kept));
}

}  // namespace fairledger::kubernetes
