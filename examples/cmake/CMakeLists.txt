# cmake -S . -B build -DCMAKE_CXX_COMPILER=hipcc -DCMAKE_PREFIX_PATH=<where Gaia is>
cmake_minimum_required(VERSION 3.21)
project(GaiaExample LANGUAGES CXX)

set(GPU_TARGET gfx90a CACHE STRING "The GPU to compile for")
add_compile_options(--offload-arch=${GPU_TARGET})
add_link_options(--offload-arch=${GPU_TARGET})

add_executable(matmul matmul.cpp)
add_executable(blur blur.cpp)
add_executable(distances distances.cpp)

find_package(Gaia REQUIRED)

# A contract may stand here,
gaia_optimize_kernel(matmul KERNEL matmul CONTRACT
  "m=1..256 n=1..256 k=1..256 a[m*k] b[k*n] c[m*n]
   grid((m+15)/16, (n+15)/16) block(16, 16) at(m=256, n=256, k=256)")

# or in a comment above the kernel.
gaia_optimize_kernel(blur KERNEL blur)
gaia_optimize_kernel(distances KERNEL distances)
