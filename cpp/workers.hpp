// Shares a batch's runs among threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace sandwich {

struct Workers {
  int threads = 1;
  // Called now and then on the caller's thread with the number of runs finished since the last
  // call. It stops the batch by throwing.
  std::function<void(std::int64_t)> report = [](std::int64_t) {};
};

// Simulates runs [first, last), and may give up as soon as `stopped` is set.
using Task =
    std::function<void(std::int64_t first, std::int64_t last, const std::atomic<bool>& stopped)>;

// Returns, or throws the first failure, only after every thread has ended.
void share_runs(std::int64_t runs, std::int64_t runs_a_task, const Workers& workers,
                const Task& task);

// Does the same on the caller's thread, which spares starting one, and reports only at the end.
void run_here(std::int64_t runs, std::int64_t runs_a_task, const Workers& workers,
              const Task& task);

}  // namespace sandwich
