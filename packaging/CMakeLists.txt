# Manual pages, shell completion, and the packages that `cpack` makes.
set(pages "${PROJECT_BINARY_DIR}/share/man/man1")
add_custom_command(OUTPUT "${pages}/gaia.1"
                   COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/write-pages" "$<TARGET_FILE:gaia>" "${pages}"
                   DEPENDS gaia write-pages VERBATIM)
add_custom_target(manual ALL DEPENDS "${pages}/gaia.1")

configure_file(fetch-rocm "${PROJECT_BINARY_DIR}/lib/gaia/fetch-rocm" COPYONLY)
install(PROGRAMS fetch-rocm DESTINATION lib/gaia)
install(DIRECTORY "${pages}" DESTINATION share/man)
install(FILES gaia-cc.1 DESTINATION share/man/man1)
install(FILES gaia.bash DESTINATION share/bash-completion/completions RENAME gaia)
install(FILES gaia.zsh DESTINATION share/zsh/vendor-completions RENAME _gaia)
install(FILES gaia.fish DESTINATION share/fish/vendor_completions.d)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs/" DESTINATION share/doc/gaia)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME gaia)
set(CPACK_PACKAGE_CONTACT "Gaia maintainers" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION "Gaia searches for faster versions of marked HIP kernels during a build,
checks them against the originals, and compiles the best one in.")
set(CPACK_PACKAGE_FILE_NAME "gaia-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "hipcc, g++, libllvm22")
set(CPACK_OUTPUT_CONFIG_FILE "${PROJECT_BINARY_DIR}/CPackConfig.cmake")
include(CPack)
