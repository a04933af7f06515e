add_executable(black_scholes black_scholes.cpp)
target_link_libraries(black_scholes PRIVATE isobit::isobit)
add_executable(stencil stencil.cpp)
target_link_libraries(stencil PRIVATE isobit::isobit)
