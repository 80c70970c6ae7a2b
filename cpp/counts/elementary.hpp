// Logarithms and exponentials in lanes, good to about 1e-15. The C library's are scalar, and round
// differently from one platform to the next.
#pragma once

#include "counts/lanes.hpp"

namespace sandwich {
namespace {

constexpr double kLog2 = 0.6931471805599453;
constexpr int kMantissaBits = 52;
// Adding this rounds a small number to an integer, and leaves that integer in the low bits.
constexpr double kRounder = 0x1.8p52;

// c[0] + c[1] x + c[2] x² + ..., as two chains that the processor can overlap.
template <int kTerms>
inline Real polynomial(Real x, const double (&c)[kTerms]) {
  static_assert(kTerms % 2 == 0);
  const Real square = x * x;
  Real even = all_lanes(c[kTerms - 2]), odd = all_lanes(c[kTerms - 1]);
  for (int i = kTerms - 4; i >= 0; i -= 2) {
    even = even * square + c[i];
    odd = odd * square + c[i + 1];
  }
  return even + odd * x;
}

// log((1 + s) / (1 - s)) for |s| up to 0.2.
inline Real twice_atanh(Real s) {
  static constexpr double kSeries[] = {2.,      2. / 3,  2. / 5,  2. / 7,  2. / 9,
                                       2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19};
  return s * polynomial(s * s, kSeries);
}

// log(a / b) for positive a and b. It keeps its relative precision when a is close to b.
inline Real log_ratio(Real a, Real b) {
  // The difference of two doubles' bits is their base-2 log ratio, to within 0.09.
  constexpr std::uint64_t kHalf = std::uint64_t{1} << (kMantissaBits - 1);
  constexpr std::uint64_t kBias = 2048;
  const Word biased = (as_word(a) - as_word(b) + kHalf + (kBias << kMantissaBits)) >> kMantissaBits;
  const Word doublings = biased - kBias;
  const Real near_a = as_real(as_word(b) + (doublings << kMantissaBits));
  const Real exponent = as_real(as_word(all_lanes(kRounder)) + doublings) - kRounder;
  return exponent * kLog2 + twice_atanh((a - near_a) / (a + near_a));
}

// log(1 - p) for p from 0 to 1/2.
inline Real log_complement(Real p) {
  const auto halved = p > 0.3;
  const Real s = select(halved, 0.5 - p, -p) / select(halved, 1.5 - p, 2 - p);
  return twice_atanh(s) - select(halved, all_lanes(kLog2), Real{});
}

// exp(x) for x from -20 to 0.
inline Real exponential(Real x) {
  static constexpr double kSeries[] = {1.,
                                       1.,
                                       1. / 2,
                                       1. / 6,
                                       1. / 24,
                                       1. / 120,
                                       1. / 720,
                                       1. / 5040,
                                       1. / 40320,
                                       1. / 362880,
                                       1. / 3628800,
                                       1. / 39916800,
                                       1. / 479001600,
                                       1. / 6227020800};
  const Real doublings = x * (1 / kLog2) + kRounder;
  const Real rest = polynomial(x - (doublings - kRounder) * kLog2, kSeries);
  return as_real(as_word(rest) + (as_word(doublings) << kMantissaBits));
}

// log k! less Stirling's (k + 1/2) log(k + 1) - (k + 1) + log(2 pi) / 2, for whole k from 0.
inline Real stirling_remainder(Real k) {
  constexpr int kTabled = 10;
  static constexpr double kTable[kTabled] = {
      0.08106146679532726,  0.0413406959554093,   0.02767792568499834, 0.020790672103765093,
      0.016644691189821193, 0.013876128823070748, 0.01189670994589177, 0.010411265261972096,
      0.009255462182712733, 0.00833056343336287};
  static constexpr double kSeries[] = {1. / 12,    -1. / 360, 1. / 1260,
                                       -1. / 1680, 1. / 1188, -691. / 360360};
  const Real inverse = 1 / (k + 1);
  const Real series = inverse * polynomial(inverse * inverse, kSeries);
  return patch(series, less(k, all_lanes(kTabled)),
               [&](int lane) { return kTable[static_cast<int>(lane_of(k, lane))]; });
}

}  // namespace
}  // namespace sandwich
