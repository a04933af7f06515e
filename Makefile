# Short cuts that install what is missing, build with CMake, and run. docs/start/install.md describes them.

BUILD ?= build
PYTHON ?= /usr/bin/python3

# CMake reads these only when it first configures a folder, so one that was set up another way keeps working.
CONFIGURE = CMAKE_GENERATOR=$${CMAKE_GENERATOR:-$$(command -v ninja >/dev/null && echo Ninja)} \
	CMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache) cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
JOBS ?= $(shell nproc)

.PHONY: all run wheel tests test docs clean
.NOTPARALLEL:

all:
	@scripts/install_packages.sh run
	@$(CONFIGURE)
	cmake --build $(BUILD) -j $(JOBS) --target isobit_tool black_scholes

run: all
	$(BUILD)/examples/black_scholes $(if $(OPTIONS),"$(OPTIONS)")
	$(BUILD)/isobit bench suite,axes,programs --size quick

wheel:
	@scripts/install_packages.sh wheel
	$(PYTHON) -m venv --clear $(BUILD)/pip
	CMAKE_CXX_COMPILER_LAUNCHER=$$(command -v ccache) $(BUILD)/pip/bin/pip wheel --no-deps --wheel-dir dist \
		--config-settings 'build-dir=$(BUILD)/wheel-{cache_tag}' .

tests:
	@scripts/install_packages.sh test
	@test -x $(BUILD)/venv/bin/pip || $(PYTHON) -m venv $(BUILD)/venv
	$(BUILD)/venv/bin/pip install --quiet --requirement python/requirements-test.txt
	@$(CONFIGURE) -DISOBIT_BUILD_TESTS=ON -DISOBIT_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(BUILD))/venv/bin/python
	cmake --build $(BUILD) -j $(JOBS)

test: tests
	ctest --test-dir $(BUILD) -j 2 --output-on-failure

docs:
	@test -x $(BUILD)/venv/bin/pip || $(PYTHON) -m venv $(BUILD)/venv
	$(BUILD)/venv/bin/pip install --quiet --requirement docs/requirements.txt
	$(BUILD)/venv/bin/mkdocs build --strict --site-dir $(abspath $(BUILD))/site

clean:
	cmake --build $(BUILD) --target clean
