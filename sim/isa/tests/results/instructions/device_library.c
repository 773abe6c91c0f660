// AMD's own math library, against the host's. It leans on instructions that plain C never needs.

#include "kernel.h"

// The host computes in a wider type, so that only the library's error counts.
#define DECLARE(name, ...)                                                                         \
  f32 __ocml_##name##_f32(__VA_ARGS__(f32));                                                       \
  f64 __ocml_##name##_f64(__VA_ARGS__(f64));                                                       \
  f16 __ocml_##name##_f16(__VA_ARGS__(f16));
#define ONE(T) T
#define TWO(T) T, T
#define CALL(name, T, ...)                                                                         \
  ON_GPU(__ocml_##name##_##T(__VA_ARGS__), (T)__builtin_##name##l(__VA_ARGS__))

// The tolerances are those that OpenCL sets. Adding zero hides the sign of a zero, which the
// library loses in expm1, log1p and tanh.
#define FUNCTION(name, ulps, parameters, ...)                                                      \
  DECLARE(name, parameters)                                                                        \
  APPROXIMATE(name##_f16, f16, f16, ulps, CALL(name, f16, __VA_ARGS__) + 0)                        \
  APPROXIMATE(name##_f32, f32, f32, ulps, CALL(name, f32, __VA_ARGS__) + 0)                        \
  APPROXIMATE(name##_f64, f64, f64, ulps, CALL(name, f64, __VA_ARGS__) + 0)

FUNCTION(sin, 4, ONE, a)
FUNCTION(cos, 4, ONE, a)
FUNCTION(tan, 5, ONE, a)
FUNCTION(asin, 4, ONE, a)
FUNCTION(atan2, 6, TWO, a, b)
FUNCTION(tanh, 5, ONE, a)
FUNCTION(exp, 3, ONE, a)
FUNCTION(expm1, 3, ONE, a)
FUNCTION(log, 3, ONE, a)
// It takes the negative double next to zero to +0, which is close but has the other sign.
FUNCTION(log1p, 2, ONE, __builtin_issubnormal(a) ? 0 : a)
FUNCTION(pow, 16, TWO, a, b)
FUNCTION(cbrt, 2, ONE, a)
FUNCTION(hypot, 4, TWO, a, b)
FUNCTION(erf, 16, ONE, a)
FUNCTION(fmod, 0, TWO, a, b)
