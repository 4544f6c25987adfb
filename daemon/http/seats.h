#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <string>

namespace fairledger::http {

// Decides which connections are served when there are too many. One thread calls it.
//
// A connection that finds no free seat waits until its request shows who is calling. It then takes the seat of one that
// has shown no token, or of a caller that has more than it would.
class Seats {
 public:
  class Seat {
   public:
    // `close` is called if another takes its place.
    Seat(Seats& seats, std::function<void()> close);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat() { leave(); }

    // Whether its request is to be served. `caller` is empty without a token.
    bool claim(const std::string& caller);

   private:
    friend class Seats;

    void join(std::list<Seat*>& line);
    void leave();
    void evict();

    Seats& seats_;
    std::function<void()> close_;
    std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
    std::list<Seat*>* line_ = nullptr;
    std::list<Seat*>::iterator place_;
  };

  Seats(std::size_t most, std::size_t most_waiting) : most_(most), most_waiting_(most_waiting) {}

  std::size_t most() const { return most_; }

 private:
  Seat* weakest_against(const std::string& caller);

  std::size_t most_;
  std::size_t most_waiting_;
  std::size_t taken_ = 0;
  std::map<std::string, std::list<Seat*>> by_caller_;  // each oldest first
  std::list<Seat*> waiting_;
};

}  // namespace fairledger::http
