// The MODE register: flushing denormals, and the output scale that is only allowed with it.

#include "assembly.h"

#define FLUSH(T, x) (__builtin_issubnormal(x) ? __builtin_elementwise_copysign((T)0, x) : (x))

// Runs `text` with bits 4 to 9 of MODE set to `bits`, and then restores what kernels start with.
#define SET_MODE(bits) "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), " #bits "\ns_nop 2\n"
#define IN_MODE(T, bits, text, x, y)                                                               \
  VECTOR_ASM(T, SET_MODE(bits) text "\n" SET_MODE(0x3f), 0, x, y, 0)

#define FLUSHING(T, neither, only_in, only_out, others)                                            \
  KERNEL(flush_##T, T, T) {                                                                        \
    [[maybe_unused]] T sum = FLUSH(T, a) + FLUSH(T, b), product = c * d;                           \
    YIELD(ON_GPU(IN_MODE(T, neither, "v_add_" #T " %0, %1, %2", a, b), FLUSH(T, sum)),             \
          ON_GPU(IN_MODE(T, only_in, "v_mul_" #T " %0, %1, %2", c, d), FLUSH(T, product)),         \
          ON_GPU(IN_MODE(T, only_out, "v_add_" #T " %0, %1, %2", a, b), sum),                      \
          ON_GPU(IN_MODE(T, others, "v_add_" #T " %0, %1, %2", a, b), a + b));                     \
  }
FLUSHING(f16, 0x33, 0x37, 0x3b, 0x3c)
FLUSHING(f32, 0x3c, 0x3d, 0x3e, 0x33)
FLUSHING(f64, 0x33, 0x37, 0x3b, 0x3c)

EACH(denormal_mode_instruction, f32, f32,
     ON_RDNA(VECTOR_ASM(f32,
                        "s_round_mode 0\ns_denorm_mode 14\nv_add_f32 %0, %1, %2\ns_denorm_mode 15",
                        0, a, b, 0),
             FLUSH(f32, a) + FLUSH(f32, b)))

// Outside IEEE mode, and with denormals flushed. Otherwise the scale is ignored.
#define SCALED(bits, scale) IN_MODE(f32, bits, "v_add_f32 %0, %1, %2 " scale, (f32)a, (f32)b)
EACH(output_scale, i16, f32, ON_GPU(SCALED(0x1c, "mul:2"), (a + b) * 2.0f),
     ON_GPU(SCALED(0x1c, "mul:4"), (a + b) * 4.0f), ON_GPU(SCALED(0x1c, "div:2"), (a + b) / 2.0f),
     ON_GPU(SCALED(0x1c, "clamp div:2"), MEDIAN((a + b) / 2.0f, 0, 1)),
     ON_GPU(SCALED(0x3c, "mul:2"), (f32)(a + b)), ON_GPU(SCALED(0x1f, "mul:2"), (f32)(a + b)))

UNIFORM(initial_mode, u32, u32,
        ON_GPU(S32("s_getreg_b32 %0, hwreg(HW_REG_MODE, 0, 10)", a, b), 0x3f0))

UNIFORM(scalar_flush, f32, f32,
        ON_GFX1151(AS(f32, S32("s_denorm_mode 12\ns_mul_f32 %0, %1, %2\ns_denorm_mode 15",
                               AS(u32, a), AS(u32, b))),
                   FLUSH(f32, FLUSH(f32, a) * FLUSH(f32, b))))
