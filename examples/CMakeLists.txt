add_executable(black_scholes black_scholes.cpp)
target_link_libraries(black_scholes PRIVATE isobit::isobit)
