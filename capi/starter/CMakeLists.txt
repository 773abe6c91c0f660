cmake_minimum_required(VERSION 3.18)
project(starter C)

find_package(hsadrv 0.1 REQUIRED)

set(GPU_TARGETS "gfx90a;gfx942;gfx1100" CACHE STRING "The processors to compile kernels for")
set(GPU_COMPILER "amdclang;clang-19;clang" CACHE STRING "Names or paths of a clang for AMD GPUs")

unset(clang CACHE)
find_program(clang NAMES ${GPU_COMPILER} HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin REQUIRED)

# AMD's bitcode for math and work-item functions. Its LLVM must be no newer than clang's.
find_path(GPU_DEVICE_LIBRARIES ockl.bc HINTS ENV HIP_DEVICE_LIB_PATH ENV ROCM_PATH /opt/rocm
          ENV CONDA_PREFIX PATH_SUFFIXES amdgcn/bitcode lib/amdgcn/bitcode
          DOC "The folder that has ockl.bc")
if(NOT GPU_DEVICE_LIBRARIES)
  message(FATAL_ERROR "AMD's device libraries were not found. Install rocm-device-libs, and set "
                      "HIP_DEVICE_LIB_PATH to the folder that has ockl.bc.")
endif()

# From clang 19 on, OpenCL's printf links only with this option, which older clangs refuse.
set(link_late -Xclang -mlink-builtin-bitcode-postopt)
execute_process(COMMAND "${clang}" ${link_late} -fsyntax-only -x c /dev/null
                RESULT_VARIABLE is_refused ERROR_QUIET)
if(is_refused)
  unset(link_late)
endif()

# One code object for each processor, such as gfx942.hsaco.
foreach(processor IN LISTS GPU_TARGETS)
  add_custom_command(
    OUTPUT ${processor}.hsaco
    COMMAND "${clang}" -target amdgcn-amd-amdhsa -mcpu=${processor} -cl-std=CL2.0 -O2
            -mcode-object-version=5 "--rocm-device-lib-path=${GPU_DEVICE_LIBRARIES}" ${link_late}
            "${CMAKE_CURRENT_SOURCE_DIR}/kernels.cl" -o ${processor}.hsaco
    DEPENDS kernels.cl
    VERBATIM)
  list(APPEND code_objects ${processor}.hsaco)
endforeach()
add_custom_target(kernels DEPENDS ${code_objects})

add_executable(starter main.c)
add_dependencies(starter kernels)
target_link_libraries(starter PRIVATE hsadrv::hsadrv)
target_compile_definitions(starter PRIVATE "KERNEL_FOLDER=\"${CMAKE_CURRENT_BINARY_DIR}\"")
