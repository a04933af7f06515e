# Installs the library, its headers, the tool, and the files that find_package(isobit) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/isobit)

install(TARGETS isobit EXPORT isobit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/isobit TYPE INCLUDE)

# Every dependency is private to the shared library, so the exported target is the whole configuration.
install(EXPORT isobit NAMESPACE isobit:: FILE isobitConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/isobitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/isobitConfigVersion.cmake DESTINATION ${package_folder})

if(ISOBIT_BUILD_TOOL)
  file(RELATIVE_PATH library_from_tool ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(isobit_tool PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_tool}")
  install(TARGETS isobit_tool)
endif()
