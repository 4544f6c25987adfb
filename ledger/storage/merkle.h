#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace fairledger {

using Digest = std::array<unsigned char, 32>;

std::string to_hex(const Digest& digest);
inline std::string_view as_bytes(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

// SHA-256, with one context for many digests.
class Sha256 {
 public:
  Sha256();
  Sha256(Sha256&&) noexcept;
  Sha256& operator=(Sha256&&) noexcept;
  ~Sha256();

  Digest of(std::initializer_list<std::string_view> parts);

 private:
  struct Context;
  std::unique_ptr<Context> context_;
};

// The Merkle tree of RFC 9162, section 2.1. Of the leaves so far it keeps only the roots of the full subtrees.
class MerkleTree {
 public:
  MerkleTree() = default;
  MerkleTree(std::uint64_t size, std::vector<Digest> frontier);

  void append(std::string_view leaf);
  std::uint64_t size() const { return size_; }
  Digest root() const;
  // One root for each set bit of the size, largest subtree first.
  const std::vector<Digest>& frontier() const { return frontier_; }

 private:
  Digest join(const Digest& left, const Digest& right) const;

  std::uint64_t size_ = 0;
  std::vector<Digest> frontier_;
  mutable Sha256 sha_;
};

}  // namespace fairledger
