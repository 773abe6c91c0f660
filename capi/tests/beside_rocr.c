// Compiled as C and as C++: the header comes twice, beside ROCr's, and a call links.

#include <hsadrv.h>

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <hsadrv.h>

// Programs that were built against the first release depend on these.
typedef char argument_is_final[sizeof(hsadrv_argument_t) == 32 ? 1 : -1];
typedef char condition_is_final[sizeof(hsadrv_condition_t) == 24 ? 1 : -1];

int main(void) { return hsadrv_gpu_trim(NULL) == HSADRV_ERROR_INVALID_ARGUMENT ? 0 : 1; }
