#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <isobit/error.hpp>

namespace isobit::io {

/// Throws `error` again, with the function and the path before its cause.
[[noreturn]] void rethrow_for(std::string_view function, const std::string& path, const FileError& error);

/// An open file descriptor, or a negative number.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return number_; }

 private:
  int number_;
};

/// Bytes that are read from their start. Their number is known, so what they claim can be checked before memory is
/// spent. Errors are FileErrors that give the cause alone: the caller adds the function and the path.
class Input {
 public:
  virtual std::uint64_t remaining() const = 0;
  /// Reads exactly `bytes`.
  virtual void read(char* destination, std::size_t bytes) = 0;
  /// Reads `bytes`, or as many as remain.
  std::string read_up_to(std::size_t bytes);
  /// What `read_up_to` would give after `skip` more bytes, which must remain; nothing if it cannot look ahead.
  virtual std::string peek(std::uint64_t /*skip*/, std::size_t /*bytes*/) const { return {}; }

 protected:
  ~Input() = default;
};

/// A regular file.
class InputFile final : public Input {
 public:
  explicit InputFile(const std::string& path);

  std::uint64_t remaining() const override { return size_ - position_; }
  void read(char* destination, std::size_t bytes) override;
  std::string peek(std::uint64_t skip, std::size_t bytes) const override;
  /// So many must remain.
  void skip(std::uint64_t bytes) { position_ += bytes; }

 private:
  void read_at(std::uint64_t position, char* destination, std::size_t bytes) const;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
};

/// Makes `parts` the contents of `path`, all at once or not at all. A symbolic link is followed, and a file that exists
/// keeps its permissions. A pipe or device is simply written to. Errors are as InputFile's.
void replace_file(const std::string& path, const std::vector<std::string_view>& parts);

}  // namespace isobit::io
