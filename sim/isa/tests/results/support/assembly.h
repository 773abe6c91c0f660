// Single instructions that the compiler seldom or never picks, each beside its documented meaning.
#pragma once

#include "arithmetic.h"

// Where a processor lacks an instruction, it computes the meaning as the host does. What is on
// one processor is on its successors too.
#define LACKING(instruction, meaning) (meaning)
#ifdef __GFX9__
#define ON_CDNA ON_GPU
#define ON_RDNA LACKING
#else
#define ON_CDNA LACKING
#define ON_RDNA ON_GPU
#endif
#if defined(__GFX11__) || defined(__GFX12__)
#define ON_GFX11 ON_GPU
#define BEFORE_GFX11 LACKING
#define RENAMED(before, since) since
#else
#define ON_GFX11 LACKING
#define BEFORE_GFX11 ON_GPU
#define RENAMED(before, since) before
#endif
#if defined(__gfx942__) || defined(__gfx950__)
#define ON_GFX942 ON_GPU
#else
#define ON_GFX942 LACKING
#endif
#ifdef __gfx950__
#define ON_GFX950 ON_GPU
#else
#define ON_GFX950 LACKING
#endif
#if defined(__gfx1151__) || defined(__GFX12__)
#define ON_GFX1151 ON_GPU
#else
#define ON_GFX1151 LACKING
#endif
#ifdef __GFX12__
#define ON_GFX12 ON_GPU
#define BEFORE_GFX12 LACKING
#define ON_GFX10_AND_11 LACKING
#else
#define ON_GFX12 LACKING
#define BEFORE_GFX12 ON_GPU
#define ON_GFX10_AND_11 ON_RDNA
#endif

// As a mask with a bit for each lane.
#if LANES == 32
#define VCC "vcc_lo"
#else
#define VCC "vcc"
#endif

// Packs two small integers as bf16.
#define BRAIN_FLOATS(x, y) (AS(u32, (f32)(x)) >> 16 | AS(u32, (f32)(y)))

// The compiler does not see hazards inside assembly, so real hardware would need this pause.
#define PAUSED(text) "s_nop 4\n" text "\ns_nop 4\n"

// In `text`, %0 is the result and starts as `old`. The sources are %1, %2 and %3.
#define VECTOR_ASM(Out, text, old, x, y, z)                                                        \
  ({                                                                                               \
    Out result = (old);                                                                            \
    __asm__ volatile(PAUSED(text) : "+&v"(result) : "v"(x), "v"(y), "v"(z) : "vcc", "memory");     \
    result;                                                                                        \
  })
#define V(text, x, y, z) VECTOR_ASM(u32, text, 0, x, y, z)

#define IN_SCALAR(x)                                                                               \
  ((typeof(x))((u64)(u32)__builtin_amdgcn_readfirstlane((u32)((u64)(x) >> 32)) << 32 |             \
               (u32)__builtin_amdgcn_readfirstlane((u32)(x))))

// The same for the scalar unit, with two sources.
#define SCALAR_ASM(Out, text, old, x, y)                                                           \
  ({                                                                                               \
    Out result = IN_SCALAR((Out)(old));                                                            \
    __asm__ volatile(PAUSED(text)                                                                  \
                     : "+&s"(result)                                                               \
                     : "s"(IN_SCALAR(x)), "s"(IN_SCALAR(y))                                        \
                     : "scc", "vcc");                                                              \
    result;                                                                                        \
  })
#define S32(text, x, y) SCALAR_ASM(u32, text, 0, x, y)
#define S64(text, x, y) SCALAR_ASM(u64, text, 0, x, y)
// What `text` leaves in SCC.
#define SCC(text, x, y) S32(text "\ns_cselect_b32 %0, 1, 0", x, y)
