# No contract is written here or in the sources: the build runs each program and records one.
cmake_minimum_required(VERSION 3.21)
project(GaiaRecordedExample LANGUAGES CXX)

set(GPU_TARGET gfx90a CACHE STRING "The GPU to compile for")
add_compile_options(--offload-arch=${GPU_TARGET})
add_link_options(--offload-arch=${GPU_TARGET})

add_executable(spmm spmm.cpp)
add_executable(tone tone.cpp)

find_package(Gaia REQUIRED)
gaia_optimize_kernel(spmm KERNEL spmm RUN 8192)
gaia_optimize_kernel(tone KERNEL tone_map)
