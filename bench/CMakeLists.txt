# Each NAME.c here becomes bench/NAME in the build tree; sim_NAME.c is linked with the simulator.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  gaia_test_program(${name} "${source}")
endforeach()
