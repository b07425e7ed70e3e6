set(GAIA_TEST_DEPS "${PROJECT_BINARY_DIR}/deps" CACHE PATH "Where tests/deps/*.sh put their tools")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(environment "GAIA_BUILD_DIR=${PROJECT_BINARY_DIR}" "GAIA_TEST_DEPS=${GAIA_TEST_DEPS}"
                PYTHONDONTWRITEBYTECODE=1)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

gaia_headers(tests tests)

# A program linked with every layer, and with the simulator if its name starts with sim_.
function(gaia_test_program name)
  add_executable(${name} ${ARGN})
  target_compile_definitions(${name} PRIVATE "GAIA_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
  target_link_libraries(${name} PRIVATE gaia_builder tests_headers)
  if(name MATCHES "^sim_")
    target_link_libraries(${name} PRIVATE gaia_sim)
  endif()
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS unit_tests)
  cmake_path(GET source STEM name)
  gaia_test_program(${name} "${source}")
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA)
  # cmocka 2 deprecates assertions whose successors 1.1 lacks.
  target_compile_options(${name} PRIVATE -Wno-deprecated-declarations)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT "${environment}")
endforeach()

# The simulator as a GPU for ROCm's real runtime.
add_library(gpu_model MODULE gpu_model/driver.c gpu_model/kernels.c)
set_target_properties(gpu_model PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(gpu_model PRIVATE gaia_sim tests_headers)
target_link_options(gpu_model PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
add_library(gpu_model_pacer MODULE gpu_model/pacer.c)

file(GLOB e2e_tests CONFIGURE_DEPENDS e2e/test_*.py)
foreach(source IN LISTS e2e_tests)
  cmake_path(GET source STEM name)
  add_test(NAME ${name} COMMAND "${GAIA_TEST_DEPS}/venv/bin/python" -m pytest -q -rs
                                -p no:cacheprovider "${source}")
  set_tests_properties(${name} PROPERTIES LABELS e2e ENVIRONMENT "${environment}")
endforeach()

# A fuzz target defines LLVMFuzzerTestOneInput. Here a driver feeds it seeded mutations of the
# files in fuzz/corpus/NAME; docs/development.md shows how to run it under libFuzzer.
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/*_fuzz.c)
foreach(source IN LISTS fuzz_targets)
  cmake_path(GET source STEM name)
  if(GAIA_LIBFUZZER)
    gaia_test_program(${name} "${source}")
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    gaia_test_program(${name} "${source}" fuzz/driver.c)
    add_test(NAME ${name} COMMAND ${name} "${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus/${name}")
    set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT "${environment}")
  endif()
endforeach()
