# Gaia under FetchContent or add_subdirectory(). It is a tool of the build and no part of the
# product, so it is built apart, where the project's compiler, flags and install rules do not reach.
set(GAIA_CMAKE_OPTIONS "" CACHE STRING "Options for configuring Gaia's own build")
set(tools "${CMAKE_CURRENT_BINARY_DIR}/tools")
string(REPLACE " Multi-Config" "" generator "${CMAKE_GENERATOR}")
set(clean "${CMAKE_COMMAND}" -E env --unset=CC --unset=CFLAGS --unset=LDFLAGS --unset=CMAKE_TOOLCHAIN_FILE)

execute_process(
  COMMAND ${clean} "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_SOURCE_DIR}" -B "${tools}" -G "${generator}"
          "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}"
          -DCMAKE_BUILD_TYPE=Release ${GAIA_CMAKE_OPTIONS}
  RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
if(failed)
  message(FATAL_ERROR "Gaia cannot be configured. It needs the packages that "
          "${CMAKE_CURRENT_SOURCE_DIR}/packaging/packages lists.\n${log}")
endif()

include(ProcessorCount)
ProcessorCount(cores)
if(NOT cores)
  set(cores 1)
endif()
file(GLOB_RECURSE sources agent/* base/* builder/* cache/* cli/* cmake/* compiler/* eval/* kernel/* sim/*
     wrapper/*)
add_custom_command(OUTPUT built.stamp
                   COMMAND ${clean} --unset=MAKEFLAGS "${CMAKE_COMMAND}" --build "${tools}" --parallel ${cores}
                   COMMAND "${CMAKE_COMMAND}" -E touch built.stamp
                   DEPENDS ${sources} COMMENT "Building Gaia" USES_TERMINAL VERBATIM)
add_custom_target(gaia-tools DEPENDS built.stamp)

set(Gaia_DIR "${tools}/lib/cmake/Gaia" CACHE PATH "The folder of GaiaConfig.cmake" FORCE)
include("${Gaia_DIR}/GaiaConfig.cmake")
