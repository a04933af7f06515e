// A team transforms a few lines side by side. Its stages work in place, which leaves the frequencies in digit-reversed
// order until they are written. On the host a lane is a line, and rows are transposed on their way in and out. On a
// GPU each stage gives its threads whichever butterflies make their accesses neighbours.
#include "kernels/fourier/fourier.hpp"

#include <optional>

#include <numeric>

#include "kernels/plane.hpp"
#include "math/unit_roots.hpp"

namespace isobit::kernels {
namespace {

using math::Complex;

Complex read_point(const Scope& scope, int input, Value index, Value mask = {}) {
  const auto [real, imag] = scope.builder.load_pair(scope.input(input), index, mask);
  return {real, imag};
}

/// The root of a real transform's frequency `k`, from two tables that start at `input`.
Complex real_root(const Scope& scope, int input, Value k) {
  return math::rotated(read_point(scope, input, k >> log2_of(fine_real_roots)),
                       read_point(scope, input + 1, k & (fine_real_roots - 1)));
}

/// With `z` the transform of the even points plus i times the odd ones, and `w` its conjugate at the opposite
/// frequency, the even points' spectrum is `(z + w) / 2` and the odd points' is `(z - w) / 2i`. This gives their sum
/// and their difference, once the latter is rotated, or does the reverse.
std::array<Complex, 2> untangled(Complex z, Complex opposite, Complex root, Value scale, bool is_reverse) {
  const Complex w{opposite.real, -opposite.imag};
  const Complex even{z.real + w.real, z.imag + w.imag};
  const Complex odd = is_reverse ? math::rotated({w.imag - z.imag, z.real - w.real}, {root.real, -root.imag})
                                 : math::rotated({z.imag - w.imag, w.real - z.real}, root);
  return {Complex{(even.real + odd.real) * scale, (even.imag + odd.imag) * scale},
          Complex{(even.real - odd.real) * scale, (even.imag - odd.imag) * scale}};
}

/// Which index the lines of a team differ in.
enum class Lines : std::uint8_t {
  inner,   ///< Lines are neighbours where they are read and where they are written.
  spread,  ///< They are neighbours where they are read, and written as rows.
  outer,   ///< They are rows.
};

struct PassForm {
  int length;
  int width;  ///< The lines of a team.
  int team;
  Lines lines;
  bool on_host;
  bool rotates;
  bool has_gaps;
};

struct PassWords {
  Word spread;
  Word inner;
  Word count;  ///< Of the lines along their index.
  Divisor by_teams;
  Divisor by_spread;
  Word sign;  ///< A backward transform is a forward one between two conjugations.
  Word scale;
  Word real_scale;
};

class Pass {
 public:
  Pass(Scope& scope, const PassForm& form, const Radices& radices, const PassWords& words, FourierPass::Real real)
      : scope_(scope), builder_(scope.builder), form_(form), real_(real), radices_(radices), words_(words) {
    const auto [above, team] = scope.divide(builder_.y(), words.by_teams);
    first_line_ = team * form.width;
    outer_ = above;
    if (form.lines == Lines::inner) std::tie(outer_, offset_) = std::tuple_cat(scope.divide(above, words.by_spread));
    if (form.on_host || radices.size() > 1 || real == FourierPass::Real::to_half)
      plane_.emplace(builder_, dtype_, pitch_ * form.width);
  }

  void run() {
    const bool reads_rows = form_.lines == Lines::outer;
    const bool writes_rows = form_.lines != Lines::inner;
    if (form_.on_host && reads_rows) read_rows();
    int block = form_.length;
    int roots = 0;
    for (std::size_t i = 0; i < radices_.size(); roots += block, block /= radices_[i++]) {
      const Stage stage{
          radices_[i], block / radices_[i], roots, i == 0 && !(form_.on_host && reads_rows),
          i + 1 == radices_.size() && !(form_.on_host && writes_rows) && real_ != FourierPass::Real::to_half};
      if (i != 0) builder_.barrier();
      each_butterfly(form_.length / stage.radix, stage.writes ? writes_rows : reads_rows,
                     [&](Value line, Value number, Value busy) { butterfly(stage, line, number, busy); });
    }
    if (form_.on_host && writes_rows) write_rows();
    if (real_ == FourierPass::Real::to_half) write_half();
  }

 private:
  struct Stage {
    int radix;
    int span;   ///< Between the points of a butterfly.
    int roots;  ///< Where its table starts.
    bool reads;
    bool writes;
  };

  static std::array<Value, 2> split(Value index, int divisor) {
    if (std::has_single_bit(static_cast<unsigned>(divisor))) return {index >> log2_of(divisor), index & (divisor - 1)};
    const Value quotient = convert(convert(index, ir::Type::u32) / divisor, index.type());
    return {quotient, index - quotient * divisor};
  }

  /// Where frequency `k` lies after the stages.
  Value place_of(Value k) const {
    Value place = scope_.index(0);
    int span = form_.length;
    for (const int radix : radices_) {
      const auto [rest, digit] = split(k, radix);
      place = place + digit * (span /= radix);
      k = rest;
    }
    return place;
  }

  /// Each block of the second stage is followed by a gap, so that powers of two do not meet in one bank or cache set.
  Value padded(Value place) const {
    return form_.has_gaps ? place + split(place, form_.length / radices_[0])[0] : place;
  }
  Value slot(Value line, Value padded_place) const {
    return form_.on_host ? padded_place * form_.width + line : line * pitch_ + padded_place;
  }

  Value exists(Value line) const { return first_line_ + line < scope_[words_.count]; }

  Value source_of(Value line, Value point) const {
    const Value number = first_line_ + line;
    if (form_.lines == Lines::outer) return number * form_.length + point;
    const Value row = (outer_ * form_.length + point) * scope_[words_.spread];
    return form_.lines == Lines::spread ? row + number : (row + offset_) * scope_[words_.inner] + number;
  }

  Complex source(Value line, Value point) const {
    if (real_ != FourierPass::Real::from_half) return read_point(scope_, 0, source_of(line, point), exists(line));
    // No real signal has an imaginary part at the two ends.
    const auto half = [&](Value k) {
      const Complex z = read_point(scope_, 0, (first_line_ + line) * (form_.length + 1) + k, exists(line));
      return Complex{select(point == 0, (z.real + z.real) * 0.5, z.real), select(point == 0, 0, z.imag)};
    };
    return untangled(half(point), half(form_.length - point), real_root(scope_, 2, point), scope_[words_.real_scale],
                     true)[0];
  }

  void write_half() const {
    builder_.barrier();
    each_butterfly(
        form_.length, true,
        [&](Value line, Value k, Value busy) {
          const auto point = [&](Value frequency) {
            const Element z = plane_->load(slot(line, padded(place_of(frequency))));
            return Complex{z.real, z.imag};
          };
          const std::array<Complex, 2> results = untangled(point(k), point(select(k == 0, 0, form_.length - k)),
                                                           real_root(scope_, 2, k), scope_[words_.real_scale], false);
          const Value at = (first_line_ + line) * (form_.length + 1) + k;
          const Value live = both(exists(line), busy);
          builder_.store_pair(scope_.output(0), at, results[0].real, results[0].imag, live);
          builder_.store_pair(scope_.output(0), at + form_.length, results[1].real, results[1].imag, live & (k == 0));
        },
        4);
  }

  Element taken(Complex z) const { return {dtype_, z.real, z.imag * scope_[words_.sign]}; }

  void write(Value line, Value k, Complex z, Value live) const {
    const Value number = first_line_ + line;
    const Value offset = form_.lines == Lines::inner ? offset_ : number;
    if (form_.rotates) {
      // A line past the end takes the rotations of the last one.
      const Value row = min(offset, scope_[words_.spread] - 1);
      const Value in_table = form_.on_host && form_.lines != Lines::inner ? k < form_.length : Value();
      const Complex coarse = read_point(scope_, 2, (row >> log2_of(fine_rotations)) * form_.length + k, in_table);
      const Complex fine = read_point(scope_, 3, (row & (fine_rotations - 1)) * form_.length + k, in_table);
      z = math::rotated(z, math::rotated(coarse, fine));
    }
    const Value row =
        (form_.lines == Lines::outer ? number : outer_ * scope_[words_.spread] + offset) * form_.length + k;
    builder_.store_pair(scope_.output(0), form_.lines == Lines::inner ? row * scope_[words_.inner] + number : row,
                        z.real * scope_[words_.scale], z.imag * (scope_[words_.scale] * scope_[words_.sign]), live);
  }

  void each_butterfly(int count, bool along_rows, const std::function<void(Value, Value, Value)>& body,
                      int unroll = 1) const {
    if (form_.on_host) return builder_.loop(count, [&](Value number) { body(builder_.x(), number, {}); });
    const int total = count * form_.width;
    builder_.loop(
        ceil_div(total, form_.team),
        [&](Value turn) {
          const Value item = turn * form_.team + builder_.x();
          const auto work = [&](Value own, Value busy) {
            const std::array<Value, 2> digits = split(own, along_rows ? count : form_.width);
            body(digits[along_rows ? 0 : 1], digits[along_rows ? 1 : 0], busy);
          };
          if (total % form_.team == 0) return work(item, {});
          builder_.branch(item < total, [&] { work(min(item, total - 1), item < total); });
        },
        unroll);
  }

  void butterfly(const Stage& stage, Value line, Value number, Value busy) const {
    const bool is_first = stage.roots == 0;
    const auto [block, offset] = split(number, stage.span);
    const Value start = is_first       ? number
                        : stage.writes ? padded(place_of(number))
                                       : padded(block * (stage.span * stage.radix) + offset);
    const auto own = [&](int i) { return slot(line, start + i * (stage.span + (is_first && form_.has_gaps ? 1 : 0))); };
    std::vector<Complex> points(stage.radix);
    for (int i = 0; i < stage.radix; ++i) {
      const Element z = stage.reads ? taken(source(line, number + i * stage.span)) : plane_->load(own(i));
      points[i] = {z.real, z.imag};
    }
    points = math::short_transform(points);
    for (int i = 0; i < stage.radix; ++i) {
      Complex z = points[i];
      if (i != 0 && stage.span != 1)
        z = math::rotated(z, read_point(scope_, 1, offset + (stage.roots + i * stage.span)));
      stage.writes ? write(line, number + i * (form_.length / stage.radix), z, both(exists(line), busy))
                   : plane_->store(own(i), {dtype_, z.real, z.imag}, busy);
    }
  }

  /// The last run may overlap the one before.
  void read_rows() const {
    const int run = std::min(form_.width / 2, static_cast<int>(std::bit_floor(static_cast<unsigned>(form_.length))));
    const Value line = min(builder_.x(), scope_[words_.count] - 1 - first_line_);
    builder_.loop(ceil_div(form_.length, run), [&](Value number) {
      const Value first = min(number * run, form_.length - run);
      const std::vector<Value> parts = builder_.load_run(scope_.input(0), source_of(line, first) * 2, 2 * run);
      for (int i = 0, part = 0; i < run; ++i, part += 2)
        plane_->store(slot(builder_.x(), padded(first + i)), taken({parts[part], parts[part + 1]}));
    });
  }

  void write_rows() const {
    builder_.loop(ceil_div(form_.length, form_.width), [&](Value number) {
      const Value k = number * form_.width + builder_.x();
      const Value in_row = form_.length % form_.width == 0 ? Value() : k < form_.length;
      std::vector<Element> lines;
      plane_->load_run(slot(scope_.index(0), padded(place_of(min(k, form_.length - 1)))), form_.width, lines);
      for (int i = 0; i < form_.width; ++i)
        write(scope_.index(i), k, {lines[i].real, lines[i].imag}, both(exists(scope_.index(i)), in_row));
    });
  }

  Scope& scope_;
  ir::Builder& builder_;
  PassForm form_;
  FourierPass::Real real_;
  const Radices& radices_;
  PassWords words_;
  DType dtype_ = complex_type(scope_.input_type(0));
  int pitch_ = form_.has_gaps ? (form_.length + radices_[0]) | 1 : form_.length;
  Value first_line_;
  Value outer_;
  Value offset_;  // Along the spread.

  std::optional<Plane> plane_;
};

}  // namespace

Routine fourier_pass(const Machine& machine, const FourierPass& pass) {
  const int length = std::reduce(pass.radices.begin(), pass.radices.end(), 1, std::multiplies());
  const std::int64_t size = pass.outer * length * pass.spread * pass.inner;
  const Lines lines = pass.inner > 1 ? Lines::inner : pass.spread > 1 ? Lines::spread : Lines::outer;
  const std::int64_t count = lines == Lines::inner ? pass.inner : lines == Lines::spread ? pass.spread : pass.outer;
  const int bytes = static_cast<int>(itemsize(pass.dtype));
  const auto lines_in = [&](int memory, int line) {
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(memory / bytes / line)));
  };
  // Lines that are read across need neighbours, to fill 64 bytes.
  const int most = lines_in(machine.local_bytes, (length + pass.radices[0]) | 1);
  const int wanted = std::max(lines_in(one_pass_bytes / (machine.has_warps() ? 1 : 2), length),
                              lines == Lines::outer ? 1 : 64 / bytes);
  const int room = std::max(1, std::min(wanted, most));
  const int width = machine.is_host() ? 2 * machine.vector_bytes / bytes
                                      : power_of_two_from(count, std::min(room, 16), std::min(room, ir::block_threads));
  const int team = machine.is_host() ? width : machine.team_threads();
  const PassForm form{length, width, team, lines, machine.is_host(), pass.spread > 1, machine.is_host() || most != 0};

  Routine routine("fft", machine.is_host() ? INT64_MAX : 4 * size);
  const bool is_real = pass.real != FourierPass::Real::none;
  routine.depends_on(form, pass.real, pass.radices.size());
  for (const int radix : pass.radices) routine.depends_on(radix);
  routine.inputs.assign(form.rotates || is_real ? 4 : 2, {.dtype = real_type(pass.dtype)});
  routine.writes_parts = true;
  routine.team = team;
  routine.group = machine.is_host() ? 0 : 1;
  routine.grid = {routine.team, size / length / count * ceil_div(count, width)};
  routine.work = routine.grid.y * width * length * 16 * (std::ssize(pass.radices) + 1);
  const PassWords words{
      routine.index(pass.spread),
      routine.index(pass.inner),
      routine.index(count),
      routine.divisor(ceil_div(count, width)),
      routine.divisor(pass.spread),
      routine.number(real_type(pass.dtype), pass.backward ? -1.0 : 1.0),
      routine.number(real_type(pass.dtype), is_real ? 1 : pass.scale),
      routine.number(real_type(pass.dtype), pass.real == FourierPass::Real::to_half ? pass.scale / 2 : pass.scale)};
  routine.body = [=, radices = pass.radices, real = pass.real](Scope& scope) {
    Pass(scope, form, radices, words, real).run();
  };
  return routine;
}

Routine real_pass(const Machine& machine, const RealPass& pass) {
  using Kind = RealPass::Kind;
  const Kind kind = pass.kind;
  const bool has_mirrors = pass.has_mirrors;
  Routine routine("real_fft", machine.is_host() ? INT64_MAX : 4 * pass.rows * (pass.half + 1));
  routine.depends_on(kind, has_mirrors);
  routine.inputs.assign(3, {.dtype = real_type(pass.dtype)});
  routine.writes_parts = true;
  routine.group = machine.is_host() ? 2 * machine.vector_bytes / static_cast<int>(itemsize(pass.dtype)) : 1;
  routine.grid = {ceil_div(pass.half, routine.group) * routine.group, pass.rows};
  routine.work = 32 * pass.rows * pass.half;
  const Word half_word = routine.index(pass.half);
  const Word scale_word = routine.number(real_type(pass.dtype), kind == Kind::from_half ? pass.scale : pass.scale / 2);

  routine.body = [=](Scope& scope) {
    ir::Builder& builder = scope.builder;
    const Value half = scope[half_word];
    const Value k = builder.x();
    const Value live = k < half;
    const Value at_edge = k == 0;
    const Value row = builder.y();
    const Value mirror = has_mirrors ? convert(scope.read(3, row).real, row.type()) : row;
    const Value source_pitch = kind == Kind::from_half ? half + 1 : half;
    const auto edge = [&](Value from, Value column) { return read_point(scope, 0, from * source_pitch + column); };
    // No real signal has the part of an edge that is not Hermitian.
    const auto hermitian = [&](Value from, Value other, Value column) {
      const Complex a = edge(from, column);
      const Complex b = edge(other, column);
      return Complex{(a.real + b.real) * 0.5, has_mirrors ? (a.imag - b.imag) * 0.5 : like(a.imag, 0)};
    };
    const auto patched = [&](Complex usual, const std::function<Complex()>& on_edge) {
      return Complex{rarely(
                         at_edge, [&] { return on_edge().real; }, usual.real),
                     rarely(
                         at_edge, [&] { return on_edge().imag; }, usual.imag)};
    };
    const Value zero = scope.index(0);
    Complex z = read_point(scope, 0, row * source_pitch + k, live);
    if (kind == Kind::from_half) z = patched(z, [&] { return hermitian(row, mirror, zero); });
    const Complex opposite = patched(read_point(scope, 0, mirror * source_pitch + half - k, live & !at_edge), [&] {
      return kind == Kind::from_half ? hermitian(mirror, row, half) : edge(mirror, zero);
    });

    const std::array<Complex, 2> results =
        untangled(z, opposite, real_root(scope, 1, k), scope[scale_word], kind == Kind::from_half);
    const Value at = row * (kind == Kind::from_half ? half : kind == Kind::to_half ? half + 1 : 2 * half) + k;
    builder.store_pair(scope.output(0), at, results[0].real, results[0].imag, live);
    const auto write_upper = [&](Value mask) {
      builder.store_pair(scope.output(0), at + half, results[1].real, results[1].imag, mask);
    };
    if (kind == Kind::to_whole) write_upper(live);
    if (kind == Kind::to_half) builder.branch(at_edge, [&] { write_upper(at_edge); });
  };
  return routine;
}

}  // namespace isobit::kernels
