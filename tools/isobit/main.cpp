#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <array>
#include <exception>
#include <stdexcept>

#include "commands.hpp"
#include "console.hpp"

namespace {

void add_devices(CLI::App& command, std::vector<std::string>& devices) {
  command.add_option("--device", devices, "A device, several with commas, or all; by default the default device")
      ->type_name("DEVICE")
      ->delimiter(',')
      ->allow_extra_args(false);
}

CLI::App* add_ulp(CLI::App& app, tool::UlpOptions& options) {
  CLI::App* ulp = app.add_subcommand("ulp", "Measure the mathematical functions against MPFR");
  add_devices(*ulp, options.devices);
  const std::array of_the_audit{
      ulp->add_option("function", options.functions, "The functions; by default all")->delimiter(','),
      ulp->add_option("--dtype", options.dtypes,
                      "A float or complex type, several with commas, or all; by default float32,float64")
          ->type_name("TYPE")
          ->delimiter(',')
          ->allow_extra_args(false),
      ulp->add_option("--numerics", options.numerics,
                      "standard, reproducible, or fast to audit the driver's own functions")
          ->type_name("MODE"),
      ulp->add_option("--samples", options.samples, "Seeded arguments, beside the special and hard ones")
          ->type_name("COUNT")
          ->capture_default_str(),
      ulp->add_flag("--exhaustive", options.exhaustive,
                    "Also try every float32 or 16-bit argument of a one-argument function"),
      ulp->add_option("--html", options.html, "Plot error against argument")->type_name("FILE")};
  CLI::Option* piglit =
      ulp->add_option("--piglit", options.piglit, "Run Piglit's OpenCL program tests instead")->type_name("FILE");
  for (CLI::Option* option : of_the_audit) piglit->excludes(option);
  return ulp;
}

CLI::App* add_selftest(CLI::App& app, tool::SelftestOptions& options) {
  CLI::App* selftest = app.add_subcommand("selftest", "Check that a device gives the interpreter's bits");
  add_devices(*selftest, options.devices);
  selftest
      ->add_option("--seconds", options.seconds,
                   "Test each device for this long; by default 60, unless a count is given. With inf, every case runs")
      ->type_name("SECONDS");
  selftest->add_option("--seed", options.seed, "Chooses the values, the order of the cases and the programs")
      ->type_name("NUMBER")
      ->capture_default_str();
  selftest->add_option("--cases", options.cases, "Stop the fused pairs of functions after so many")->type_name("COUNT");
  selftest->add_option("--programs", options.programs, "Stop the random programs after so many")->type_name("COUNT");
  selftest->add_option("--dtype", options.dtypes, "The types of the inputs, with commas; by default all")
      ->type_name("TYPE")
      ->delimiter(',')
      ->allow_extra_args(false);
  selftest->add_option("--form", options.forms, "The cases' kernels: vector, tail, strided, scalar, reduction or scan")
      ->type_name("FORM")
      ->delimiter(',')
      ->allow_extra_args(false);
  return selftest;
}

CLI::App* add_bench(CLI::App& app, tool::BenchOptions& options) {
  CLI::App* bench = app.add_subcommand("bench", "Time the benchmark suite against the speed of memory");
  bench->add_option("selection", options.selection,
                    "Numbers, ranges, names, globs, families and groups, as in 1-10,57 or 'Sum_*' or programs; "
                    "by default cases 1-163");
  add_devices(*bench, options.devices);
  bench->add_option("--size", options.size, "quick, classic or large")->type_name("SIZE")->capture_default_str();
  bench->add_option("--numerics", options.numerics, "standard, reproducible, fast or hopper")->type_name("MODE");
  bench->add_option("--timeout", options.timeout, "Give up on a case after this long")
      ->type_name("SECONDS")
      ->capture_default_str();
  bench->add_option("--min-time", options.budget, "Repeat each case for this long")
      ->type_name("SECONDS")
      ->capture_default_str();
  bench->add_option("--image", options.image, "A PNG or JPEG for the Image cases, in place of a generated scene")
      ->type_name("FILE");
  bench->add_flag("--peers", options.peers, "Also time NumPy, OpenCV, CuPy, PyTorch and JAX, where they are installed");
  bench->add_option("--only-peers", options.only_peers, "Likewise these, with commas")
      ->type_name("PEER")
      ->delimiter(',')
      ->allow_extra_args(false);
  bench->add_option("--python", options.python, "The interpreter that has the peers")
      ->type_name("PROGRAM")
      ->capture_default_str();
  bench->add_option("--html", options.html, "Also write a page with charts")->type_name("FILE");
  bench->add_option("--compare", options.compare, "Show regressions from what --json printed earlier")
      ->type_name("FILE");
  bench->add_flag("--list", options.list, "List the selected cases, and run nothing");
  return bench;
}

CLI::App* add_tune(CLI::App& app, tool::TuneOptions& options) {
  CLI::App* tune = app.add_subcommand("tune", "Find the quickest way to run convolutions, products and filters");
  tool::TuningPlan& plan = options.plan;
  tune->add_option("--device", plan.device, "By default the default device")->type_name("DEVICE");
  CLI::Option* log =
      tune->add_option("--log", options.log, "In place of ISOBIT_TUNING_LOG or the usual log")->type_name("FILE");
  const std::array of_a_search{
      tune->add_option("workload", options.words, "As in: conv2d c=64 h=56 w=56 oc=64 kh=3 kw=3 padding=1"),
      tune->add_option("--from", options.files, "The workloads of a log, or of a file that ISOBIT_TUNING_RECORD made")
          ->type_name("FILE")
          ->allow_extra_args(false),
      tune->add_option("--bench", options.bench, "The workloads of benchmark cases, such as conv")
          ->type_name("SELECTION"),
      tune->add_option("--dtype", options.dtypes, "Types, with commas, in place of the workloads' own")
          ->type_name("TYPE")
          ->delimiter(',')
          ->allow_extra_args(false),
      tune->add_option("--fixed", options.fixed, "Try only choices that agree with this, as in 'winograd4 texture'")
          ->type_name("CHOICE"),
      tune->add_option("--numerics", options.numerics, "standard, reproducible, fast or hopper")->type_name("MODE"),
      tune->add_option("--seconds", plan.seconds, "Search each workload for this long")
          ->type_name("SECONDS")
          ->capture_default_str(),
      tune->add_option("--trials", plan.trials, "Stop a workload after so many new trials")->type_name("COUNT"),
      tune->add_option("--timeout", plan.timeout, "Give up on a trial after this long")
          ->type_name("SECONDS")
          ->capture_default_str(),
      tune->add_flag("--check", plan.only_checks, "Only check each algorithm and storage once, and keep no log")
          ->excludes(log)};
  CLI::Option* tvm =
      tune->add_option("--import", options.tvm_log, "Add the records of TVM's AutoTVM log instead")->type_name("FILE");
  for (CLI::Option* option : of_a_search) tvm->excludes(option);
  return tune;
}

CLI::App* add_run(CLI::App& app, tool::RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Run an ONNX model, and print each output's digest and the time");
  run->add_option("model", options.model, "An .onnx file")->required();
  run->add_option("--input", options.inputs, "An input of the model; repeat it for each")
      ->type_name("NAME=FILE.npy")
      ->allow_extra_args(false);
  run->add_option("--output", options.output, "Save the first device's outputs")->type_name("FILE.npz");
  add_devices(*run, options.devices);
  run->add_option("--numerics", options.numerics, "standard, reproducible, fast or hopper")->type_name("MODE");
  run->add_option("--seed", options.seed, "Of the model's random operators")
      ->type_name("NUMBER")
      ->capture_default_str();
  return run;
}

int run(int argc, char** argv) {
  CLI::App app(
      "Devices and their self-test, the kernel cache, ONNX models, the benchmarks, the tuner and the accuracy audit",
      "isobit");
  app.set_version_flag("--version", "isobit " + std::string(isobit::version()));
  app.require_subcommand(0, 1);

  tool::BenchOptions options;
  CLI::App* devices = app.add_subcommand("devices", "List the devices, and say why a back end is absent");
  CLI::App* cache = app.add_subcommand("cache", "Show or clear the disk cache of compiled kernels");
  CLI::App* show = cache->add_subcommand("show", "Show where the cache is and what it holds (the default)");
  CLI::App* clear = cache->add_subcommand("clear", "Remove every kernel from the cache");
  cache->require_subcommand(0, 1);
  CLI::App* bench = add_bench(app, options);
  tool::UlpOptions ulp_options;
  CLI::App* ulp = add_ulp(app, ulp_options);
  tool::TuneOptions tune_options;
  CLI::App* tune = add_tune(app, tune_options);
  tool::SelftestOptions selftest_options;
  CLI::App* selftest = add_selftest(app, selftest_options);
  tool::RunOptions run_options;
  CLI::App* model = add_run(app, run_options);
  bool json = false;
  for (CLI::App* command : {&app, devices, cache, show, clear, bench, ulp, tune, selftest, model})
    command->add_flag("--json", json, "Print JSON");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : tool::usage_status;
  }
  const tool::Output& output = json ? tool::json_output : tool::text_output;
  if (devices->parsed()) return tool::show_devices(output);
  if (cache->parsed()) return clear->parsed() ? tool::clear_cache(output) : tool::show_cache(output);
  if (bench->parsed()) return tool::bench(options, output);
  if (ulp->parsed()) return tool::audit_ulp(ulp_options, output);
  if (tune->parsed()) return tool::tune(tune_options, output);
  if (selftest->parsed()) return tool::run_selftest(selftest_options, output);
  if (model->parsed()) return tool::run_model(run_options, output);
  std::fputs(app.help().c_str(), stderr);
  return tool::usage_status;
}

}  // namespace

int main(int argc, char** argv) try { return run(argc, argv); } catch (const std::invalid_argument& error) {
  tool::complain(error.what());
  return tool::usage_status;
} catch (const std::exception& error) {
  tool::complain(error.what());
  return tool::failure_status;
}
