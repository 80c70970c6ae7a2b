// One vector register of doubles, in each instruction set.
//
// The kernel is compiled once for each set, and this file is all that differs between the copies.
// Each lane does the same IEEE operations at any width, so the results are identical.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "streams.hpp"

#if SANDWICH_WIDTH > 1 && defined(__aarch64__)
#include <arm_neon.h>
#elif SANDWICH_WIDTH > 1
#include <immintrin.h>
#endif

namespace sandwich {
// Internal linkage, here and in the headers that build on this one, keeps the copies apart.
namespace {

constexpr int kWidth = SANDWICH_WIDTH;

#if SANDWICH_WIDTH > 1
using RealRegister = double __attribute__((vector_size(8 * kWidth)));
using WordRegister = std::uint64_t __attribute__((vector_size(8 * kWidth)));
#else
using RealRegister = double;
using WordRegister = std::uint64_t;
#endif

// Bit i says whether a condition holds in lane i.
using LaneSet = unsigned;

template <typename T>
inline T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
inline void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// `append` writes the chosen lanes of x from `to` on, and may overwrite a register's width.

#if SANDWICH_WIDTH == 8

inline RealRegister square_root(RealRegister x) { return _mm512_maskz_sqrt_pd(0xff, x); }
inline RealRegister round_down(RealRegister x) {
  return _mm512_maskz_roundscale_pd(0xff, x, _MM_FROUND_FLOOR);
}
inline LaneSet less(RealRegister a, RealRegister b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
inline int count(LaneSet lanes) { return __builtin_popcount(lanes); }
inline void append(double* to, RealRegister x, LaneSet chosen) {
  _mm512_storeu_pd(to, _mm512_maskz_compress_pd(chosen, x));
}

#elif SANDWICH_WIDTH == 4

inline RealRegister square_root(RealRegister x) { return _mm256_sqrt_pd(x); }
inline RealRegister round_down(RealRegister x) { return _mm256_floor_pd(x); }
inline LaneSet less(RealRegister a, RealRegister b) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ));
}
inline int count(LaneSet lanes) { return __builtin_popcount(lanes); }

// For each set of lanes, the order of 32-bit halves that puts those lanes first.
struct PackOrders {
  int halves[16][8] = {};
  constexpr PackOrders() {
    for (int chosen = 0; chosen < 16; ++chosen) {
      for (int half = 0, next = 0; half < 8; ++half) {
        if (chosen >> (half / 2) & 1) halves[chosen][next++] = half;
      }
    }
  }
};

inline void append(double* to, RealRegister x, LaneSet chosen) {
  static constexpr PackOrders kOrders;
  const auto order = load<__m256i>(kOrders.halves[chosen]);
  _mm256_storeu_pd(to, _mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(x), order)));
}

#elif SANDWICH_WIDTH == 2

#ifdef __aarch64__
inline RealRegister square_root(RealRegister x) { return vsqrtq_f64(x); }
inline RealRegister round_down(RealRegister x) { return vrndmq_f64(x); }
inline LaneSet less(RealRegister a, RealRegister b) {
  return vaddvq_u64(vcltq_f64(a, b) & uint64x2_t{1, 2});
}
inline uint8x16_t shuffle_bytes(RealRegister x, WordRegister order) {
  return vqtbl1q_u8(vreinterpretq_u8_f64(x), load<uint8x16_t>(&order));
}
#else
inline __m128i shuffle_bytes(RealRegister x, WordRegister order) {
  return _mm_shuffle_epi8(_mm_castpd_si128(x), load<__m128i>(&order));
}
inline RealRegister square_root(RealRegister x) { return _mm_sqrt_pd(x); }
inline RealRegister round_down(RealRegister x) { return _mm_floor_pd(x); }
inline LaneSet less(RealRegister a, RealRegister b) { return _mm_movemask_pd(_mm_cmplt_pd(a, b)); }
#endif
inline int count(LaneSet lanes) { return (lanes + 1) >> 1; }
inline void append(double* to, RealRegister x, LaneSet chosen) {
  // The order of x's bytes: the second lane twice, or both as they are.
  constexpr std::uint64_t kFirst = 0x0706050403020100, kSecond = 0x0f0e0d0c0b0a0908;
  static constexpr WordRegister kOrders[] = {{kSecond, kSecond}, {kFirst, kSecond}};
  store(to, shuffle_bytes(x, kOrders[chosen & 1]));
}

#else

inline RealRegister square_root(RealRegister x) { return std::sqrt(x); }
inline RealRegister round_down(RealRegister x) { return std::floor(x); }
inline LaneSet less(RealRegister a, RealRegister b) { return a < b; }
inline int count(LaneSet lanes) { return static_cast<int>(lanes); }
inline void append(double* to, RealRegister x, LaneSet) { *to = x; }

#endif

#if SANDWICH_WIDTH == 2
// Neither SSE nor NEON multiplies 64-bit integers.
inline WordRegister bits_at(WordRegister x) {
  return WordRegister{random_bits(x[0]), random_bits(x[1])};
}
#else
inline WordRegister bits_at(WordRegister x) { return random_bits(x); }
#endif

}  // namespace
}  // namespace sandwich
