// The table of cases. A case's number is its place here, and the first 163 keep the names and numbers of ArrayFire's
// profile in the Phoronix Test Suite.
#include "cases/suite.hpp"

#include "cases/workloads.hpp"

namespace tool {
namespace {

using cases::Row;

class Table {
 public:
  void start_group(std::string_view group) { group_ = group; }

  /// Adds the rows in float32; then, if their names have a place for the type, all of them again in float64.
  void add(const std::vector<Row>& rows) {
    for (const Row& row : rows) add(row, ib::float32, "f32");
    for (const Row& row : rows) {
      if (row.name.find("{}") != std::string::npos) add(row, ib::float64, "f64");
    }
  }

  void add_in(const std::vector<Row>& rows, ib::DType dtype, std::string_view tag) {
    for (const Row& row : rows) add(row, dtype, tag);
  }

  void add_integers(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      for (const auto& [dtype, tag] :
           {std::pair(ib::int8, "i8"), {ib::uint8, "u8"}, {ib::int16, "i16"}, {ib::int32, "i32"}, {ib::int64, "i64"}})
        add(row, dtype, tag);
    }
  }

  const std::vector<Case>& cases() const { return cases_; }

 private:
  void add(const Row& row, ib::DType dtype, std::string_view tag) {
    std::string name = row.name;
    if (const std::size_t place = name.find("{}"); place != std::string::npos) name.replace(place, 2, tag);
    cases_.push_back({static_cast<int>(cases_.size()) + 1, name, group_, row.prepare, dtype, row.start, row.tunable});
  }

  std::string group_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> all_cases() {
  using enum cases::Subject;
  Table table;
  table.start_group(main_group);
  table.add({Row{"Accumulate_1D_{}", cases::accumulate_vector}});
  table.add({Row{"Accumulate_2D_{}", cases::accumulate_rows}});
  table.add({Row{"Bandwidth_{}", cases::copy}});
  table.add({Row{"BilateralFilter_{}", cases::bilateral(matrix, 7)}});
  table.add({Row{"Convolve_{}_11x11", cases::convolve(matrix, 11)}, Row{"Convolve_{}_5x5", cases::convolve(matrix, 5)},
             Row{"Convolve_{}_9x9", cases::convolve(matrix, 9)}});
  table.add({
      Row{"Data_{}_CONSTANT", cases::constant},
      Row{"Data_{}_IDENTITY", cases::identity},
      Row{"Data_{}_RANDN", cases::normal},
      Row{"Data_{}_RANDU", cases::uniform},
      Row{"Data_{}_RANGE", cases::range},
  });
  table.add(cases::elementwise_rows());
  table.add({Row{"Erode_{}_5x5", cases::erode(matrix, 5)}});
  table.add({Row{"FFT_1D_{}", cases::fft_vector}});
  table.add({Row{"FFT_2D_{}", cases::fft_matrix}});
  table.add({Row{"GFOR_FOR_LOOP_SUM", cases::sum_slices(cases::Slices::in_a_loop)},
             Row{"GFOR_NO_LOOP_SUM", cases::sum_slices(cases::Slices::at_once)},
             Row{"GFOR_SUM", cases::sum_slices(cases::Slices::batched)}});
  table.add({Row{"Histogram_{}", cases::histogram}});
  table.add({Row{"Image_Bilateral_11x11", cases::bilateral(image, 11)},
             Row{"Image_Bilateral_5x5", cases::bilateral(image, 5)},
             Row{"Image_Bilateral_9x9", cases::bilateral(image, 9)}});
  table.add({Row{"Image_Convolve_11x11", cases::convolve(image, 11)},
             Row{"Image_Convolve_5x5", cases::convolve(image, 5)},
             Row{"Image_Convolve_9x9", cases::convolve(image, 9)}});
  table.add({Row{"Image_Erode_11x11", cases::erode(image, 11)}, Row{"Image_Erode_5x5", cases::erode(image, 5)},
             Row{"Image_Erode_9x9", cases::erode(image, 9)}});
  table.add({Row{"Image_FAST", cases::fast}, Row{"Image_Histogram", cases::histogram_of_image},
             Row{"Image_ORB", cases::orb}});
  table.add({Row{"Image_Resize_Expand_2x", cases::resize(image, 2, false)},
             Row{"Image_Resize_Shrink_2x", cases::resize(image, 0.5, false)}});
  table.add({Row{"Cholesky_{}", cases::cholesky}});
  table.add({Row{"LU_{}", cases::lu}});
  table.add({Row{"MatrixMultiply_{}", cases::multiply}});
  table.add({Row{"MedianFilter_{}_4x4_PAD_SYM", cases::median(true)},
             Row{"MedianFilter_{}_4x4_PAD_ZERO", cases::median(false)}});
  table.add({Row{"PinnedMemory_{}_Bandwidth", cases::upload}});
  table.add({Row{"Expand_2D_{}_AF_INTERP_BILINEAR", cases::resize(matrix, 2, true)},
             Row{"Expand_2D_{}_AF_INTERP_NEAREST", cases::resize(matrix, 2, false)}});
  table.add({Row{"Shrink_2D_{}_AF_INTERP_BILINEAR", cases::resize(matrix, 0.5, true)},
             Row{"Shrink_2D_{}_AF_INTERP_NEAREST", cases::resize(matrix, 0.5, false)}});
  table.add({Row{"Rotate_{}_INTERP_NEAREST", cases::rotate}});
  table.add({Row{"Sort_{}_ASCENDING", cases::sort(false)}, Row{"Sort_{}_DESCENDING", cases::sort(true)}});
  table.add({Row{"Sum_1D_{}", cases::sum_vector}});
  table.add({Row{"Sum_2D_{}", cases::sum_rows}});
  table.add({Row{"Transpose_{}", cases::transpose}});

  table.start_group("axes");
  table.add({
      Row{"Axes_{}_SUM_COLUMNS", cases::sum_columns},
      Row{"Axes_{}_ACCUMULATE_COLUMNS", cases::accumulate_columns},
      Row{"Axes_{}_ADD_ROW", cases::add_row},
      Row{"Axes_{}_ADD_COLUMN", cases::add_column},
      Row{"Axes_{}_ADD_STRIDED", cases::add_strided},
  });

  table.start_group("lines");
  table.add(cases::line_rows());

  table.start_group("programs");
  table.add({
      Row{"BlackScholes", cases::black_scholes},
      Row{"MonteCarlo", cases::monte_carlo},
      Row{"Heat_128x128", cases::heat_small},
      Row{"Heat_128x128_CAPTURED", cases::heat_captured},
      Row{"Heat_M", cases::heat},
      Row{"KMeans", cases::k_means},
      Row{"Softmax", cases::softmax},
      Row{"LayerNorm", cases::layer_norm},
      Row{"ElementWiseSum", cases::add_many},
      Row{"LatticeBoltzmann", cases::lattice_boltzmann},
      Row{"ConjugateGradient", cases::conjugate_gradient},
      Row{"Attention", cases::attention},
      Row{"TrainingStep", cases::training_step},
  });

  table.start_group("overhead");
  table.add({
      Row{"Overhead_Compile", cases::new_expressions, Start::empty_cache},
      Row{"Overhead_DiskCache", cases::new_expressions, Start::filled_cache},
      Row{"Overhead_Cached", cases::cached_expression},
      Row{"Overhead_Queued", cases::queued_expressions},
  });

  table.start_group("extremes");
  table.add({Row{"Extremes_HISTOGRAM_OF_ONE_BIN", cases::histogram_of_one_bin},
             Row{"Extremes_CONVOLVE_51x51", cases::convolve(matrix, 51)},
             Row{"Extremes_ERODE_51x51", cases::erode(matrix, 51)}});

  table.start_group("ints");
  table.add_integers(cases::integer_rows());
  table.add_integers({
      Row{"Ints_{}_ACCUMULATE", cases::accumulate_vector},
      Row{"Ints_{}_BANDWIDTH", cases::copy},
      Row{"Ints_{}_CONVOLVE", cases::convolve(matrix, 5)},
      Row{"Ints_{}_ERODE", cases::erode(matrix, 5)},
      Row{"Ints_{}_RESIZE", cases::resize(matrix, 2, true)},
      Row{"Ints_{}_ROTATE", cases::rotate},
      Row{"Ints_{}_SORT", cases::sort(false)},
      Row{"Ints_{}_SUM", cases::sum_vector},
      Row{"Ints_{}_TRANSPOSE", cases::transpose},
  });
  table.start_group("conv");
  table.add(cases::convolution_rows());

  table.start_group("loops");
  table.add({Row{"Heat_128x128_SCAN", cases::heat_scanned}});

  table.start_group("products");
  table.add(cases::product_rows());
  table.add_in(cases::product_rows(), ib::bfloat16, "bf16");
  table.start_group("tokens");
  table.add_in(cases::attention_rows(), ib::float32, "f32");
  table.add_in(cases::attention_rows(), ib::bfloat16, "bf16");
  table.start_group("ffts");
  table.add(cases::fft_rows());
  table.start_group("factorisations");
  table.add(cases::factorisation_rows());
  table.start_group("solves");
  table.add(cases::solve_rows());
  table.start_group("signals");
  table.add(cases::signal_rows());
  table.start_group("models");
  table.add_in(cases::model_rows(), ib::float32, "f32");
  table.add_in(cases::model_rows(), ib::bfloat16, "bf16");
  table.start_group("sparse");
  table.add_in(cases::sparse_rows(), ib::float32, "f32");
  table.add_in(cases::sparse_rows(), ib::float64, "f64");
  table.add(cases::segment_rows());
  table.start_group("photos");
  table.add(cases::photo_rows());

  return table.cases();
}

}  // namespace tool
