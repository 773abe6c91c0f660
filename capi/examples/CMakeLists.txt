cmake_minimum_required(VERSION 3.13)
project(saxpy C)

find_package(hsadrv 0.1 REQUIRED)

add_executable(saxpy saxpy.c)
target_link_libraries(saxpy PRIVATE hsadrv::hsadrv)

add_executable(saxpy-static saxpy.c)
target_link_libraries(saxpy-static PRIVATE hsadrv::static)
