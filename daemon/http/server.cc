// Asio and Beast are slow to compile, so no other file includes them.
#include "daemon/http/server.h"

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
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: {}\r\n",
      code, std::string_view(beast::http::obsolete_reason(beast::http::int_to_status(code))), response.content_type,
      size, stays_open ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) {
    head += fmt::format("{}: {}\r\n", name, value);
  }
  return head + "\r\n";
}

// One client's requests, in turn. A failure of the connection throws, and ends it.
template <class Stream>
class Connection {
 public:
  Connection(Stream& stream, Handler& handler, Duration idle_timeout)
      : stream_(stream), socket_(beast::get_lowest_layer(stream)), handler_(handler), idle_timeout_(idle_timeout) {}

  awaitable<void> converse() {
    socket_.expires_after(std::min(idle_timeout_, longest_greeting));
    for (bool stays_open = true; stays_open; socket_.expires_after(idle_timeout_)) {
      Parser parser;
      std::optional<Response> response = co_await read(parser);
      stays_open = parser.is_done() && parser.keep_alive();
      const bool with_body = parser.get().method() != beast::http::verb::head;
      if (!response) {
        response = co_await answer(request_of(parser));
      }
      co_await write(*response, stays_open, with_body);
    }
    co_await part();
  }

  awaitable<void> turn_away(std::size_t max_connections) {
    const Response refusal =
        Response::error(Status::too_many, fmt::format("the daemon has {} connections already", max_connections));
    co_await write(refusal, /*stays_open=*/false, /*with_body=*/true);
    co_await part();
  }

 private:
  using Parser = beast::http::request_parser<beast::http::string_body>;

  static Request request_of(Parser& parser) {
    auto& message = parser.get();
    return {message.method() == beast::http::verb::head ? "GET" : std::string(message.method_string()),
            message.target(),
            message[beast::http::field::authorization],
            message[beast::http::field::cookie],
            message["Idempotency-Key"],
            std::move(message.body()),
            !std::is_same_v<Stream, beast::tcp_stream>};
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
    std::variant<Response, std::size_t> admission = handler_.admit(request_of(parser));
    if (auto* const refusal = std::get_if<Response>(&admission)) {
      co_return std::move(*refusal);
    }
    const std::size_t limit = std::get<std::size_t>(admission);
    if (parser.content_length().value_or(0) > limit) {
      co_return refusal_for(beast::http::error::body_limit, limit);
    }
    if (beast::iequals(parser.get()[beast::http::field::expect], "100-continue")) {
      co_await send("HTTP/1.1 100 Continue\r\n\r\n");
    }
    parser.body_limit(limit);
    buffer_.reserve(
        std::min<std::size_t>(parser.content_length().value_or(0), 1U << 16U));  // or it reads 512 at a time
    while (!error && !parser.is_done()) {
      socket_.expires_after(idle_timeout_);
      std::tie(error, std::ignore) = co_await beast::http::async_read_some(stream_, buffer_, parser, with_error);
    }
    co_return error ? std::optional(refusal_for(error, limit)) : std::nullopt;
  }

  awaitable<Response> answer(Request request) {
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
    const Pending pending = handler_.handle(std::move(request), respond);
    const auto now = [] { return std::chrono::steady_clock::now(); };
    auto deadline = pending.patience ? now() + *pending.patience : std::chrono::steady_clock::time_point::max();
    while (!slot->response) {
      slot->timer.expires_at(std::min(deadline, now() + 1s));
      co_await slot->timer.async_wait(with_error);
      pollfd hang_up{socket_.socket().native_handle(), POLLRDHUP};
      if (!slot->response && pending.interest != nullptr && ::poll(&hang_up, 1, 0) > 0) {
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
    while (!bytes.empty()) {
      socket_.expires_after(idle_timeout_);
      const std::size_t sent = co_await stream_.async_write_some(asio::buffer(bytes), use_awaitable);
      bytes.remove_prefix(sent);
    }
  }

  awaitable<void> write(const Response& response, bool stays_open, bool with_body) {
    const off_t file_size = response.file == nullptr ? 0 : ::lseek(response.file->get(), 0, SEEK_END);
    std::string bytes = head_of(response, response.body.size() + static_cast<std::uint64_t>(file_size), stays_open);
    bytes += with_body ? response.body : "";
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
    socket_.expires_after(longest_farewell);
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
  Handler& handler_;
  Duration idle_timeout_;
  beast::flat_buffer buffer_;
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
    constexpr std::size_t most_being_turned_away = 256;
    while (acceptor_.is_open()) {
      tcp::socket socket(io_);
      const auto [error] = co_await acceptor_.async_accept(socket, with_error);
      if (error && acceptor_.is_open()) {  // as when there are no descriptors left
        spdlog::warn("cannot accept a connection: {}", error.message());
        asio::steady_timer pause(io_, 100ms);
        co_await pause.async_wait(use_awaitable);
      } else if (const bool is_welcome = welcome_ < options_.max_connections;
                 !error && (is_welcome || turned_away_ < most_being_turned_away)) {
        std::size_t& count = ++(is_welcome ? welcome_ : turned_away_);
        asio::co_spawn(io_, serve(beast::tcp_stream(std::move(socket)), handler, is_welcome),
                       [&count](const std::exception_ptr& /*how_it_ended*/) { --count; });
      }
    }
  }

  awaitable<void> serve(beast::tcp_stream stream, Handler& handler, bool is_welcome) {
    stream.socket().set_option(tcp::no_delay(true));
    if (!tls_) {
      co_await serve_on(stream, handler, is_welcome);
      co_return;
    }
    stream.expires_after(is_welcome ? std::min(options_.idle_timeout, longest_greeting) : longest_farewell);
    beast::ssl_stream<beast::tcp_stream> secure(std::move(stream), *tls_);
    co_await secure.async_handshake(asio::ssl::stream_base::server, use_awaitable);
    co_await serve_on(secure, handler, is_welcome);
  }

  template <class Stream>
  awaitable<void> serve_on(Stream& stream, Handler& handler, bool is_welcome) {
    Connection<Stream> connection(stream, handler, options_.idle_timeout);
    if (is_welcome) {
      co_await connection.converse();
    } else {
      co_await connection.turn_away(options_.max_connections);
    }
  }

  ServerOptions options_;
  std::optional<asio::ssl::context> tls_;
  std::size_t welcome_ = 0;
  std::size_t turned_away_ = 0;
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
