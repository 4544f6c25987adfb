#include "ledger/storage/merkle.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <bit>

#include "allocator/error.h"

namespace fairledger {

using namespace std::string_view_literals;

std::string to_hex(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

struct Sha256::Context {
  std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> method{EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free};
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

Sha256::Sha256() : context_(std::make_unique<Context>()) {}
Sha256::Sha256(Sha256&&) noexcept = default;
Sha256& Sha256::operator=(Sha256&&) noexcept = default;
Sha256::~Sha256() = default;

Digest Sha256::of(std::initializer_list<std::string_view> parts) {
  EVP_MD_CTX* const state = context_->state.get();
  bool done = EVP_DigestInit_ex2(state, context_->method.get(), nullptr) == 1;
  for (const std::string_view part : parts) {
    done = done && EVP_DigestUpdate(state, part.data(), part.size()) == 1;
  }
  Digest digest{};
  expect(done && EVP_DigestFinal_ex(state, digest.data(), nullptr) == 1, "OpenSSL computes SHA-256");
  return digest;
}

MerkleTree::MerkleTree(std::uint64_t size, std::vector<Digest> frontier) : size_(size), frontier_(std::move(frontier)) {
  if (std::ssize(frontier_) != std::popcount(size)) {
    report_damage("the stored hashes do not fit a journal of {} records", size);
  }
}

Digest MerkleTree::join(const Digest& left, const Digest& right) const {
  return sha_.of({"\x01"sv, as_bytes(left), as_bytes(right)});
}

void MerkleTree::append(std::string_view leaf) {
  Digest digest = sha_.of({"\x00"sv, leaf});
  for (int carries = std::countr_one(size_++); carries > 0; --carries) {
    digest = join(frontier_.back(), digest);
    frontier_.pop_back();
  }
  frontier_.push_back(digest);
}

Digest MerkleTree::root() const {
  if (frontier_.empty()) {
    return sha_.of({});
  }
  Digest digest = frontier_.back();
  for (auto left = frontier_.rbegin() + 1; left != frontier_.rend(); ++left) {
    digest = join(*left, digest);
  }
  return digest;
}

}  // namespace fairledger
