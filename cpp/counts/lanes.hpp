// Several runs side by side in one register.
//
// The kernel is compiled once for each instruction set, and this file is all that differs between
// the copies. Each lane does the same IEEE operations at any width, so the results are identical.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#if SANDWICH_LANES > 1 && defined(__aarch64__)
#include <arm_neon.h>
#elif SANDWICH_LANES > 1
#include <immintrin.h>
#endif

namespace sandwich {
// Internal linkage, here and in the headers that build on this one, keeps the copies apart.
namespace {

constexpr int kLanes = SANDWICH_LANES;

#if SANDWICH_LANES > 1
using Real = double __attribute__((vector_size(8 * kLanes)));
using Word = std::uint64_t __attribute__((vector_size(8 * kLanes)));
#else
using Real = double;
using Word = std::uint64_t;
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

inline Word as_word(Real x) { return load<Word>(&x); }
inline Real as_real(Word x) { return load<Real>(&x); }
inline Real all_lanes(double x) { return x - Real{}; }

#if SANDWICH_LANES == 8

inline Real square_root(Real x) { return _mm512_maskz_sqrt_pd(0xff, x); }
inline Real round_down(Real x) { return _mm512_maskz_roundscale_pd(0xff, x, _MM_FROUND_FLOOR); }
inline LaneSet less(Real a, Real b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
inline int count(LaneSet lanes) { return __builtin_popcount(lanes); }
// Moves the chosen lanes to the front.
inline Real pack(Real x, LaneSet chosen) { return _mm512_maskz_compress_pd(chosen, x); }

#elif SANDWICH_LANES == 4

inline Real square_root(Real x) { return _mm256_sqrt_pd(x); }
inline Real round_down(Real x) { return _mm256_floor_pd(x); }
inline LaneSet less(Real a, Real b) { return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LT_OQ)); }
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

inline Real pack(Real x, LaneSet chosen) {
  static constexpr PackOrders kOrders;
  const auto order = load<__m256i>(kOrders.halves[chosen]);
  return _mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(x), order));
}

#elif SANDWICH_LANES == 2

#ifdef __aarch64__
inline Real square_root(Real x) { return vsqrtq_f64(x); }
inline Real round_down(Real x) { return vrndmq_f64(x); }
inline LaneSet less(Real a, Real b) { return vaddvq_u64(vcltq_f64(a, b) & uint64x2_t{1, 2}); }
#else
inline Real square_root(Real x) { return _mm_sqrt_pd(x); }
inline Real round_down(Real x) { return _mm_floor_pd(x); }
inline LaneSet less(Real a, Real b) { return _mm_movemask_pd(_mm_cmplt_pd(a, b)); }
#endif
inline int count(LaneSet lanes) { return (lanes + 1) >> 1; }

// A mask from a table, since a branch on a random draw is mispredicted.
inline Real pack(Real x, LaneSet chosen) {
  static constexpr std::uint64_t kSecondFirst[4][2] = {{}, {}, {~std::uint64_t{}, 0}, {}};
  const Word both = as_word(x), second{both[1], both[1]};
  return as_real(both ^ ((both ^ second) & load<Word>(kSecondFirst[chosen])));
}

#else

inline Real square_root(Real x) { return std::sqrt(x); }
inline Real round_down(Real x) { return std::floor(x); }
inline LaneSet less(Real a, Real b) { return a < b; }
inline int count(LaneSet lanes) { return static_cast<int>(lanes); }
inline Real pack(Real x, LaneSet) { return x; }

#endif

inline Real absolute(Real x) { return as_real(as_word(x) << 1 >> 1); }
inline Real smaller(Real a, Real b) { return a < b ? a : b; }
inline LaneSet positive(Real x) { return less(Real{}, x); }

// Replaces the chosen lanes of x, one by one, with value_of(lane).
template <typename Function>
inline Real patch(Real x, LaneSet chosen, Function value_of) {
  if (!chosen) return x;
  double values[kLanes];
  store(values, x);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (chosen >> lane & 1) values[lane] = value_of(lane);
  }
  return load<Real>(values);
}

inline double lane_of(const Real& x, int lane) {
  return load<double>(reinterpret_cast<const char*>(&x) + sizeof(double) * lane);
}

// Collects chosen lanes of `Row`, a struct of Real and Word, so that a rare case of an algorithm
// is also worked on in full registers.
template <typename Row, int kCapacity>
class LaneQueue {
 public:
  bool empty() const { return size_ == 0; }

  void push(const Row& row, LaneSet chosen) {
    const int size = size_;
    const auto* fields = reinterpret_cast<const char*>(&row);
    for (int field = 0; field < kFields; ++field) {
      store(columns_[field] + size, pack(load<Real>(fields + field * sizeof(Real)), chosen));
    }
    size_ = size + count(chosen);
  }

  // Empties the queue into visit(row). Spare lanes of the last row are zero.
  template <typename Function>
  void drain(Function visit) {
    const int size = size_;
    for (auto& column : columns_) store(column + size, Real{});
    for (int at = 0; at < size; at += kLanes) {
      Real fields[kFields];
      for (int field = 0; field < kFields; ++field)
        fields[field] = load<Real>(columns_[field] + at);
      visit(load<Row>(fields));
    }
    size_ = 0;
  }

 private:
  static constexpr int kFields = sizeof(Row) / sizeof(Real);
  alignas(Real) double columns_[kFields][kCapacity + kLanes];
  int size_ = 0;
};

}  // namespace
}  // namespace sandwich
