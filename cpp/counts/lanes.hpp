// Several runs side by side, a lane each, in a few registers that are worked on together.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "counts/registers.hpp"

namespace sandwich {
namespace {

// The kernel's formulas are long chains. While one 128-bit register waits for a result, a second
// can work. Wider ones gained nothing by it.
#if SANDWICH_WIDTH == 2
constexpr int kRegisters = 2;
// A pair of registers is handed to a function through memory.
#define SANDWICH_INLINE_CALLS __attribute__((flatten))
#else
constexpr int kRegisters = 1;
#define SANDWICH_INLINE_CALLS
#endif
constexpr int kLanes = kRegisters * kWidth;

template <typename Register>
struct Lanes {
  Register registers[kRegisters];
};
using Real = Lanes<RealRegister>;
using Word = Lanes<WordRegister>;

// Register i of an operand. A plain number stands for itself in every lane.
template <typename Register>
inline Register part(const Lanes<Register>& x, int i) {
  return x.registers[i];
}
template <typename Number, typename = std::enable_if_t<std::is_arithmetic_v<Number>>>
inline Number part(Number x, int) {
  return x;
}

template <typename Function, int... kIndices>
inline auto by_register(Function register_of, std::integer_sequence<int, kIndices...>) {
  return Lanes<decltype(register_of(0))>{{register_of(kIndices)...}};
}

// The lanes whose register i is register_of(i).
template <typename Function>
inline auto by_register(Function register_of) {
  return by_register(register_of, std::make_integer_sequence<int, kRegisters>{});
}

// The operators work lane by lane, on two Lanes or on one and a number.
#define SANDWICH_OPERATOR(op)                                                          \
  template <typename A, typename B, typename = decltype(part(A{}, 0) op part(B{}, 0))> \
  inline auto operator op(const A& a, const B& b) {                                    \
    return by_register([&](int i) { return part(a, i) op part(b, i); });               \
  }
SANDWICH_OPERATOR(+)
SANDWICH_OPERATOR(-)
SANDWICH_OPERATOR(*)
SANDWICH_OPERATOR(/)
SANDWICH_OPERATOR(<)
SANDWICH_OPERATOR(>)
SANDWICH_OPERATOR(<<)
SANDWICH_OPERATOR(>>)
SANDWICH_OPERATOR(|)
#undef SANDWICH_OPERATOR

template <typename Register, typename B>
inline void operator+=(Lanes<Register>& a, const B& b) {
  a = a + b;
}
inline void operator-=(Real& a, const Real& b) { a = a - b; }
inline void operator*=(Real& a, const Real& b) { a = a * b; }
inline Real operator-(const Real& x) {
  return by_register([&](int i) { return -part(x, i); });
}

// `yes` in the lanes where a comparison holds, and `no` in the others.
template <typename Comparison>
inline Real select(const Comparison& holds, const Real& yes, const Real& no) {
  return by_register([&](int i) { return part(holds, i) ? part(yes, i) : part(no, i); });
}

inline Word as_word(const Real& x) {
  return by_register([&](int i) { return load<WordRegister>(&x.registers[i]); });
}
inline Real as_real(const Word& x) {
  return by_register([&](int i) { return load<RealRegister>(&x.registers[i]); });
}

// Lanes are copied a register at a time, which lets the compiler keep them out of memory.
template <typename T>
inline T load_lanes(const void* from) {
  using Register = decltype(part(T{}, 0));
  return by_register(
      [&](int i) { return load<Register>(static_cast<const char*>(from) + i * sizeof(Register)); });
}
template <typename Register>
inline void store(void* to, const Lanes<Register>& x) {
  for (int i = 0; i < kRegisters; ++i)
    store(static_cast<char*>(to) + i * sizeof(Register), x.registers[i]);
}

inline Real all_lanes(double x) { return x - Real{}; }
inline Real absolute(const Real& x) { return as_real(as_word(x) << 1 >> 1); }
inline Real smaller(const Real& a, const Real& b) { return select(a < b, a, b); }
inline Real square_root(const Real& x) {
  return by_register([&](int i) { return square_root(part(x, i)); });
}
inline Real round_down(const Real& x) {
  return by_register([&](int i) { return round_down(part(x, i)); });
}

inline LaneSet less(const Real& a, const Real& b) {
  LaneSet lanes = 0;
  for (int i = 0; i < kRegisters; ++i) lanes |= less(part(a, i), part(b, i)) << i * kWidth;
  return lanes;
}
inline LaneSet positive(const Real& x) { return less(Real{}, x); }

// Replaces the chosen lanes of x, one by one, with value_of(lane).
template <typename Function>
inline Real patch(Real x, LaneSet chosen, Function value_of) {
  if (!chosen) return x;
  double values[kLanes];
  store(values, x);
  for (int lane = 0; lane < kLanes; ++lane) {
    if (chosen >> lane & 1) values[lane] = value_of(lane);
  }
  return load_lanes<Real>(values);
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
    std::ptrdiff_t size = size_;
    const auto* fields = reinterpret_cast<const char*>(&row);
    for (int i = 0; i < kRegisters; ++i) {
      const LaneSet here = chosen >> i * kWidth & ((1 << kWidth) - 1);
      for (int field = 0; field < kFields; ++field) {
        const char* from = fields + field * sizeof(Real) + i * sizeof(RealRegister);
        append(columns_[field] + size, load<RealRegister>(from), here);
      }
      size += count(here);
    }
    size_ = static_cast<int>(size);
  }

  // Empties the queue into visit(row). Spare lanes of the last row are zero.
  template <typename Function>
  void drain(Function visit) {
    const int size = size_;
    for (auto& column : columns_) store(column + size, Real{});
    for (int at = 0; at < size; at += kLanes) {
      Row row;
      for (int field = 0; field < kFields; ++field)
        store(reinterpret_cast<char*>(&row) + field * sizeof(Real),
              load_lanes<Real>(columns_[field] + at));
      visit(row);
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
