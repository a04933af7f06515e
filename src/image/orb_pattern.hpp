#pragma once
#include <array>
#include <cstdint>
namespace isobit::image {
inline constexpr std::array<std::int8_t, 1024> orb_pattern{};
}
