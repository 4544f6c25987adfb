#include "ledger/proof/checkpoint.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <array>

#include "allocator/text.h"

namespace fairledger {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using SigningContext = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

constexpr std::string_view signature_mark = "— ";
constexpr std::size_t key_id_size = 4;
constexpr std::size_t signature_size = 64;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string to_base64(std::string_view bytes) { return absl::Base64Escape({bytes.data(), bytes.size()}); }

// Empty if it is not base64.
std::string from_base64(std::string_view text) {
  std::string bytes;
  return absl::Base64Unescape({text.data(), text.size()}, &bytes) ? bytes : "";
}

Key read_key(std::string_view pem, bool is_private) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                       BIO_free);
  const auto no_passphrase = [](char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; };
  Key key((is_private ? PEM_read_bio_PrivateKey : PEM_read_bio_PUBKEY)(text.get(), nullptr, no_passphrase, nullptr),
          EVP_PKEY_free);
  if (!key || EVP_PKEY_get_id(key.get()) != EVP_PKEY_ED25519) {
    refuse("the key is not {}",
           is_private ? "an Ed25519 private key in PEM without a passphrase; make one with: openssl genpkey -algorithm "
                        "ed25519 -out key.pem"
                      : "an Ed25519 public key in PEM; make it with: openssl pkey -in key.pem -pubout -out public.pem");
  }
  return key;
}

std::string key_id(std::string_view name, const Key& key) {
  Digest raw{};
  std::size_t size = raw.size();
  expect(EVP_PKEY_get_raw_public_key(key.get(), raw.data(), &size) == 1, "an Ed25519 key has 32 public bytes");
  return std::string(as_bytes(Sha256().of({name, "\n\x01", as_bytes(raw)})).substr(0, key_id_size));
}

bool is_signed(std::string_view body, std::string_view line, const Key& key) {
  const std::vector<std::string_view> words = split(line, " ");
  const std::string signature = line.starts_with(signature_mark) && words.size() == 3 ? from_base64(words[2]) : "";
  const SigningContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return signature.size() == key_id_size + signature_size && signature.starts_with(key_id(words[1], key)) &&
         EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
         EVP_DigestVerify(context.get(), bytes_of(signature) + key_id_size, signature_size, bytes_of(body),
                          body.size()) == 1;
}

}  // namespace

std::string sign_checkpoint(const Checkpoint& checkpoint, std::string_view private_key) {
  const std::string& origin = checkpoint.origin;
  check_name("the origin", origin);
  if (std::ranges::any_of(origin, [](char c) { return c <= ' ' || c > '~' || c == '+'; })) {
    refuse("the origin {} names the key too, so it must be ASCII with no space or \"+\"", quote(origin));
  }
  const Key key = read_key(private_key, /*is_private=*/true);
  const std::string body =
      fmt::format("{}\n{}\n{}\n", origin, checkpoint.head.size, to_base64(as_bytes(checkpoint.head.root)));
  std::array<unsigned char, signature_size> signature{};
  std::size_t size = signature.size();
  const SigningContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  expect(EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
             EVP_DigestSign(context.get(), signature.data(), &size, bytes_of(body), body.size()) == 1,
         "OpenSSL signs with Ed25519");
  return fmt::format("{}\n{}{} {}\n", body, signature_mark, origin,
                     to_base64(key_id(origin, key).append(signature.begin(), signature.end())));
}

std::optional<Checkpoint> open_checkpoint(std::string_view note, std::string_view public_key) {
  const Key key = read_key(public_key, /*is_private=*/false);
  std::string text(trim(note));
  std::erase(text, '\r');  // mail adds these
  const std::size_t blank = text.rfind("\n\n");
  const std::string_view body = std::string_view(text).substr(0, blank + 1);
  const std::vector<std::string_view> lines = split(body, "\n");
  Checkpoint checkpoint;
  const std::string root = lines.size() < 3 ? "" : from_base64(lines[2]);
  if (root.size() != sizeof(Digest) || !absl::SimpleAtoi(std::string(lines[1]), &checkpoint.head.size)) {
    refuse("the checkpoint is not an origin, a size and a root, then a blank line and a signature");
  }
  checkpoint.origin = lines[0];
  std::ranges::copy(root, checkpoint.head.root.begin());
  const auto signs = [&](std::string_view line) { return is_signed(body, line, key); };
  return std::ranges::any_of(split(std::string_view(text).substr(blank), "\n"), signs) ? std::optional(checkpoint)
                                                                                       : std::nullopt;
}

}  // namespace fairledger
