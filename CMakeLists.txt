cmake_minimum_required(VERSION 3.21)
if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(cmake/Subproject.cmake)
  return()
endif()
project(Gaia VERSION 0.1.0 DESCRIPTION "GPU kernel optimiser for HIP" LANGUAGES C)

option(GAIA_TESTS "Build the tests and benchmarks" OFF)
option(GAIA_WERROR "Treat warnings as errors" OFF)
option(GAIA_LIBFUZZER "Link the fuzz targets with libFuzzer (needs clang)" OFF)
option(GAIA_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree has the layout of the installed one, which base/install.h relies on.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_compile_definitions(_GNU_SOURCE "GAIA_VERSION=\"${PROJECT_VERSION}\"")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers -Wno-format-truncation
                    "$<$<BOOL:${GAIA_WERROR}>:-Werror>")
add_link_options(LINKER:--as-needed)
if(GAIA_LIBFUZZER)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(GAIA_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf mpack)
pkg_check_modules(INFLATE REQUIRED IMPORTED_TARGET zlib libzstd)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(SYSTEM REQUIRED IMPORTED_TARGET inih libseccomp)

file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     agent/* builder/* cache/* cli/* compiler/* eval/* kernel/* wrapper/*)
list(FILTER assets INCLUDE REGEX "/(assets|knowledge)/")
list(FILTER assets EXCLUDE REGEX "__pycache__")
list(JOIN assets "\n" asset_lines)
file(CONFIGURE OUTPUT generated/assets.txt CONTENT "${asset_lines}\n")
add_custom_command(
  OUTPUT generated/assets.c
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -DLIST=generated/assets.txt
          -DOUTPUT=generated/assets.c -P "${PROJECT_SOURCE_DIR}/cmake/EmbedAssets.cmake"
  DEPENDS ${assets} "${PROJECT_BINARY_DIR}/generated/assets.txt" cmake/EmbedAssets.cmake
  VERBATIM)

# The source root is on no include path. A target sees the headers of its own folder and of the
# layers that it links, each through a folder of links, so an include that points up does not compile.
function(gaia_headers name)
  foreach(path IN LISTS ARGN)
    cmake_path(GET path PARENT_PATH parent)
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/headers/${name}/${parent}")
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${path}" "${PROJECT_BINARY_DIR}/headers/${name}/${path}" SYMBOLIC)
  endforeach()
  add_library(${name}_headers INTERFACE)
  target_include_directories(${name}_headers INTERFACE "${PROJECT_BINARY_DIR}/headers/${name}")
endfunction()

# A layer is a static library of one folder, less the parts that are programs of their own.
function(gaia_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/(main|preload|assets|knowledge)/|/main\\.c$")
  gaia_headers(${name} ${name})
  add_library(gaia_${name} STATIC ${sources})
  target_link_libraries(gaia_${name} PUBLIC ${name}_headers ${ARGN})
endfunction()

gaia_headers(sim sim)
gaia_headers(sim_control sim/control.h sim/environment.h)
gaia_headers(cli cli)
gaia_layer(base PkgConfig::XXHASH PkgConfig::JANSSON PkgConfig::CURL PkgConfig::SODIUM PkgConfig::SYSTEM
           Threads::Threads m ${CMAKE_DL_LIBS})
target_sources(gaia_base PRIVATE "${PROJECT_BINARY_DIR}/generated/assets.c")
gaia_layer(kernel gaia_base PkgConfig::ELF PkgConfig::INFLATE)
gaia_layer(cache gaia_kernel PkgConfig::SQLITE)
gaia_layer(compiler gaia_kernel)
gaia_layer(eval gaia_kernel sim_control_headers)
gaia_layer(agent gaia_compiler gaia_eval gaia_cache)
gaia_layer(wrapper gaia_cache)
gaia_layer(builder gaia_agent gaia_wrapper)

foreach(folder IN ITEMS sim eval/runner/main eval/record/preload wrapper cli cmake packaging)
  add_subdirectory(${folder})
endforeach()

if(GAIA_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
