// Small realistic programs, most of which cooperate through group memory.

#include "arithmetic.h"

#define REDUCTION(name, In, T, combine)                                                            \
  GROUP_KERNEL(name, In, T) {                                                                      \
    SHARED T partial[GROUP_SIZE];                                                                  \
    partial[LOCAL_ID] = a;                                                                         \
    for (u32 half = GROUP_SIZE / 2; half > 0; half /= 2) {                                         \
      barrier();                                                                                   \
      if (LOCAL_ID < half)                                                                         \
        partial[LOCAL_ID] = combine(partial[LOCAL_ID], partial[LOCAL_ID + half]);                  \
    }                                                                                              \
    barrier();                                                                                     \
    YIELD(partial[0], partial[LOCAL_ID]);                                                          \
  }
#define SUM(a, b) ((a) + (b))
REDUCTION(sum_u64, u64, u64, SUM)
REDUCTION(sum_f32, i32, f32, SUM)
REDUCTION(sum_f16, i8, f16, SUM)
REDUCTION(least_i16, i16, i16, MIN)
REDUCTION(greatest_f64, f64, f64, max_f64)

GROUP_KERNEL(prefix_sum, u32, u32) {
  SHARED u32 sums[GROUP_SIZE];
  for (u32 distance = 1; distance < GROUP_SIZE; distance *= 2) {
    sums[LOCAL_ID] = a;
    barrier();
    if (LOCAL_ID >= distance) a += sums[LOCAL_ID - distance];
    barrier();
  }
  YIELD(a);
}

// Neighbouring and far-apart pairs become single instructions with two addresses.
#define STENCIL(T)                                                                                 \
  GROUP_KERNEL(stencil_##T, T, T) {                                                                \
    SHARED T line[4 * GROUP_SIZE];                                                                 \
    u32 i = LOCAL_ID;                                                                              \
    line[i] = a, line[i + 3 * GROUP_SIZE] = b;                                                     \
    line[GROUP_SIZE + 2 * i] = c, line[GROUP_SIZE + 2 * i + 1] = d;                                \
    barrier();                                                                                     \
    YIELD(line[i + 1] - line[i + 4], line[i / 2] ^ line[i / 2 + 320]);                             \
  }
STENCIL(u32)
STENCIL(u64)

GROUP_KERNEL(all_of_group_memory, u32, u32) {
  SHARED u32 words[16384];
  words[LOCAL_ID * 128 + 127] = a;
  barrier();
  YIELD(words[b % GROUP_SIZE * 128 + 127], words[16383]);
}

GROUP_KERNEL(barrier_after_a_wave_ended, u32, u32) {
  SHARED u32 words[64];
  if (LOCAL_ID >= 64) return;
  words[LOCAL_ID] = a;
  barrier();
  YIELD(words[63 - LOCAL_ID]);
}

GROUP_KERNEL(bitonic_sort, i32, i32) {
  SHARED i32 keys[GROUP_SIZE];
  for (u32 run = 2; run <= GROUP_SIZE; run *= 2)
    for (u32 distance = run / 2; distance > 0; distance /= 2) {
      keys[LOCAL_ID] = a;
      barrier();
      i32 other = keys[LOCAL_ID ^ distance];
      a = !(LOCAL_ID & run) == !(LOCAL_ID & distance) ? MIN(a, other) : MAX(a, other);
      barrier();
    }
  YIELD(a);
}

KERNEL(insertion_sort, u64, u64) {
  u64 words[2] = {a ^ b, c + d};
  u8 *bytes = (u8 *)words;
  for (u32 i = 1; i < 16; i++) {
    u8 key = bytes[i];
    u32 j = i;
    for (; j > 0 && bytes[j - 1] > key; j--) bytes[j] = bytes[j - 1];
    bytes[j] = key;
  }
  YIELD(words[0], words[1]);
}

enum { TILE = 8, SIDE = 3 * TILE };
#define TILED(name, In, Out) DISPATCH(name, In, Out, 0, {SIDE, SIDE, 1}, {TILE, TILE, 1})

TILED(transpose, u16, u16) {
  SHARED u16 tile[TILE][TILE + 1];
  u32 x = LOCAL_ID_IN(x), y = LOCAL_ID_IN(y);
  u32 left = GROUP_ID_IN(x) * TILE, top = GROUP_ID_IN(y) * TILE;
  tile[y][x] = OPERAND(u16, (top + y) * SIDE + left + x, 0);
  barrier();
  WRITE_ROW(u16, (left + y) * SIDE + top + x, tile[x][y]);
}

TILED(matrix_product, i16, f32) {
  SHARED f32 left[TILE][TILE], right[TILE][TILE];
  u32 x = LOCAL_ID_IN(x), y = LOCAL_ID_IN(y);
  u32 column = GROUP_ID_IN(x) * TILE + x, row = GROUP_ID_IN(y) * TILE + y;
  f32 sum = 0;
  for (u32 start = 0; start < SIDE; start += TILE) {
    left[y][x] = OPERAND(i16, row * SIDE + start + x, 0) * 0.1f;
    right[y][x] = OPERAND(i16, (start + y) * SIDE + column, 1);
    barrier();
    for (u32 k = 0; k < TILE; k++) sum = FMA(left[y][k], right[k][x], sum);
    barrier();
  }
  WRITE_ROW(f32, row * SIDE + column, sum);
}

GROUP_KERNEL(histogram, u8x4, u32) {
  SHARED u32 bins[GROUP_SIZE];
  bins[LOCAL_ID] = 0;
  barrier();
  for (u32 i = 0; i < 4; i++) __atomic_fetch_add(&bins[a[i] / 2], 1, __ATOMIC_RELAXED);
  barrier();
  __atomic_fetch_add(&common[LOCAL_ID], bins[LOCAL_ID], __ATOMIC_RELAXED);
}

GROUP_KERNEL(n_body, i16, f32) {
  SHARED struct { f32 x, y, z, mass; } bodies[GROUP_SIZE];
  u32 own = LOCAL_ID;
  bodies[own].x = a, bodies[own].y = b, bodies[own].z = c, bodies[own].mass = ABS((f32)d);
  barrier();
  f32 x = 0, y = 0, z = 0;
  for (u32 i = 0; i < GROUP_SIZE; i += 9) {
    f32 dx = bodies[i].x - a, dy = bodies[i].y - b, dz = bodies[i].z - c;
    f32 square = dx * dx + dy * dy + dz * dz + 0.01f;
    f32 pull = bodies[i].mass / (square * __builtin_sqrtf(square));
    x += dx * pull, y += dy * pull, z += dz * pull;
  }
  YIELD(x, y, z);
}

#define MANDELBROT(T)                                                                              \
  KERNEL(mandelbrot_##T, u32, T) {                                                                 \
    T real = (T)(row % 20) * (T)0.125 - 2, imaginary = (T)(row / 20) * (T)0.08, x = 0, y = 0;      \
    u32 steps = 0;                                                                                 \
    for (; steps < 40 && x * x + y * y <= 4; steps++) {                                            \
      T next = x * x - y * y + real;                                                               \
      y = 2 * x * y + imaginary, x = next;                                                         \
    }                                                                                              \
    YIELD(steps, x, y);                                                                            \
  }
MANDELBROT(f16)
MANDELBROT(f32)
MANDELBROT(f64)

KERNEL(crc32, u32, u32) {
  u32 crc = ~0u;
  for (u32 i = 0; i < 1 + a % 12; i++) {
    crc ^= ((GLOBAL const u8 *)&in[row])[i];
    for (u32 bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  YIELD(~crc);
}

KERNEL(fnv_hash, u64, u64) {
  u64 hash = 0xcbf29ce484222325;
  for (u32 i = 0; i < sizeof(Operands); i++)
    hash = (hash ^ ((GLOBAL const u8 *)&in[row])[i]) * 0x100000001b3;
  YIELD(hash);
}

KERNEL(chacha_rounds, u32, u32) {
  for (u32 round = 0; round < 10; round++) {
    a += b, d = __builtin_rotateleft32(d ^ a, 16), c += d, b = __builtin_rotateleft32(b ^ c, 12);
    a += b, d = __builtin_rotateleft32(d ^ a, 8), c += d, b = __builtin_rotateleft32(b ^ c, 7);
  }
  YIELD(a, b, c, d);
}

KERNEL(modular_power, u32, u32) {
  u64 power = 1, base = a, modulus = c | 1;
  for (u32 exponent = b % 256; exponent; exponent /= 2, base = base * base % modulus)
    if (exponent & 1) power = power * base % modulus;
  YIELD(power);
}
