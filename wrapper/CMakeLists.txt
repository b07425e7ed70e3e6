# gaia-cc starts once for every compile, so the link must drop each library that it does not call.
add_executable(gaia-cc main.c)
target_link_libraries(gaia-cc PRIVATE gaia_wrapper)
target_link_options(gaia-cc PRIVATE LINKER:--gc-sections)
install(TARGETS gaia-cc DESTINATION bin)
