// The harness reads an element's kind and width from these names.
#pragma once

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef __int128 i128;
typedef unsigned __int128 u128;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#define VECTOR(type, length) typedef type type##x##length __attribute__((ext_vector_type(length)))
VECTOR(i8, 4);
VECTOR(u8, 4);
VECTOR(i16, 2);
VECTOR(u16, 2);
VECTOR(u16, 4);
VECTOR(i32, 2);
VECTOR(u32, 2);
VECTOR(u32, 4);
VECTOR(u32, 8);
VECTOR(u32, 16);
VECTOR(f16, 2);
VECTOR(f32, 2);

// The bits of a value as another type of the same size.
#define AS(type, value) __builtin_bit_cast(type, value)
