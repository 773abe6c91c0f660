// Every predicate of every vector comparison, into VCC and into EXEC.

#include "assembly.h"

// The form that writes EXEC also writes VCC on CDNA.
#ifdef __GFX9__
#define ALSO_VCC "vcc, "
#else
#define ALSO_VCC ""
#endif

#define TO_VCC(name, y) V("v_cmp_" name " " VCC ", %1, %2\nv_cndmask_b32 %0, 0, 1, " VCC, a, y, 0)
#define TO_EXEC(name, y)                                                                           \
  ({                                                                                               \
    u32 result = 0;                                                                                \
    u64 saved;                                                                                     \
    __asm__ volatile("s_mov_b64 %1, exec\n" PAUSED("v_cmpx_" name " " ALSO_VCC "%2, %3")           \
                     "v_mov_b32 %0, 1\n" PAUSED("s_mov_b64 exec, %1")                              \
                     : "+&v"(result), "=&s"(saved)                                                 \
                     : "v"(a), "v"(y)                                                              \
                     : "vcc");                                                                     \
    result;                                                                                        \
  })

// A bit from each of the two forms.
#define BOTH(name, y, meaning) ON_GPU(TO_VCC(name, y) | TO_EXEC(name, y) << 1, (meaning) ? 3 : 0)
#define IS(predicate, T, meaning) BOTH(predicate "_" #T, b, meaning)
#define ALWAYS(predicate, T, meaning) BEFORE_GFX12(IS(predicate, T, meaning), (meaning) ? 3 : 0)

#define ORDERINGS(T)                                                                               \
  IS("lt", T, a < b), IS("eq", T, a == b), IS("le", T, a <= b), IS("gt", T, a > b),                \
      IS("ge", T, a >= b)

EACH(compare_i16, i16, u32, ORDERINGS(i16), IS("ne", i16, a != b))
EACH(compare_u16, u16, u32, ORDERINGS(u16), IS("ne", u16, a != b))

#define INTEGER(T)                                                                                 \
  EACH(compare_##T, T, u32, ORDERINGS(T), IS("ne", T, a != b), ALWAYS("f", T, false),              \
       ALWAYS("t", T, true))
INTEGER(i32)
INTEGER(u32)
INTEGER(i64)
INTEGER(u64)

#define FLOAT(T)                                                                                   \
  EACH(ordered_##T, T, u32, ORDERINGS(T), IS("lg", T, a < b || a > b), ALWAYS("f", T, false),      \
       IS("o", T, a == a && b == b))                                                               \
  EACH(unordered_##T, T, u32, IS("nlt", T, !(a < b)), IS("neq", T, a != b),                        \
       IS("nle", T, !(a <= b)), IS("ngt", T, !(a > b)), IS("nge", T, !(a >= b)),                   \
       IS("nlg", T, !(a < b || a > b)), ALWAYS(RENAMED("tru", "t"), T, true),                      \
       IS("u", T, a != a || b != b))                                                               \
  EACH(class_##T, T, u32, BOTH("class_" #T, 0x2a9, __builtin_isfpclass(a, 0x2a9)))
FLOAT(f16)
FLOAT(f32)
FLOAT(f64)
