# The package is laid out in the build tree as it is when installed, so either can be found.
include(CMakePackageConfigHelpers)
set(package "${PROJECT_BINARY_DIR}/lib/cmake/Gaia")
configure_file(GaiaConfig.cmake "${package}/GaiaConfig.cmake" COPYONLY)
write_basic_package_version_file("${package}/GaiaConfigVersion.cmake"
                                 COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES GaiaConfig.cmake "${package}/GaiaConfigVersion.cmake" DESTINATION lib/cmake/Gaia)
