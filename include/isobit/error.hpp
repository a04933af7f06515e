#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace isobit {

/// The base of everything that isobit throws. The library stays usable afterwards.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A shape, axis, size or setting that the call cannot take.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// A matrix that is singular, not positive definite or not finite. It is thrown when the result is read.
class LinAlgError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// An element type that the call or the device cannot take.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// An index outside its axis.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// The device is out of memory, or past the limit set for it.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// A device that is missing, or whose driver or compiler failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// Another rank disagrees with this one, has failed, has ended or does not answer; or MPI is missing.
class DistributedError : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read or written, or whose contents are damaged.
class FileError : public Error {
 public:
  /// With the system's `errno`, if that is the cause.
  explicit FileError(const std::string& message, int error_number = 0) : Error(message), error_number_(error_number) {}
  /// The `errno` behind it; 0 for damaged contents.
  int error_number() const { return error_number_; }

 private:
  int error_number_;
};

}  // namespace isobit
#pragma GCC visibility pop
