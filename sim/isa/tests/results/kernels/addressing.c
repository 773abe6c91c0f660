// Loads and stores of every width, in every address space.

#include "kernel.h"

#define UNALIGNED(T) typedef T Unaligned_##T __attribute__((aligned(1)))
UNALIGNED(i16);
UNALIGNED(u32);
UNALIGNED(u64);

// 32 bytes that can be reached at any width.
typedef union {
  u8 bytes[32];
  u16 halves[16];
  u32 words[8];
  u64 longs[4];
  u32x4 quads[2];
} Cell;

#define FILL(cell)                                                                                 \
  (cell)->longs[0] = a, (cell)->longs[1] = b, (cell)->longs[2] = c, (cell)->longs[3] = d

// Kernel bodies, each of which fills a cell, works on it, and yields.
#define LOADS(cell)                                                                                \
  FILL(cell);                                                                                      \
  u32x4 quad = (cell)->quads[b % 2];                                                               \
  YIELD((cell)->bytes[a % 32], (i8)(cell)->bytes[b % 32], (cell)->halves[c % 16],                  \
        (i16)(cell)->halves[d % 16], (cell)->words[a % 8], (cell)->longs[c % 4],                   \
        AS(u64, quad.lo), AS(u64, quad.hi))

#define STORES(cell)                                                                               \
  FILL(cell);                                                                                      \
  (cell)->quads[a % 2] = (u32x4){d, c, b, a};                                                      \
  (cell)->longs[b % 4] = ~c, (cell)->words[c % 8] = a;                                             \
  (cell)->halves[d % 16] = b, (cell)->halves[a % 16] = (u32)c >> 16;                               \
  (cell)->bytes[b % 32] = d, (cell)->bytes[c % 32] = (u32)a >> 16;                                 \
  YIELD((cell)->longs[0], (cell)->longs[1], (cell)->longs[2], (cell)->longs[3])

// Loads into one half of a register, which keep the other.
#define HALVES(cell)                                                                               \
  FILL(cell);                                                                                      \
  u16x2 kept = AS(u16x2, (u32)d);                                                                  \
  YIELD(AS(u32, ((u16x2){(cell)->halves[a % 16], (cell)->halves[b % 16]})),                        \
        AS(u32, ((u16x2){(cell)->halves[c % 16], kept.y})),                                        \
        AS(u32, ((u16x2){kept.x, (cell)->bytes[a % 32]})),                                         \
        AS(u32, ((u16x2){kept.x, (i8)(cell)->bytes[b % 32]})),                                     \
        AS(u32, ((u16x2){(cell)->bytes[c % 32], kept.y})),                                         \
        AS(u32, ((u16x2){(i8)(cell)->bytes[d % 32], kept.y})))

#define COPIES(cell)                                                                               \
  FILL(cell);                                                                                      \
  u64 unaligned;                                                                                   \
  u32x4 three = {d, c, b};                                                                         \
  __builtin_memcpy(&unaligned, (u8 *)&(cell)->bytes[a % 24], 8);                                   \
  __builtin_memcpy((u8 *)&(cell)->bytes[b % 28], &unaligned, 4);                                   \
  __builtin_memcpy((u8 *)&(cell)->quads[c % 2], &three, 12);                                       \
  __builtin_memcpy(&three, (u8 *)&(cell)->quads[d % 2], 12);                                       \
  YIELD(unaligned, three.x, three.y, three.z, (cell)->longs[0], (cell)->longs[3])

// The compiler cannot tell where this points, and neighbouring lanes differ.
CALLED Cell *one_of(u32 choice, Cell *global, Cell *group, Cell *private) {
  return choice % 3 == 0 ? global : choice % 3 == 1 ? group : private;
}

static GLOBAL Cell global_cells[ITEMS];

#define EVERYWHERE(name, WORK)                                                                     \
  KERNEL(global_##name, u64, u64) { WORK(&global_cells[row]); }                                    \
  KERNEL(group_##name, u64, u64) {                                                                 \
    SHARED Cell cells[GROUP_SIZE];                                                                 \
    WORK(&cells[LOCAL_ID]);                                                                        \
  }                                                                                                \
  KERNEL(private_##name, u64, u64) {                                                               \
    Cell cells[9];                                                                                 \
    WORK(&cells[row % 9]);                                                                         \
  }                                                                                                \
  KERNEL(generic_##name, u64, u64) {                                                               \
    SHARED Cell cells[GROUP_SIZE];                                                                 \
    Cell own, *cell = one_of(row, (Cell *)&global_cells[row], (Cell *)&cells[LOCAL_ID], &own);     \
    WORK(cell);                                                                                    \
  }
EVERYWHERE(loads, LOADS)
EVERYWHERE(stores, STORES)
EVERYWHERE(halves, HALVES)
EVERYWHERE(copies, COPIES)

#define FLAT(pointer) ((__attribute__((address_space(0))) void *)(pointer))
KERNEL(which_space, u32, u32) {
  SHARED Cell group;
  Cell own, *cell = one_of(a, (Cell *)global_cells, (Cell *)&group, &own);
  YIELD(ON_GPU(__builtin_amdgcn_is_shared(FLAT(cell)), a % 3 == 1),
        ON_GPU(__builtin_amdgcn_is_private(FLAT(cell)), a % 3 == 2), cell == &own, !cell);
}

#define INPUT(type, offset) (*(GLOBAL const type *)((GLOBAL const u8 *)&in[row] + (offset)))
EACH_AND_UNIFORM(narrow_input, u32, i64, INPUT(u8, 9), INPUT(i8, 14), INPUT(u16, 18),
                 INPUT(i16, 28), INPUT(i32, 4 * (a % 8)))
EACH_AND_UNIFORM(unaligned_input, u32, i64, INPUT(Unaligned_i16, a % 30),
                 INPUT(Unaligned_u32, b % 28), INPUT(Unaligned_u64, c % 24))
EACH_AND_UNIFORM(negative_offsets, u32, u32, row >= 130 ? INPUT(u32, -4) + INPUT(u32, -4100) : 0,
                 row < 40 ? INPUT(u32, 4800) : 1)
EACH(gather, u32, u32, OPERAND(u32, a % ITEMS, b % OPERANDS))

KERNEL(volatile_and_streaming, u32, u32) {
  *(volatile GLOBAL u64 *)&out[row].word[0] = *(volatile GLOBAL const u64 *)&in[row].word[1];
  __builtin_nontemporal_store(__builtin_nontemporal_load(&in[row].word[2]), &out[row].word[1]);
}

UNIFORM_KERNEL(copy_of_two_rows, u32, u32) { out[row] = *(GLOBAL const Results *)&in[row / 2]; }

KERNEL(copy_of_any_length, u32, u32) {
  __builtin_memset((u8 *)&out[row], a, b % 64);
  __builtin_memcpy((u8 *)&out[row] + c % 32, (const u8 *)&in[row], d % 32);
}

static CONSTANT const i8 small_table[] = {3, -1, 4, -1, 5, -9, 2, 6, -128, 127};
static CONSTANT const u16 half_table[] = {2, 7, 1828, 18284, 59045};
static const u64 long_table[] = {1, 0x123456789abcdef, -5, 1ul << 63};
static const char *const names[] = {"zero", "one.", "two.", "three"};
EACH_AND_UNIFORM(tables, u32, u64, small_table[a % 10], half_table[b % 5], long_table[c % 4],
                 names[d % 4][a % 4])

static GLOBAL u32 initialised[ITEMS] = {5, 6, 7, [200] = 8};
static GLOBAL u64 zeroed[ITEMS];

KERNEL(device_variables, u32, u64) {
  initialised[row] += a, zeroed[row] -= b;
  YIELD(*(volatile GLOBAL u32 *)&initialised[row], *(volatile GLOBAL u64 *)&zeroed[row]);
}
