# The source archive: cpack --config build/CPackSourceConfig.cmake
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_GENERATOR TGZ)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME isobit-${PROJECT_VERSION})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})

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
