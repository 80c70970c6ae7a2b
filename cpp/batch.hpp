// What both engines take and give. Python has checked every value before it gets here.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sandwich {

// A borrowed array with a row for each run. A stride of 0 shares one value among runs or days.
template <typename T>
struct PerRun {
  const T* data = nullptr;
  std::ptrdiff_t run_stride = 0;
  std::ptrdiff_t day_stride = 0;

  explicit operator bool() const { return data != nullptr; }
  T operator()(std::int64_t run, int day = 0) const {
    return data[run * run_stride + day * day_stride];
  }
};

struct Batch {
  std::int64_t runs = 0;
  int days = 0;
  std::uint64_t seed = 0;

  // The state before day 1. Doubles hold these counts exactly.
  PerRun<double> population, exposed, infectious, recovered;
  PerRun<double> contact_rate, transmission_rate, recovery_rate, importation, contact_multiplier;
  PerRun<double> incubation_days;  // Absent in SIR.
};

// Borrowed row-major (runs, days) arrays, which an engine fills completely.
struct Flows {
  std::int32_t* infections = nullptr;
  std::int32_t* recoveries = nullptr;
  std::int32_t* onsets = nullptr;  // Absent in SIR.
};

}  // namespace sandwich
