# The Debian package (cpack --config build/CPackConfig.cmake) and the source archive (CPackSourceConfig.cmake).
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME isobit-${PROJECT_VERSION})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The isobit project" CACHE STRING "The maintainer that the Debian package names")
set(CPACK_PACKAGE_DESCRIPTION "A C++20 array library, with its headers and the isobit command. It compiles NumPy-style\ncode at run time, and gives the same bits on every device.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# These are loaded at first use, so no tool finds them by itself.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libllvm15 | libllvm15t64 | libllvm16 | libllvm16t64 | libllvm17t64 | libllvm18 | libllvm19 | libllvm20, libopenblas0")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, openmpi-bin | mpich")

# Build folders and Python's environments are known by what they hold, whatever they are called.
file(GLOB marks ${PROJECT_SOURCE_DIR}/*/CMakeCache.txt ${PROJECT_SOURCE_DIR}/*/pyvenv.cfg)
list(TRANSFORM marks REPLACE "/[^/]*$" "")
set(folders ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${marks})
# CPack matches whole paths against regular expressions.
list(TRANSFORM folders REPLACE "([][+.*?()^$|])" "\\\\\\1")
list(POP_FRONT folders root)
list(REMOVE_ITEM folders ${root})
list(TRANSFORM folders REPLACE "^(.+)$" "^\\1/")
set(CPACK_SOURCE_IGNORE_FILES ${folders} "^${root}/build[^/]*/" "^${root}/\\.git(/|$)"
  "^${root}/(.*/)?(__pycache__|\\.hypothesis|\\.[a-z]+_cache)/")
include(CPack)
