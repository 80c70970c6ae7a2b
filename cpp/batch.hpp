// What both engines take and give. Python has checked every value before it gets here.
#pragma once

#include <cstddef>
#include <cstdint>

#include "streams.hpp"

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

constexpr int kMostGroups = 32;

// A borrowed row-major matrix. Entry (i, g) is the daily contacts of one person of group i with g.
struct Mixing {
  int groups = 1;
  const double* matrix = nullptr;

  explicit operator bool() const { return matrix != nullptr; }
  double operator()(int i, int g) const { return matrix[i * groups + g]; }
};

// With `mixing`, a run is one group of one epidemic, and its contact rate scales its row of the
// matrix. The runs go group by group.
struct Batch {
  std::int64_t runs = 0;
  Mixing mixing;
  int days = 0;
  std::uint64_t seed = 0;
  PerRun<std::uint64_t> streams;  // Where each run's stream starts. If absent, `seed` decides.
  int days_before = 0;            // Days that earlier batches have taken from these streams.

  // The state before day 1. Doubles hold these counts exactly.
  PerRun<double> population, exposed, infectious, recovered;
  PerRun<double> contact_rate, transmission_rate, recovery_rate, importation, contact_multiplier;
  // Absent in SIR. Below 1, it is the share of the infected who wait a day.
  PerRun<double> incubation_days;
  // The daily chance of losing immunity, for all but the `lifelong` immune. Both may be absent.
  PerRun<double> waning, lifelong;

  std::int64_t epidemics() const { return runs / mixing.groups; }
  std::int64_t run_of(std::int64_t epidemic, int group) const {
    return group * epidemics() + epidemic;
  }
  std::uint64_t stream(std::int64_t run) const {
    if (streams) return streams(run);
    // Numbered epidemic by epidemic, so that a stream does not depend on how many there are.
    return run_stream(seed, mixing ? run % epidemics() * mixing.groups + run / epidemics() : run);
  }
};

// Borrowed (runs, days) arrays, which an engine fills completely.
struct Flows {
  std::int32_t* infections = nullptr;
  std::int32_t* recoveries = nullptr;
  std::int32_t* onsets = nullptr;  // Absent in SIR.
  std::int32_t* waned = nullptr;   // Absent without waning.
  std::ptrdiff_t run_stride = 0, day_stride = 1;

  std::ptrdiff_t at(std::int64_t run, int day) const { return run * run_stride + day * day_stride; }
};

enum class Family { uniform, normal, gamma, binomial };

// A borrowed row-major (rows, streams) array, or one row that all share.
struct Rows {
  const double* data = nullptr;
  bool is_shared = false;
};

// A table of variates to draw. Entry (i, j) depends only on i, its arguments and starts[j].
struct Sample {
  Family family;
  std::int64_t rows, streams;
  const std::uint64_t* starts;
  Rows size, chance;  // A gamma's shape or a binomial's trials, and a binomial's chance.
  double* drawn;
};

}  // namespace sandwich
