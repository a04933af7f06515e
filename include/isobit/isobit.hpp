#pragma once

#include <isobit/array.hpp>
#include <isobit/control.hpp>
#include <isobit/creation.hpp>
#include <isobit/device.hpp>
#include <isobit/dtype.hpp>
#include <isobit/elementwise.hpp>
#include <isobit/error.hpp>
#include <isobit/interop.hpp>
#include <isobit/io.hpp>
#include <isobit/kernel.hpp>
#include <isobit/manipulation.hpp>
#include <isobit/random.hpp>
#include <isobit/reduction.hpp>
#include <isobit/type_info.hpp>
