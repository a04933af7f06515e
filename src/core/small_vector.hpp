#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

namespace isobit {

/// A vector that holds up to `N` elements without allocating. A launch has a few microseconds for all of its shapes.
template <class T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() = default;
  SmallVector(std::size_t count, const T& value) { resize(count, value); }
  SmallVector(std::initializer_list<T> values) : SmallVector(std::span<const T>(values)) {}
  explicit SmallVector(std::span<const T> values) {
    for (const T& value : values) push_back(value);
  }
  SmallVector(const SmallVector& other) : SmallVector(std::span<const T>(other)) {}
  SmallVector(SmallVector&& other) noexcept { swap(other); }
  SmallVector& operator=(SmallVector other) noexcept {
    swap(other);
    return *this;
  }
  ~SmallVector() { delete[] heap_; }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return heap_ != nullptr ? heap_ : local_.data(); }
  const T* data() const { return heap_ != nullptr ? heap_ : local_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  T& back() { return data()[size_ - 1]; }
  const T& back() const { return data()[size_ - 1]; }

  void push_back(T value) {
    if (size_ == capacity_) grow();
    data()[size_++] = std::move(value);
  }
  /// Adds a default value. Filling that in is quicker than copying a struct that has just been put together.
  T& emplace_back() {
    if (size_ == capacity_) grow();
    return data()[size_++];
  }
  void pop_back() { data()[--size_] = T(); }
  void resize(std::size_t count, const T& value = T()) {
    while (size_ > count) pop_back();
    while (size_ < count) push_back(value);
  }
  void clear() { resize(0); }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  void swap(SmallVector& other) noexcept {
    std::swap(local_, other.local_);
    std::swap(heap_, other.heap_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  [[gnu::noinline]] void grow() {
    T* larger = new T[std::size_t{2} * capacity_]();
    std::move(begin(), end(), larger);
    delete[] heap_;
    heap_ = larger;
    capacity_ *= 2;
  }

  std::array<T, N> local_{};
  T* heap_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = N;
};

}  // namespace isobit
