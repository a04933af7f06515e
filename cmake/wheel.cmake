# What a wheel holds beside the Python files. build_backend.py then adds the libraries that these link.

# Sets `variable` to the list that llvm-config prints.
function(isobit_ask_llvm variable)
  execute_process(COMMAND ${ISOBIT_LLVM_CONFIG} --link-static ${ARGN}
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

# A small LLVM: the functions that the CPU back end names, for this architecture, and only the code that they reach. It
# exports nothing else, so it can share a process with any other LLVM.
isobit_ask_llvm(version --version)
isobit_ask_llvm(archives --libfiles nativecodegen irreader passes)
isobit_ask_llvm(system_libraries --system-libs)
set(user ${PROJECT_SOURCE_DIR}/src/backend/cpu/llvm.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${user})
file(READ ${user} text)
string(REGEX MATCHALL "\"LLVM[A-Za-z]+\"" functions "${text}")
list(TRANSFORM functions REPLACE "\"" "")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(architecture AArch64)
else()
  set(architecture X86)
endif()
foreach(part TargetInfo Target TargetMC AsmPrinter)
  list(APPEND functions LLVMInitialize${architecture}${part})
endforeach()
file(CONFIGURE OUTPUT llvm.map CONTENT "{ global: ${functions}; local: *; };")
# glibc has had arc4random only since 2.36. With its own, the wheel also suits Ubuntu 22.04.
file(CONFIGURE OUTPUT llvm.cpp CONTENT
  "#include <random>\nextern \"C\" unsigned arc4random() noexcept { return std::random_device()(); }\n")
list(TRANSFORM functions PREPEND LINKER:--require-defined=)

add_library(isobit_llvm MODULE ${PROJECT_BINARY_DIR}/llvm.cpp)
set_target_properties(isobit_llvm PROPERTIES OUTPUT_NAME isobit-LLVM-${version} LINK_DEPENDS ${PROJECT_BINARY_DIR}/llvm.map)
target_link_libraries(isobit_llvm PRIVATE ${archives} ${system_libraries})
target_link_options(isobit_llvm PRIVATE ${functions}
  LINKER:--version-script=${PROJECT_BINARY_DIR}/llvm.map,--gc-sections,--as-needed,--no-undefined,--strip-all)

# A wheel holds no links, so the library is there once, under a name with no version.
set_property(TARGET isobit PROPERTY VERSION)
set_property(TARGET isobit PROPERTY SOVERSION)
set_target_properties(isobit_python isobit_tool PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS isobit isobit_llvm isobit_python isobit_tool DESTINATION isobit)
install(DIRECTORY ${PROJECT_BINARY_DIR}/python/isobit/_core DESTINATION isobit)

# The notices of the others' code in the wheel, where the system has them as Debian does.
set(notices_folder ${SKBUILD_METADATA_DIR}/licenses/bundled)
foreach(pattern llvm-*-dev libbz2-* libcli11-dev libfmt-dev libgmp10 libjpeg*-turbo* libmpfr-dev libpng-dev libprotozero-dev
    libssl3* libtinfo6 libxxhash-dev libzip-dev nlohmann-json3-dev)
  file(GLOB notices /usr/share/doc/${pattern}/copyright)
  if(notices)
    list(GET notices -1 notice)
    file(REAL_PATH ${notice} notice)
    string(REGEX REPLACE "[-*0-9].*" "" name ${pattern})
    install(FILES ${notice} DESTINATION ${notices_folder} RENAME ${name})
  endif()
endforeach()
# Debian's notices only point at these texts.
foreach(text Apache-2.0 GPL-3 LGPL-3)
  install(FILES /usr/share/common-licenses/${text} DESTINATION ${notices_folder} OPTIONAL)
endforeach()
file(GLOB notice ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${notice} DESTINATION ${notices_folder} RENAME nanobind)
# nanobind holds robin_map, whose notice is the first comment of its header.
file(READ ${nanobind_DIR}/../ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "#ifndef" length)
string(SUBSTRING "${header}" 0 ${length} notice)
file(WRITE ${PROJECT_BINARY_DIR}/robin_map "${notice}")
install(FILES ${PROJECT_BINARY_DIR}/robin_map DESTINATION ${notices_folder})
