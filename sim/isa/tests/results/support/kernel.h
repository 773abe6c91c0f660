// Declares kernels that compile both for a GPU and for the host.
#pragma once

#include "types.h"

// gpu.rs has the same four.
enum { OPERANDS = 4, RESULTS = 8, COMMON_SIZE = 1024, UNWRITTEN = 0xa5 };

// A work-item's row of seeded input, and its row of output.
typedef struct { u64 word[OPERANDS]; } Operands;
typedef struct { u64 word[RESULTS]; } Results;

// Every kernel's arguments. All work-items share `common`, which starts as zeros.
#define PARAMETERS GLOBAL const Operands *in, GLOBAL Results *out, GLOBAL u64 *common

#define INLINE static inline __attribute__((always_inline, unused))
#define CALLED static __attribute__((noinline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("nounroll")

#ifdef __AMDGCN__
#include "gpu.h"
#else
#include "host.h"
#endif

// Shapes of dispatch: the grid, then the workgroup.
enum { GROUP_SIZE = 128, ITEMS = 2 * GROUP_SIZE + 37 };
#define LAST_GROUP_PARTIAL {ITEMS, 1, 1}, {GROUP_SIZE, 1, 1}
#define WHOLE_GROUPS {3 * GROUP_SIZE, 1, 1}, {GROUP_SIZE, 1, 1}
#define GROUPS_OF_ONE {192, 1, 1}, {1, 1, 1}

#define LOCAL_ID LOCAL_ID_IN(x)
#define GROUP_ID GROUP_ID_IN(x)
#define ITEM (GROUP_ID * GROUP_SIZE + LOCAL_ID)

#define OPERAND(type, row, index) (*(GLOBAL const type *)&in[row].word[index])

// Names the operands of a row a, b, c and d.
#define READ_ROW(type, row)                                                                        \
  [[maybe_unused]] type a = OPERAND(type, row, 0), b = OPERAND(type, row, 1),                      \
                        c = OPERAND(type, row, 2), d = OPERAND(type, row, 3)

// Stores each expression as one of up to eight results.
#define WRITE_ROW(type, row, ...)                                                                  \
  do {                                                                                             \
    GLOBAL u64 *row_words = out[row].word;                                                         \
    WRITE_0(type, __VA_ARGS__)                                                                     \
  } while (0)
#define WRITE_AT(index, type, value) *(GLOBAL type *)&row_words[index] = (value);
#define WRITE_0(T, value, ...) WRITE_AT(0, T, value) __VA_OPT__(WRITE_1(T, __VA_ARGS__))
#define WRITE_1(T, value, ...) WRITE_AT(1, T, value) __VA_OPT__(WRITE_2(T, __VA_ARGS__))
#define WRITE_2(T, value, ...) WRITE_AT(2, T, value) __VA_OPT__(WRITE_3(T, __VA_ARGS__))
#define WRITE_3(T, value, ...) WRITE_AT(3, T, value) __VA_OPT__(WRITE_4(T, __VA_ARGS__))
#define WRITE_4(T, value, ...) WRITE_AT(4, T, value) __VA_OPT__(WRITE_5(T, __VA_ARGS__))
#define WRITE_5(T, value, ...) WRITE_AT(5, T, value) __VA_OPT__(WRITE_6(T, __VA_ARGS__))
#define WRITE_6(T, value, ...) WRITE_AT(6, T, value) __VA_OPT__(WRITE_7(T, __VA_ARGS__))
#define WRITE_7(T, value) WRITE_AT(7, T, value)

// Heads a body that has a, b, c and d of type `In`, and ends with `YIELD` of values of type `Out`.
#define ROW_KERNEL(name, In, Out, ulps, index, ...)                                                \
  INLINE void name##_body(PARAMETERS, u32 row, In a, In b, In c, In d, Out *result_type);          \
  DISPATCH(name, In, Out, ulps, __VA_ARGS__) {                                                     \
    u32 row = index;                                                                               \
    READ_ROW(In, row);                                                                             \
    name##_body(in, out, common, row, a, b, c, d, nullptr);                                        \
  }                                                                                                \
  INLINE void name##_body(PARAMETERS, u32 row, In a, In b, In c, In d, Out *result_type)
#define YIELD(...) WRITE_ROW(typeof(*result_type), row, __VA_ARGS__)

// A kernel in which each work-item has its own operands.
#define KERNEL(name, In, Out) ROW_KERNEL(name, In, Out, 0, ITEM, LAST_GROUP_PARTIAL)
// The same with no partial workgroup, for work-items that depend on each other.
#define GROUP_KERNEL(name, In, Out) ROW_KERNEL(name, In, Out, 0, ITEM, WHOLE_GROUPS)
// A kernel whose operands are uniform across the wave, so that scalar instructions are used.
#define UNIFORM_KERNEL(name, In, Out) ROW_KERNEL(name, In, Out, 0, GROUP_ID, GROUPS_OF_ONE)

#define EXPRESSIONS(name, In, Out, ulps, index, shape, ...)                                        \
  DISPATCH(name, In, Out, ulps, shape) {                                                           \
    u32 row = index;                                                                               \
    READ_ROW(In, row);                                                                             \
    WRITE_ROW(Out, row, __VA_ARGS__);                                                              \
  }

// Whole kernels from expressions of a, b, c and d.
#define EACH(name, In, Out, ...)                                                                   \
  EXPRESSIONS(name, In, Out, 0, ITEM, LAST_GROUP_PARTIAL, __VA_ARGS__)
#define APPROXIMATE(name, In, Out, ulps, ...)                                                      \
  EXPRESSIONS(name, In, Out, ulps, ITEM, LAST_GROUP_PARTIAL, __VA_ARGS__)
#define UNIFORM(name, In, Out, ...)                                                                \
  EXPRESSIONS(name##_uniform, In, Out, 0, GROUP_ID, GROUPS_OF_ONE, __VA_ARGS__)
#define EACH_AND_UNIFORM(...) EACH(__VA_ARGS__) UNIFORM(__VA_ARGS__)
