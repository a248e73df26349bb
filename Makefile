PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH ?= torch==2.13.0  # the release that the tests have run with
ROS_VENV := .venv-$(or $(ROS_DISTRO),jazzy)
COMPOSE ?= docker compose
MJLAB := $(VENV)/mjlab
LOWEST := $(VENV)/lowest
FAST_TESTS := tests/actuator tests/core tests/record tests/released tests/robot tests/sim
unexport PYTHONDONTWRITEBYTECODE  # every process of the tests would compile its imports again

.NOTPARALLEL:
.PHONY: help demo docs figures check test test-library test-nodes test-unitree test-ros test-mjlab test-lowest rclpy lint lint-docker format bench bench-real bench-trust bench-labs bench-causes bench-rigs bench-studies bench-staircase bench-walk bench-outdoors bench-learners bench-claim bench-deploy bench-driver bench-unitree bench-ground bench-runtimes bench-drift bench-guards bench-bag bench-urdfs bench-stance bench-menagerie bench-import bench-transfer

help: ## List the routine jobs
	@grep -E '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 18

demo: $(VENV)/.pace ## Install, then excite, record, fit and validate a simulated quadruped
	$(BIN)/pace demo

docs: $(VENV)/.docs ## Build the manual as a site, at site/index.html
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . site
	cp site/README.html site/index.html

figures: $(VENV)/.docs ## Draw the manual's figures of the method again
	$(BIN)/python tools/figures.py

check: $(VENV)/.dev ## Lint, and run the fast tests
	$(MAKE) lint & lint=$$!; $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -q $(FAST_TESTS) $(ARGS); \
	  tests=$$?; wait $$lint && exit $$tests

test: test-library test-nodes test-unitree ## Install, then run every test that needs no ROS installation

test-library: $(VENV)/.dev ## Test the library, the command line and the controller's header
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

rclpy: | $(BIN)/python
	$(BIN)/python tests/nodes/environment.py $(VENV)/rclpy true

test-nodes: $(VENV)/.dev ## Test the ROS nodes under rclpy from wheels, in a network of their own (Linux)
	$(BIN)/python tests/nodes/environment.py $(VENV)/rclpy $(VENV)/rclpy/bin/python -m pytest tests/nodes -n 2 --dist worksteal $(ARGS)

test-unitree: $(VENV)/.dev ## Test the Unitree driver on a mock robot, in a network of its own (Linux)
	$(BIN)/python tests/nodes/environment.py '' $(BIN)/python -m pytest tests/unitree $(ARGS)

test-ros: $(ROS_VENV)/.dev ## With ROS 2 Jazzy, Kilted or Lyrical sourced: build with colcon, then test the nodes and each launch file
	colcon build
	. install/setup.sh && PATH="$(abspath $(ROS_VENV))/bin:$$PATH" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
	  python tests/nodes/environment.py '' python -m pytest tests/nodes -o norecursedirs= $(ARGS)

test-mjlab: $(VENV)/.dev $(MJLAB)/.installed ## Run the exports in the real mjlab, on the CPU (needs ../shared/data)
	MJLAB_PYTHON=$(abspath $(MJLAB))/bin/python $(BIN)/pytest tests/mjlab -rP $(ARGS)

test-lowest: $(LOWEST)/.installed ## Test the library on the lowest release of each package that pyproject.toml allows
	$(LOWEST)/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.dev ## Run ruff, mypy, import-linter, and the check that the library names no flag
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/check_advice.py

lint-docker: ## Check the compose file, and the shell of the image (needs Compose and shellcheck, and no Docker engine)
	$(COMPOSE) -f docker/compose.yaml --profile robot config --quiet
	test "$$($(COMPOSE) -f docker/compose.yaml config --services)" = sim
	shellcheck docker/entrypoint.sh
	sed -n '/^RUN /{s///;:more;/\\$$/{N;bmore};p}' docker/Dockerfile | shellcheck --shell=bash --exclude=SC1090 -

format: $(VENV)/.dev ## Format the code
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench-real: $(VENV)/.bench ## Fit every real recording beside a peer; BAM=CLONE adds Rhoban/bam (needs ../shared/data)
	$(if $(BAM),$(BIN)/python benchmarks/real.py bam:$(BAM))
	$(BIN)/python benchmarks/real.py

bench: $(VENV)/.bench ## Measure the fit's accuracy and speed beside its peers (needs ../shared/data)
	$(BIN)/python benchmarks/speed.py $(ARGS)

bench-trust: $(VENV)/.pace ## Measure the choice of terms, the intervals, drift and the designed signal (needs ../shared/data)
	$(BIN)/python benchmarks/trust.py $(ARGS)

bench-labs: $(VENV)/.pace ## Measure the intervals on plants with firmware, rigs and loggers that the fit is not told of
	$(BIN)/python benchmarks/labs.py $(ARGS)

bench-causes: $(VENV)/.pace ## Measure how often the verdict names a mistake, and what that costs (needs ../shared/data)
	$(BIN)/python benchmarks/causes.py $(ARGS)

bench-rigs: $(VENV)/.pace ## Measure the fit on ropes, gears, shared motors and firmware (needs ../shared/data)
	$(BIN)/python benchmarks/rigs.py $(ARGS)

bench-studies: $(VENV)/.bench ## Repeat the paper's studies of added inertia and of an actuator network, in simulation
	$(BIN)/python benchmarks/studies.py

bench-staircase: $(VENV)/.pace ## Measure the stopping rules' false separations, and the rollouts saved
	$(BIN)/python benchmarks/staircase.py

bench-walk: $(VENV)/.bench ## Train and score walking policies (an hour; needs ../shared/data)
	$(BIN)/python benchmarks/walking.py $(ARGS)

bench-outdoors: $(VENV)/.dev ## Train for ten minutes, and score on steps and pushes beside public policies (two hours; needs ../shared/data)
	$(BIN)/python benchmarks/outdoors.py $(ARGS)

bench-learners: $(VENV)/.dev ## Compare ways to learn, for the same processor time (12 minutes; needs ../shared/data)
	$(BIN)/python benchmarks/learners.py $(ARGS)

bench-claim: $(VENV)/.bench ## Train with and without a fit, and compare on the hidden robot (half an hour; needs ../shared/data)
	$(BIN)/python benchmarks/claim.py $(ARGS)

bench-import: $(VENV)/.dev ## Import every policy in CLONES=FOLDER, which holds other trainers' repositories
	$(BIN)/python benchmarks/imports.py $(CLONES)

bench-transfer: $(VENV)/.dev ## Measure how often `pace transfer` foretells a hidden robot (15 minutes; needs ../shared/data)
	$(BIN)/python benchmarks/transfer.py $(ARGS)

bench-deploy: $(VENV)/.dev ## Measure the deployment's latency beside a bare rclpy echo, and its tracking (Linux)
	$(BIN)/python tests/nodes/environment.py $(VENV)/rclpy $(VENV)/rclpy/bin/python benchmarks/deploy.py

bench-driver: $(VENV)/.dev ## Measure late cycles and the reaction through a driver, beside a bare echo (Linux; needs ../shared/data)
	$(BIN)/python benchmarks/driver.py

bench-unitree: $(VENV)/.dev ## Excite, fit and walk in Unitree's simulator; docs/unitree.md explains CLONES= and SDK_PYTHON=
	$(BIN)/python tests/nodes/environment.py '' $(BIN)/python benchmarks/unitree.py $(CLONES) $(SDK_PYTHON)

bench-ground: $(VENV)/.dev ## Measure the fit from walking, on seeded Go2s and G1s (needs ../shared/data)
	$(BIN)/python benchmarks/ground.py $(ARGS)

bench-runtimes: $(VENV)/.dev ## Measure how often a runtime's mistake is named (8 minutes; needs ../shared/data)
	$(BIN)/python benchmarks/runtimes.py

bench-drift: $(VENV)/.dev ## Time the tutorial in which a robot changes, and is refitted and adapted to
	$(BIN)/python benchmarks/drift.py

bench-guards: $(VENV)/.dev ## Count the guards that trip on healthy robots, simulated and real (15 minutes; needs ../shared/data)
	$(BIN)/python benchmarks/guards.py $(ARGS)

bench-bag: $(VENV)/.pace ## Measure the memory that reading a 2 GB bag takes
	$(BIN)/python benchmarks/big_bag.py $(ARGS)

bench-urdfs: $(VENV)/urdfs ## Take the 69 URDFs of example-robot-data through init, excite and validate
	$(BIN)/python benchmarks/urdfs.py $(VENV)/urdfs

bench-stance: $(VENV)/urdfs ## Stand each legged robot of those, and preview it, with no edits (needs ../shared/data)
	$(BIN)/python benchmarks/stance.py $(VENV)/urdfs

bench-menagerie: $(VENV)/.dev ## Take the legged models in MENAGERIE=CLONE of mujoco_menagerie through init and a short training
	$(BIN)/python benchmarks/menagerie.py $(or $(MENAGERIE),$(error give MENAGERIE=CLONE, a clone of google-deepmind/mujoco_menagerie)) $(ARGS)

$(VENV)/urdfs: | $(VENV)/.pace
	$(BIN)/python -m pip install --quiet --no-deps --target $@ example-robot-data==6.0.0

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "PACE needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV) || { rm -rf $(BIN); exit 1; }

$(ROS_VENV)/.dev: pyproject.toml
	@test -n "$(filter jazzy kilted lyrical,$(ROS_DISTRO))" || { echo "source the setup.bash of ROS 2 Jazzy, Kilted or Lyrical first"; exit 2; }
	python3 -m venv --system-site-packages $(ROS_VENV)
	$(ROS_VENV)/bin/python -m pip install --quiet --editable '.[train]' $(TORCH) pytest
	@touch $@

$(MJLAB)/.installed: | $(BIN)/python  # mjlab pins another MuJoCo than PACE's
	$(BIN)/python -m venv $(MJLAB)
	$(MJLAB)/bin/python -m pip install --quiet --no-compile $(TORCH)
	$(MJLAB)/bin/python -m pip install --quiet --no-compile mjlab==1.6.1 $(TORCH)
	@touch $@

$(LOWEST)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv $(LOWEST)
	$(BIN)/python tests/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --no-compile --constraint $(LOWEST)/constraints.txt \
	  --editable '.[ray,torchscript,train,unitree]' $(TORCH) hatchling playwright pyarrow pytest pytest-xdist
	@touch $@

$(VENV)/.pace: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[docs]'
	@touch $@ $(VENV)/.pace

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]' $(TORCH)
	@touch $@ $(VENV)/.pace $(if $(filter dev,$*),$(VENV)/.docs)
