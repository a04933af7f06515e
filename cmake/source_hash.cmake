# Writes source_hash.cpp, with a hash of all the C++ under SOURCE.
file(GLOB_RECURSE files ${SOURCE}/*.cpp ${SOURCE}/*.hpp)
set(hashes "")
foreach(path IN LISTS files)
  file(SHA256 ${path} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
file(WRITE source_hash.cpp "namespace isobit {\nconst char* source_hash() { return \"${hash}\"; }\n}\n")
