# The runner exports its own hipLaunchKernel and kin, so that a candidate's calls pass through it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(gaia-runner ${sources})
target_compile_options(gaia-runner PRIVATE -Wno-missing-prototypes)
target_link_libraries(gaia-runner PRIVATE gaia_eval)
target_link_options(gaia-runner PRIVATE
                    "LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/exports.list")
set_target_properties(gaia-runner PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/gaia"
                      LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.list")
install(TARGETS gaia-runner DESTINATION lib/gaia)
