#include "allocator/books/indexed_queue.h"

#include <algorithm>
#include <bit>
#include <map>

#include "allocator/books/entities.h"
#include "allocator/policy.h"

namespace fairledger::internal {

// Like jobs, oldest first, under a tree of the shortest and longest time limit in each range of them.
class LikeJobs {
 public:
  struct Wanted {
    Duration horizon;
    bool shorter = true;
    bool longer = true;
  };

  bool empty() const { return present_ == 0; }

  void add(Job& job) {
    if (entries_.size() == capacity()) {
      rebuild();
    }
    entries_.push_back({job.place, &job});
    ++present_;
    set(entries_.size() - 1, lengths_of(job));
  }

  void remove(const Job& job) {
    const std::size_t index = index_from(job.place);
    entries_.at(index).job = nullptr;
    --present_;
    set(index, {});
  }

  // The oldest wanted job at or after `place`, or null.
  Job* next(const QueuePlace& place, const Wanted& wanted) const {
    const auto has_one = [&](std::size_t node) {
      return (wanted.shorter && tree_[node].shortest <= wanted.horizon) ||
             (wanted.longer && tree_[node].longest > wanted.horizon);
    };
    std::size_t node = capacity() + index_from(place);
    if (node == tree_.size()) {
      return nullptr;
    }
    while (!has_one(node)) {
      node >>= static_cast<unsigned>(std::countr_one(node));  // up to the first that has a sibling to its right
      if (node == 0) {
        return nullptr;
      }
      ++node;
    }
    while (node < capacity()) {
      node = has_one(2 * node) ? 2 * node : 2 * node + 1;
    }
    return entries_[node - capacity()].job;
  }

 private:
  struct Entry {
    QueuePlace place;
    Job* job;  // null once it has left
  };
  struct Lengths {
    Duration shortest = Duration::max();
    Duration longest = Duration::min();
  };

  static Lengths lengths_of(const Job& job) { return {job.expected_length(), job.expected_length()}; }
  std::size_t capacity() const { return tree_.size() / 2; }
  std::size_t index_from(const QueuePlace& place) const {
    return static_cast<std::size_t>(std::ranges::lower_bound(entries_, place, {}, &Entry::place) - entries_.begin());
  }

  void set(std::size_t index, const Lengths& lengths) {
    tree_[capacity() + index] = lengths;
    for (std::size_t node = (capacity() + index) / 2; node > 0; node /= 2) {
      const Lengths& left = tree_[2 * node];
      const Lengths& right = tree_[2 * node + 1];
      tree_[node] = {std::min(left.shortest, right.shortest), std::max(left.longest, right.longest)};
    }
  }

  void rebuild() {
    std::erase_if(entries_, [](const Entry& entry) { return entry.job == nullptr; });
    tree_.assign(2 * std::bit_ceil(2 * entries_.size() + 1), {});
    for (std::size_t index = 0; index < entries_.size(); ++index) {
      set(index, lengths_of(*entries_[index].job));
    }
  }

  std::vector<Entry> entries_;
  std::vector<Lengths> tree_;  // node n is above 2n and 2n + 1, and the second half lies beside the entries
  std::size_t present_ = 0;
};

class IndexedQueue::Index {
 public:
  std::size_t size() const { return likes_.size(); }

  void add(Job& job) {
    if (job.declared.gang && job.next_tasks() != job.declared.tasks) {
      unlike_any_.emplace(job.place, &job);
    } else {
      likes_[key_of(job)].add(job);
    }
  }

  void remove(const Job& job) {
    if (unlike_any_.erase(job.place) == 0) {
      const auto likes = likes_.find(key_of(job));
      expect(likes != likes_.end(), "a waiting job is in the index of its queue");
      likes->second.remove(job);
      if (likes->second.empty()) {
        likes_.erase(likes);
      }
    }
  }

  void set_apart(Job& job) {
    remove(job);
    unlike_any_.emplace(job.place, &job);
  }

  Job* oldest_that(const Search& search, absl::FunctionRef<Duration()> horizon, absl::FunctionRef<Trial(Job&)> test) {
    list_candidates(search);
    const Duration bound = candidates_.empty() ? Duration() : horizon();
    std::ranges::make_heap(candidates_, std::greater(), &Candidate::place);
    while (!candidates_.empty()) {
      std::ranges::pop_heap(candidates_, std::greater(), &Candidate::place);
      auto& [place, job, likes, wanted] = candidates_.back();
      const Trial trial = test(*job);
      if (trial == Trial::passes) {
        return job;
      }
      wanted.horizon = bound;
      if (trial == Trial::fails) {
        bool& side = job->expected_length() <= bound ? wanted.shorter : wanted.longer;
        side = false;
      }
      job = likes == nullptr ? nullptr : likes->next(job->place.next(), wanted);
      if (job == nullptr) {
        candidates_.pop_back();
      } else {
        place = job->place;
        std::ranges::push_heap(candidates_, std::greater(), &Candidate::place);
      }
    }
    return nullptr;
  }

 private:
  // By cpus first, so that a search stops at the first that needs more than are free.
  struct Key {
    Amount cpus;
    TaskCount tasks;
    Resources shape;
    std::uint64_t recipient;
    NodeConstraints constraints;

    friend bool operator<(const Key& a, const Key& b) {
      return std::tie(a.cpus, a.tasks, a.recipient, a.shape, a.constraints) <
             std::tie(b.cpus, b.tasks, b.recipient, b.shape, b.constraints);
    }
  };
  struct Candidate {
    QueuePlace place;
    Job* job;
    const LikeJobs* likes;
    LikeJobs::Wanted wanted;
  };

  static Key key_of(const Job& job) {
    const TaskCount tasks = job.declared.gang ? job.declared.tasks : 1;
    return {job.shape[Kind::cpus()] * tasks, tasks, job.shape, job.recipient->serial,
            job.declared.pod_terms().constraints};
  }

  void list_candidates(const Search& search) {
    candidates_.clear();
    const Amount cpus = search.room == nullptr ? Amount() : (*search.room)[Kind::cpus()];
    for (const auto& [key, likes] : likes_) {
      if (search.room != nullptr && key.cpus > cpus) {
        break;
      }
      const bool may_fit = search.room == nullptr || search.room->count_of(key.shape) >= key.tasks;
      if (Job* const job = may_fit ? likes.next(search.from, {}) : nullptr) {
        candidates_.push_back({job->place, job, &likes});
      }
    }
    for (auto entry = unlike_any_.lower_bound(search.from); entry != unlike_any_.end(); ++entry) {
      candidates_.push_back({entry->first, entry->second, nullptr});
    }
  }

  std::map<Key, LikeJobs> likes_;
  JobQueue unlike_any_;
  std::vector<Candidate> candidates_;
};

IndexedQueue::IndexedQueue() = default;
IndexedQueue::~IndexedQueue() = default;

void IndexedQueue::add(Job& job) {
  const bool is_youngest = jobs_.empty() || jobs_.rbegin()->first < job.place;
  jobs_.emplace_hint(jobs_.end(), job.place, &job);
  if (!is_youngest) {
    index_.reset();
  } else if (index_ != nullptr) {
    index_->add(job);
  }
}

void IndexedQueue::remove(const Job& job) {
  jobs_.erase(job.place);
  if (jobs_.empty()) {
    index_.reset();
  } else if (index_ != nullptr) {
    index_->remove(job);
  }
}

void IndexedQueue::note_part_taken(Job& job) {
  if (index_ != nullptr && job.declared.gang) {
    index_->set_apart(job);
  }
}

Job* IndexedQueue::oldest_that(const Search& search, absl::FunctionRef<Duration()> horizon,
                               absl::FunctionRef<Trial(Job&)> test) {
  constexpr std::size_t short_queue = 16;
  const bool walks_all = search.tries_every_job || jobs_.size() <= short_queue;
  std::size_t patience = index_ == nullptr ? short_queue : 1 + (search.resumes ? index_->size() : 0);
  auto next = jobs_.lower_bound(search.from);
  for (; next != jobs_.end() && (walks_all || patience > 0); ++next, --patience) {
    if (test(*next->second) == Trial::passes) {
      return next->second;
    }
  }
  if (next == jobs_.end()) {
    return nullptr;
  }
  if (index_ == nullptr) {
    index_ = std::make_unique<Index>();
    std::ranges::for_each(jobs_, [&](const auto& entry) { index_->add(*entry.second); });
  }
  return index_->oldest_that({.from = next->first, .room = search.room}, horizon, test);
}

}  // namespace fairledger::internal
