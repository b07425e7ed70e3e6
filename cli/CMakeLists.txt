# Each cmd_NAME.c defines command_NAME, and main.c includes the list of them.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.c)
set(commands "")
foreach(source IN LISTS sources)
  if(source MATCHES "^cmd_(.*)\\.c$")
    string(APPEND commands "COMMAND(${CMAKE_MATCH_1})\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/commands.inc" CONTENT "${commands}")

add_executable(gaia ${sources})
target_include_directories(gaia PRIVATE "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(gaia PRIVATE cli_headers gaia_builder)
install(TARGETS gaia DESTINATION bin)
