// Arrays in the forms that kernels want them in.
#pragma once

#include <functional>

#include <isobit/array.hpp>

namespace isobit::nn {

/// What `make` gives, which depends on the values of `weights` and on `key` alone. It is kept with them for next time.
Array prepared(const Array& weights, const std::string& key, const std::function<Array()>& make);

/// Has `x` stored in a texture with its channels along `axis`, unless it is stored already.
void prefer_texture(const Array& x, int axis);

}  // namespace isobit::nn
