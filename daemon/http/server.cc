// Asio and Beast are slow to compile, so no other file includes them.
#include "daemon/http/server.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl.hpp>
#include <charconv>

#include "allocator/error.h"
#include "allocator/text.h"
#include "daemon/http/seats.h"

namespace fairledger::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr auto with_error = asio::as_tuple(use_awaitable);
constexpr std::uint32_t max_header_bytes = 16U << 10U;
constexpr Duration longest_greeting = 10s;  // for a handshake and a first header, before the caller is known
constexpr Duration longest_farewell = 1s;
constexpr Duration time_for_a_byte = 15us;  // 64 KiB a second, which a long body must keep up on average

// The path and query of a target that may be a whole URL (RFC 9112, 3.2.2).
std::string origin_form(std::string_view target) {
  const std::string start = lowercase(target.substr(0, 8));
  if (!start.starts_with("http://") && start != "https://") {
    return std::string(target);
  }
  const std::string_view rest =
      target.substr(std::min(target.find_first_of("/?", target.find("//") + 2), target.size()));
  return (rest.starts_with('/') ? "" : "/") + std::string(rest);
}

tcp::endpoint endpoint_of(const std::string& text) {
  const std::size_t colon = std::min(text.rfind(':'), text.size());
  std::string host = text.substr(0, colon);
  host = host == "localhost" ? "127.0.0.1" : host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
  std::uint16_t port = 0;
  const char* const end = text.data() + text.size();
  const auto [parsed, failure] = std::from_chars(std::min(text.data() + colon + 1, end), end, port);
  beast::error_code error;
  const asio::ip::address address = asio::ip::make_address(host, error);
  if (error || failure != std::errc() || parsed != end) {
    refuse("--listen: expected an IP address and a port, as in 127.0.0.1:7420 or [::1]:7420, not {}", quote(text));
  }
  return {address, port};
}

std::optional<asio::ssl::context> tls_of(const ServerOptions& options) {
  if (options.certificate.empty()) {
    return std::nullopt;
  }
  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
  tls.set_password_callback([](auto&&...) { return std::string(); });  // or OpenSSL would ask the terminal
  try {
    tls.use_certificate_chain_file(options.certificate);
    tls.use_private_key_file(options.key, asio::ssl::context::pem);
  } catch (const beast::system_error& error) {
    refuse("--tls-cert and --tls-key must be a certificate and its key, as PEM with no password: {}",
           error.code().message());
  }
  if (SSL_CTX_check_private_key(tls.native_handle()) != 1) {
    refuse("--tls-key is not the key of --tls-cert");
  }
  return tls;
}

std::string head_of(const Response& response, std::uint64_t size, bool stays_open) {
  const auto code = static_cast<unsigned>(response.status);
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nDate: {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: {}\r\n",
      code, std::string_view(beast::http::obsolete_reason(beast::http::int_to_status(code))),
      absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone()), response.content_type, size,
      stays_open ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) {
    head += fmt::format("{}: {}\r\n", name, value);
  }
  return head + "\r\n";
}

// One client's requests, in turn. A failure of the connection throws, and ends it.
template <class Stream>
class Connection {
 public:
  Connection(Stream& stream, Seats::Seat& seat, Handler& handler, const ServerOptions& options)
      : stream_(stream), socket_(beast::get_lowest_layer(stream)), seat_(seat), handler_(handler), options_(options) {}

  awaitable<void> converse() {
    for (bool stays_open = true; stays_open;) {
      socket_.expires_after(patience());
      Parser parser;
      std::optional<Response> response = co_await read(parser);
      stays_open = parser.is_done() && parser.keep_alive() && is_seated_;
      const bool with_body = parser.get().method() != beast::http::verb::head;
      Pending pending;
      if (!response) {
        response = co_await answer(request_of(parser), pending);
      }
      room_.reset();
      co_await write(*response, stays_open, with_body);
    }
    co_await part();
  }

 private:
  // For a whole request or response, before what its size adds.
  Duration patience() const {
    return is_known_ ? options_.idle_timeout : std::min(options_.idle_timeout, longest_greeting);
  }

  void begin_transfer() { deadline_ = std::chrono::steady_clock::now() + patience(); }
  void allow_for(std::size_t bytes) {
    deadline_ += time_for_a_byte * static_cast<Duration::rep>(bytes);
    socket_.expires_at(std::min(deadline_, std::chrono::steady_clock::now() + options_.idle_timeout));
  }

  using Parser = beast::http::request_parser<beast::http::string_body>;

  static Request request_of(Parser& parser) {
    auto& message = parser.get();
    return {message.method() == beast::http::verb::head ? "GET" : std::string(message.method_string()),
            origin_form(message.target()),
            message[beast::http::field::authorization],
            message[beast::http::field::cookie],
            message["Idempotency-Key"],
            std::move(message.body()),
            !std::is_same_v<Stream, beast::tcp_stream> || beast::iequals(message["X-Forwarded-Proto"], "https"),
            message[beast::http::field::host],
            message[beast::http::field::accept].starts_with("text/html"),
            parser.chunked() ? std::nullopt : std::optional(parser.content_length().value_or(0))};
  }

  static Response refusal_for(const beast::error_code& error, std::size_t max_body_bytes) {
    using enum beast::http::error;
    if (error == body_limit) {
      return Response::error(Status::too_large, fmt::format("the body is larger than {} bytes", max_body_bytes));
    }
    if (error == header_limit) {
      return Response::error(Status::header_too_large,
                             fmt::format("the header is larger than {} bytes", max_header_bytes));
    }
    if (error == end_of_stream || error.category() != make_error_code(end_of_stream).category()) {
      throw beast::system_error(error);
    }
    return Response::error(Status::bad_request, "this is not a whole HTTP request: " + error.message());
  }

  // Returns a response if the request is refused before it has been read.
  awaitable<std::optional<Response>> read(Parser& parser) {
    parser.header_limit(max_header_bytes);
    parser.body_limit(UINT64_MAX);
    beast::error_code error;
    std::tie(error, std::ignore) = co_await beast::http::async_read_header(stream_, buffer_, parser, with_error);
    if (error) {
      co_return refusal_for(error, 0);
    }
    const Request request = request_of(parser);
    const std::string caller = handler_.caller_name(request);
    is_known_ = !caller.empty();
    is_seated_ = seat_.claim(caller);
    if (!is_seated_) {
      co_return Response::error(Status::too_many,
                                fmt::format("the daemon has {} connections already", options_.max_connections));
    }
    std::variant<Response, Admission> admission = handler_.admit(request);
    if (auto* const refusal = std::get_if<Response>(&admission)) {
      co_return std::move(*refusal);
    }
    const std::size_t limit = std::get<Admission>(admission).max_body_bytes;
    if (request.body_bytes > limit) {
      co_return refusal_for(beast::http::error::body_limit, limit);
    }
    room_ = std::get<Admission>(std::move(admission)).room;
    co_return co_await read_body(parser, limit);
  }

  std::optional<Response> make_room(std::size_t bytes) {
    const absl::Status room = room_ == nullptr ? absl::OkStatus() : room_->grow_to(bytes);
    return room.ok() ? std::nullopt : std::optional(Response::error(Status::too_many, std::string(room.message())));
  }

  awaitable<std::optional<Response>> read_body(Parser& parser, std::size_t limit) {
    std::optional<Response> refusal = make_room(parser.content_length().value_or(0));
    if (!refusal && beast::iequals(parser.get()[beast::http::field::expect], "100-continue")) {
      begin_transfer();
      co_await send("HTTP/1.1 100 Continue\r\n\r\n");
    }
    parser.body_limit(limit);
    buffer_.reserve(
        std::min<std::size_t>(parser.content_length().value_or(0), 1U << 16U));  // or it reads 512 at a time
    begin_transfer();
    for (std::size_t got = 0; !refusal && !parser.is_done();) {
      allow_for(got);
      beast::error_code error;
      std::tie(error, got) = co_await beast::http::async_read_some(stream_, buffer_, parser, with_error);
      refusal = error ? refusal_for(error, limit) : make_room(parser.get().body().size());
    }
    co_return refusal;
  }

  awaitable<Response> answer(Request request, Pending& pending) {
    struct Slot {
      asio::steady_timer timer;
      std::optional<Response> response;
    };
    const auto slot = std::make_shared<Slot>(asio::steady_timer(socket_.get_executor()));
    const Respond respond = [executor = socket_.get_executor(), weak = std::weak_ptr(slot)](Response response) {
      asio::post(executor, [weak, response = std::move(response)]() mutable {
        if (const std::shared_ptr<Slot> waiting = weak.lock(); waiting != nullptr && !waiting->response) {
          waiting->response = std::move(response);
          waiting->timer.cancel();
        }
      });
    };
    pending = handler_.handle(std::move(request), respond);
    const auto now = [] { return std::chrono::steady_clock::now(); };
    auto deadline = pending.patience ? now() + *pending.patience : std::chrono::steady_clock::time_point::max();
    while (!slot->response) {
      slot->timer.expires_at(std::min(deadline, now() + 1s));
      co_await slot->timer.async_wait(with_error);
      pollfd hang_up{socket_.socket().native_handle(), POLLRDHUP};
      if (!slot->response && pending.interest != nullptr && (hang_up.fd < 0 || ::poll(&hang_up, 1, 0) > 0)) {
        throw beast::system_error(asio::error::connection_reset);
      }
      if (!slot->response && now() >= deadline) {
        deadline = std::chrono::steady_clock::time_point::max();
        pending.on_timeout();
      }
    }
    co_return *std::move(slot->response);
  }

  awaitable<void> send(std::string_view bytes) {
    for (allow_for(0); !bytes.empty();) {
      const std::size_t sent = co_await stream_.async_write_some(asio::buffer(bytes), use_awaitable);
      bytes.remove_prefix(sent);
      allow_for(sent);
    }
  }

  awaitable<void> write(const Response& response, bool stays_open, bool with_body) {
    const off_t file_size = response.file == nullptr ? 0 : ::lseek(response.file->get(), 0, SEEK_END);
    std::string bytes = head_of(response, response.body.size() + static_cast<std::uint64_t>(file_size), stays_open);
    bytes += with_body ? response.body : "";
    begin_transfer();
    co_await send(bytes);
    for (off_t done = 0; with_body && done < file_size; done += std::ssize(bytes)) {
      bytes.resize(std::size_t{1} << 16U);
      const ssize_t size = ::pread(response.file->get(), bytes.data(), bytes.size(), done);
      if (size <= 0) {
        fail_to("read a query's result");
      }
      bytes.resize(static_cast<std::size_t>(size));
      co_await send(bytes);
    }
  }

  // Closing on unread bytes would reset the connection, and the client might never see the response.
  awaitable<void> part() {
    socket_.expires_after(is_known_ && is_seated_ ? longest_greeting : longest_farewell);
    if constexpr (!std::is_same_v<Stream, beast::tcp_stream>) {
      co_await stream_.async_shutdown(with_error);
    }
    socket_.socket().shutdown(tcp::socket::shutdown_send);
    for (buffer_.clear();;) {
      co_await socket_.async_read_some(buffer_.prepare(1U << 16U), use_awaitable);
    }
  }

  Stream& stream_;
  beast::tcp_stream& socket_;
  Seats::Seat& seat_;
  Handler& handler_;
  const ServerOptions& options_;
  beast::flat_buffer buffer_;
  std::shared_ptr<service::ByteBudget::Claim> room_;
  std::chrono::steady_clock::time_point deadline_;
  bool is_known_ = false;  // its last request had a token
  bool is_seated_ = false;
};

struct Client {
  Client(tcp::socket socket, Seats& seats) : stream(std::move(socket)), seat(seats, [this] { stream.close(); }) {}

  beast::tcp_stream stream;
  Seats::Seat seat;
};

}  // namespace

class Server::Loop {
 public:
  explicit Loop(const ServerOptions& options) : options_(options), tls_(tls_of(options)) {
    const tcp::endpoint endpoint = endpoint_of(options.listen);
    if (!endpoint.address().is_loopback() && !tls_ && !options.allow_plain_http) {
      refuse(
          "{} is beyond loopback, where tokens would travel in the clear; give --tls-cert and --tls-key, or else "
          "--allow-plain-http",
          options.listen);
    }
    try {
      acceptor_ = tcp::acceptor(io_, endpoint);
    } catch (const beast::system_error& error) {
      throw Error(Error::Kind::environment,
                  fmt::format("cannot listen on {}: {}", options.listen, error.code().message()));
    }
  }

  std::string url() const {
    return (std::ostringstream() << (tls_ ? "https://" : "http://") << acceptor_.local_endpoint()).str();
  }

  void run(Handler& handler, const Hooks& hooks) {
    asio::co_spawn(io_, accept(handler), asio::detached);
    asio::co_spawn(io_, hear_signals(hooks), asio::detached);
    asio::co_spawn(io_, tick(hooks), asio::detached);
    io_.run();
    acceptor_.close();
    hooks.on_stop();
    io_.restart();
    io_.run_for(50ms);
  }

  void stop() { io_.stop(); }

 private:
  awaitable<void> hear_signals(const Hooks& hooks) {
    for (int signal = SIGHUP; signal == SIGHUP;) {
      signal = co_await signals_.async_wait(use_awaitable);
      signal == SIGHUP ? hooks.on_reload() : stop();
    }
  }

  awaitable<void> tick(const Hooks& hooks) {
    for (asio::steady_timer timer(io_);;) {
      timer.expires_after(1s);
      co_await timer.async_wait(use_awaitable);
      hooks.each_second();
    }
  }

  awaitable<void> accept(Handler& handler) {
    while (acceptor_.is_open()) {
      tcp::socket socket(io_);
      const auto [error] = co_await acceptor_.async_accept(socket, with_error);
      if (error && acceptor_.is_open()) {  // as when there are no descriptors left
        spdlog::warn("cannot accept a connection: {}", error.message());
        asio::steady_timer pause(io_, 100ms);
        co_await pause.async_wait(use_awaitable);
      } else if (!error) {
        asio::co_spawn(io_, serve(std::make_unique<Client>(std::move(socket), seats_), handler), asio::detached);
      }
    }
  }

  awaitable<void> serve(std::unique_ptr<Client> client, Handler& handler) {
    client->stream.socket().set_option(tcp::no_delay(true));
    if (!tls_) {
      Connection<beast::tcp_stream> connection(client->stream, client->seat, handler, options_);
      co_await connection.converse();
      co_return;
    }
    client->stream.expires_after(std::min(options_.idle_timeout, longest_greeting));
    beast::ssl_stream<beast::tcp_stream&> secure(client->stream, *tls_);
    co_await secure.async_handshake(asio::ssl::stream_base::server, use_awaitable);
    Connection<decltype(secure)> connection(secure, client->seat, handler, options_);
    co_await connection.converse();
  }

  ServerOptions options_;
  std::optional<asio::ssl::context> tls_;
  Seats seats_{options_.max_connections, options_.max_waiting_connections};
  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
  tcp::acceptor acceptor_{io_};
};

Server::Server(const ServerOptions& options) : loop_(std::make_unique<Loop>(options)) {}
Server::~Server() = default;
std::string Server::url() const { return loop_->url(); }
void Server::run(Handler& handler, const Hooks& hooks) { loop_->run(handler, hooks); }
void Server::stop() { loop_->stop(); }

}  // namespace fairledger::http
