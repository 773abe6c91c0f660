// Atomics. Where work-items contend, the result does not depend on their order.

#include "arithmetic.h"

#define WORKGROUP __MEMORY_SCOPE_WRKGRP
#define AGENT __MEMORY_SCOPE_DEVICE
#define SYSTEM __MEMORY_SCOPE_SYSTEM

#define FETCH(operation, place, value, scope)                                                      \
  __scoped_atomic_fetch_##operation(place, value, __ATOMIC_RELAXED, scope)
#define LOAD(place, scope) __scoped_atomic_load_n(place, __ATOMIC_ACQUIRE, scope)
#define STORE(place, value, scope) __scoped_atomic_store_n(place, value, __ATOMIC_RELEASE, scope)
#define SWAP(place, value, scope) __scoped_atomic_exchange_n(place, value, __ATOMIC_ACQ_REL, scope)
#define REPLACE(place, expected, value, scope)                                                     \
  __scoped_atomic_compare_exchange_n(place, expected, value, false, __ATOMIC_SEQ_CST,              \
                                     __ATOMIC_RELAXED, scope)

// Every operation in turn on a place of one's own, so that what each returns can be compared.
#define IN_TURN(bits, place, as_signed, scope)                                                     \
  STORE(place, a, scope);                                                                          \
  u##bits sum = FETCH(add, place, b, scope), expected;                                             \
  sum = sum * 3u + FETCH(sub, place, c, scope);                                                    \
  sum = sum * 3u + FETCH(or, place, d, scope);                                                     \
  sum = sum * 3u + FETCH(and, place, ~b, scope);                                                   \
  sum = sum * 3u + FETCH(xor, place, a, scope);                                                    \
  YIELD(sum, FETCH(max, place, b, scope), FETCH(min, place, c, scope),                             \
        FETCH(max, as_signed, d, scope), FETCH(min, as_signed, a, scope), SWAP(place, a, scope),   \
        (expected = b, REPLACE(place, &expected, c, scope), expected), LOAD(place, scope))

// Every operation on a place that all share, with what it returns unused.
#define CONTEND(places, as_signed, scope)                                                          \
  FETCH(add, &(places)[0], a, scope), FETCH(sub, &(places)[1], b, scope);                          \
  FETCH(or, &(places)[2], a & 1u << b % 32, scope), FETCH(xor, &(places)[3], c, scope);            \
  FETCH(and, &(places)[8], ~(1u << d % 16), scope), FETCH(max, &(places)[4], d / 3, scope);        \
  FETCH(min, &(as_signed)[5], a ^ b, scope), FETCH(max, &(as_signed)[6], c ^ d, scope);            \
  FETCH(min, &(places)[7], (a ^ d) | 64, scope), FETCH(add, &(places)[9 + a % 7], 1, scope)

CALLED void *either(bool choice, void *global, void *group) { return choice ? global : group; }

#define SPACES(bits)                                                                               \
  static GLOBAL u##bits own_##bits[ITEMS];                                                         \
  KERNEL(global_in_turn_##bits, u##bits, u##bits) {                                                \
    IN_TURN(bits, &own_##bits[row], (GLOBAL i##bits *)&own_##bits[row], AGENT);                    \
  }                                                                                                \
  KERNEL(group_in_turn_##bits, u##bits, u##bits) {                                                 \
    SHARED union { u##bits plain; i##bits with_sign; } own[GROUP_SIZE];                            \
    IN_TURN(bits, &own[LOCAL_ID].plain, &own[LOCAL_ID].with_sign, WORKGROUP);                      \
  }                                                                                                \
  KERNEL(generic_in_turn_##bits, u##bits, u##bits) {                                               \
    SHARED u##bits own[GROUP_SIZE];                                                                \
    u##bits *place = either(row & 1, (void *)&own_##bits[row], (void *)&own[LOCAL_ID]);            \
    IN_TURN(bits, place, (i##bits *)place, AGENT);                                                 \
  }                                                                                                \
  KERNEL(agent_contended_##bits, u##bits, u##bits) {                                               \
    CONTEND((GLOBAL u##bits *)common, (GLOBAL i##bits *)common, AGENT);                            \
  }                                                                                                \
  KERNEL(system_contended_##bits, u##bits, u##bits) {                                              \
    CONTEND((GLOBAL u##bits *)common, (GLOBAL i##bits *)common, SYSTEM);                           \
  }                                                                                                \
  GROUP_KERNEL(group_contended_##bits, u##bits, u##bits) {                                         \
    SHARED union { u##bits plain[16]; i##bits with_sign[16]; } places;                             \
    if (LOCAL_ID < 16) places.plain[LOCAL_ID] = LOCAL_ID < 7 ? 0 : -1;                             \
    barrier();                                                                                     \
    CONTEND(places.plain, places.with_sign, WORKGROUP);                                            \
    barrier();                                                                                     \
    YIELD(places.plain[row % 16]);                                                                 \
  }
SPACES(32)
SPACES(64)

// These are loops on the word around them.
KERNEL(narrow_contended, u16, u16) {
  FETCH(add, (GLOBAL u8 *)common + a % 16, b, AGENT);
  FETCH(xor, (GLOBAL u16 *)common + 8 + c % 16, d, AGENT);
  FETCH(max, (GLOBAL i16 *)common + 24 + b % 16, a, AGENT);
}

// Sums of small integers are exact, whatever their order.
#define FLOATS(T)                                                                                  \
  GROUP_KERNEL(contended_##T, i8, T) {                                                             \
    SHARED T places[3];                                                                            \
    if (LOCAL_ID < 3) places[LOCAL_ID] = 0.5;                                                      \
    barrier();                                                                                     \
    FETCH(add, &places[0], (T)a, WORKGROUP), FETCH(min, &places[1], (T)b, WORKGROUP);              \
    FETCH(max, &places[2], (T)c, WORKGROUP);                                                       \
    FETCH(add, (GLOBAL T *)common + (d & 7), (T)a, AGENT);                                         \
    FETCH(max, (GLOBAL T *)common + 8 + (d & 7), (T)b, AGENT);                                     \
    FETCH(min, (GLOBAL T *)common + 16 + (d & 7), (T)c, AGENT);                                    \
    barrier();                                                                                     \
    YIELD(places[0], places[1], places[2]);                                                        \
  }                                                                                                \
  KERNEL(in_turn_##T, i16, T) {                                                                    \
    static GLOBAL T global[ITEMS];                                                                 \
    SHARED T group[GROUP_SIZE];                                                                    \
    global[row] = a, group[LOCAL_ID] = b;                                                          \
    T *place = either(row & 1, (void *)&global[row], (void *)&group[LOCAL_ID]);                    \
    YIELD(FETCH(add, &global[row], (T)c, AGENT), FETCH(add, &group[LOCAL_ID], (T)d, WORKGROUP),    \
          FETCH(add, place, (T)a, AGENT), FETCH(max, &group[LOCAL_ID], (T)c, WORKGROUP),           \
          FETCH(min, &global[row], (T)d, AGENT), FETCH(max, place, (T)b, AGENT),                   \
          FETCH(min, place, (T)c, AGENT), global[row] - group[LOCAL_ID]);                          \
  }
FLOATS(f32)
FLOATS(f64)

INLINE u32 replace(u32 *place, u32 value) {
  u32 before = *place;
  *place = value;
  return before;
}

#define WRAPPING(operation, place, limit, next)                                                    \
  ON_GPU(__builtin_amdgcn_atomic_##operation##32(&place, limit, __ATOMIC_RELAXED, "agent"),        \
         replace(&place, next))
#define INCREMENT(place, limit) WRAPPING(inc, place, limit, place >= limit ? 0 : place + 1)
#define DECREMENT(place, limit)                                                                    \
  WRAPPING(dec, place, limit, place == 0 || place > limit ? limit : place - 1)

KERNEL(wrapping_counters, u32, u32) {
  SHARED u32 own[GROUP_SIZE];
  own_32[row] = own[LOCAL_ID] = a;
  YIELD(INCREMENT(own_32[row], b), DECREMENT(own_32[row], c), own_32[row],
        DECREMENT(own[LOCAL_ID], b), INCREMENT(own[LOCAL_ID], d), own[LOCAL_ID]);
}

KERNEL(generic_wrapping_counters, u32, u32) {
  SHARED u32 own[GROUP_SIZE];
  u32 *place = either(row & 1, (void *)&own_32[row], (void *)&own[LOCAL_ID]);
  *place = a;
  YIELD(INCREMENT(*place, b), DECREMENT(*place, c), *place);
}

KERNEL(every_ticket_once, u32, u32) {
  u32 ticket = FETCH(add, (GLOBAL u32 *)common, 1, AGENT);
  FETCH(add, (GLOBAL u16 *)common + 4 + ticket, ticket + 1, AGENT);
}

KERNEL(product_by_retrying, u32, u32) {
  GLOBAL u32 *place = (GLOBAL u32 *)common + a % 16;
  u32 seen = LOAD(place, AGENT);
  while (!REPLACE(place, &seen, (seen + 1) * (b | 1) - 1, AGENT)) {}
}

#define PAUSE() ON_GPU(__builtin_amdgcn_s_sleep(1), (void)0)

// One lane of each wave, because lanes that wait for their own wave would wait for ever.
KERNEL(spin_lock, u32, u32) {
  if (LOCAL_ID % 64 != 0) return;
  while (SWAP(&common[0], 1, AGENT)) PAUSE();
  for (u32 i = 0; i < 300; i++) *(volatile GLOBAL u64 *)&common[1] += a;
  STORE(&common[0], 0, AGENT);
}

// Tickets order the waves, so that none waits for one that has not started.
KERNEL(hand_off, u32, u32) {
  if (LOCAL_ID % 64 != 0) return;
  u64 ticket = FETCH(add, &common[0], 1, AGENT);
  while (__scoped_atomic_load_n(&common[1], __ATOMIC_RELAXED, AGENT) != ticket) PAUSE();
  FENCE(__ATOMIC_ACQUIRE, "agent");
  common[3 + ticket] = common[2 + ticket] * 7 + ticket + 1;
  FENCE(__ATOMIC_RELEASE, "agent");
  __scoped_atomic_store_n(&common[1], ticket + 1, __ATOMIC_RELAXED, AGENT);
}
