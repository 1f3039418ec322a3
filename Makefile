# `make help` lists the commands, and docs/development.md explains them.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.NOTPARALLEL:

export AGORA_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/agora
export CARGO_TARGET_DIR ?= $(AGORA_CACHE)/target
export PATH := $(AGORA_CACHE)/tools/bin:$(CURDIR)/node_modules/.bin:$(PATH)

PROFILE ?= release
DEV_BIN := $(CURDIR)/dist/dev
BIN := $(if $(filter dev,$(PROFILE)),$(DEV_BIN),$(CURDIR)/dist/bin)
# A Debian machine that is set up for development compiles the images' binaries itself. Any other does so in a container.
ON_HOST := $(if $(ENGINE)$(ARCHITECTURES),,$(shell grep -qsx ID=debian /etc/os-release && command -v cargo >/dev/null && command -v micromamba))
BINARIES := agora agora-operator agora-gateway agora-pod-agent agora-keeper agora-runner
SCRIPTS = $(shell git grep -lE '^(\#!/bin/(ba)?sh|\# shellcheck shell=)')
NODE_TEST := node --test --test-reporter=spec
SLOW_TESTS = $(sort $(wildcard e2e/slow/$(ONLY)*.test.ts))
SLOW_CLUSTER_TESTS = $(sort $(wildcard e2e/slow/cluster/$(ONLY)*.test.ts))
# Each of these installs one of the groups in e2e/install.
NEEDS := $(addprefix needs-,build lint images cluster desktop tests slow registry builder bench python clients traces vendors)

.PHONY: help up down build images bench soak check test lint test-rust test-standalone test-slow test-loop test-cluster install build-dev build-release
.PHONY: try test-builder test-slow-standalone test-slow-cluster $(NEEDS)

help: ## List these commands
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

up: build-$(PROFILE) needs-cluster ## Run Agora and its example on the embedded cluster (OFFLINE=1, PROFILE=dev, NODES=2)
	@e2e/cluster/up $(NODES)
	@e2e/deploy $(BIN)
	@e2e/example/run

try: ## Run Agora and its example on your kind, k3d or minikube cluster, or on any (CONTEXT, REGISTRY)
	@e2e/try/run

down: ## Stop the embedded cluster and delete its data
	@e2e/cluster/down
	@rm -f dist/env

build: build-release ## Put optimised binaries in dist/bin

images: $(if $(ON_HOST),build-$(PROFILE) needs-images) ## Build the three images (REGISTRY, TAG, BASE, PUSH=1, ARCHITECTURES, ENGINE)
	@images/build $(if $(ON_HOST),$(BIN))

bench: build-release needs-tests needs-cluster needs-bench ## Measure speed and memory beside the peers (ONLY=name)
	@AGORA_BIN_DIR=$(CURDIR)/dist/bin e2e/bench/run $(ONLY)

soak: build-$(PROFILE) needs-tests ## Drain 500 scripted tasks through the unattended loop (TASKS=n, PROFILE=dev)
	@AGORA_BIN_DIR=$(BIN) e2e/bench/run soak

check: lint test-rust ## Check formats, lints and types, and run the Rust tests

test: install check test-standalone test-loop test-cluster ## Run every check and test but the slow ones

lint: needs-build needs-lint needs-python ## Check formats, lints and types
	cargo fmt --all --check
	npm run --silent prettier -- --check
	shellcheck --external-sources --source-path=SCRIPTDIR:e2e:e2e/cluster $(SCRIPTS)
	actionlint
	helm lint --strict charts/agora
	eslint --max-warnings 0 .
	npm run --silent typecheck
	operator/clients/python/check
	cargo clippy --workspace --all-targets --locked -- -D warnings

test-rust: needs-build needs-lint ## Run the Rust tests
	cargo test --workspace --locked

test-standalone: build-dev needs-tests needs-python ## Test a standalone workspace from outside (ONLY=name)
	AGORA_BIN_DIR=$(DEV_BIN) $(NODE_TEST) --test-concurrency=2 e2e/standalone/$(ONLY)*.test.ts

test-slow: $(if $(SLOW_TESTS),test-slow-standalone) $(if $(SLOW_CLUSTER_TESTS),test-slow-cluster) ## Run the long tests, and those with a model or a vendor's program (ONLY=name)
	@$(if $^,:,$(error no test in e2e/slow/ or e2e/slow/cluster/ has a name that starts with "$(ONLY)"))

test-slow-standalone: build-dev needs-tests needs-python needs-slow
	AGORA_BIN_DIR=$(DEV_BIN) $(NODE_TEST) --test-concurrency=1 $(SLOW_TESTS)

test-slow-cluster: build-dev needs-tests needs-python needs-cluster needs-slow needs-registry needs-traces needs-vendors
	AGORA_BIN_DIR=$(DEV_BIN) e2e/with-cluster $(NODE_TEST) --test-concurrency=1 $(SLOW_CLUSTER_TESTS)

test-builder: needs-build needs-builder ## Compile in the images' builder, and run the Rust tests for arm64 under QEMU
	$(NODE_TEST) e2e/slow/images/builder.test.ts

test-loop: build-dev needs-tests ## Run the unattended loop's scenarios with the scripted agent
	AGORA_BIN_DIR=$(DEV_BIN) $(NODE_TEST) e2e/loop-coverage/*.test.ts

test-cluster: build-dev needs-tests needs-cluster needs-clients ## Test on the embedded cluster, offline (ONLY=name)
	AGORA_BIN_DIR=$(DEV_BIN) e2e/with-cluster $(NODE_TEST) --test-concurrency=1 e2e/kubernetes/$(ONLY)*.test.ts

install: ## Install all that `make test` needs and this machine lacks
	@e2e/install build lint python tests cluster clients

$(NEEDS): needs-%:
	@e2e/install $*

# $(call build,PROFILE,CARGO'S FOLDER,DESTINATION)
# The runner is linked again, statically, because it is copied into images that may have any C library or none.
define build
	cargo build --locked --profile $(1) --workspace
	cargo rustc --locked --profile $(1) --package agora-runner --bin agora-runner -- -C target-feature=+crt-static
	install --strip -D -t $(3) $(addprefix $(CARGO_TARGET_DIR)/$(2)/,$(BINARIES))
endef

build-dev: needs-build
	$(call build,dev,debug,$(DEV_BIN))

build-release: needs-build
	$(call build,release,release,dist/bin)
