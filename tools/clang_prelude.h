#pragma once

// Clang 19 needs these declared before it will parse Cap'n Proto 0.9's blob.h. Nothing of ours calls them.
namespace kj {
class StringPtr;
bool operator==(const char* a, const StringPtr& b);
bool operator!=(const char* a, const StringPtr& b);
}  // namespace kj
