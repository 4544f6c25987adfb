#pragma once

// Clang 19 needs these declared before it will parse Cap'n Proto 0.9's blob.h.
namespace kj {
class StringPtr;
}
inline bool operator==(const char* a, const kj::StringPtr& b);
inline bool operator!=(const char* a, const kj::StringPtr& b);
