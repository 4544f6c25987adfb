#include "daemon/http/seats.h"

#include <algorithm>

namespace fairledger::http {

Seats::Seat::Seat(Seats& seats, std::function<void()> close) : seats_(seats), close_(std::move(close)) {
  if (seats.taken_ < seats.most_) {
    join(seats.by_caller_[""]);
    return;
  }
  if (seats.waiting_.size() >= seats.most_waiting_) {
    seats.waiting_.front()->evict();
  }
  join(seats.waiting_);
}

void Seats::Seat::join(std::list<Seat*>& line) {
  leave();
  line_ = &line;
  place_ = line.insert(line.end(), this);
  seats_.taken_ += line_ == &seats_.waiting_ ? 0 : 1;
}

void Seats::Seat::leave() {
  if (line_ != nullptr) {
    seats_.taken_ -= line_ == &seats_.waiting_ ? 0 : 1;
    line_->erase(place_);
    line_ = nullptr;
  }
}

void Seats::Seat::evict() {
  leave();
  close_();
}

bool Seats::Seat::claim(const std::string& caller) {
  if (line_ == &seats_.waiting_ && seats_.taken_ >= seats_.most_) {
    Seat* const weakest = seats_.weakest_against(caller);
    if (weakest == nullptr) {
      return false;
    }
    weakest->evict();
  }
  if (std::list<Seat*>& line = seats_.by_caller_[caller]; line_ != nullptr && (line_ != &line || !caller.empty())) {
    join(line);
  }
  return line_ != nullptr;
}

Seats::Seat* Seats::weakest_against(const std::string& caller) {
  constexpr auto time_to_show_a_token = std::chrono::seconds(1);
  if (const std::list<Seat*>& unknown = by_caller_[""]; !unknown.empty()) {
    const bool has_had_time = std::chrono::steady_clock::now() - unknown.front()->since_ > time_to_show_a_token;
    return has_had_time || !caller.empty() ? unknown.front() : nullptr;
  }
  const std::size_t own = by_caller_[caller].size();
  const auto& largest =
      std::ranges::max_element(by_caller_, {}, [](const auto& each) { return each.second.size(); })->second;
  return largest.size() > own + 1 ? largest.front() : nullptr;
}

}  // namespace fairledger::http
