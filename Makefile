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
BINARIES := agora agora-operator agora-gateway agora-pod-agent agora-runner
SCRIPTS = $(shell git grep -lE '^(\#!/bin/(ba)?sh|\# shellcheck shell=)')
NODE_TEST := node --test --test-reporter=spec

.PHONY: help up down build images bench test lint test-rust test-standalone test-slow test-loop soak test-cluster install build-dev build-release

help: ## List these commands
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

up: build-$(PROFILE) ## Run Agora and its example on the embedded cluster (OFFLINE=1, PROFILE=dev)
	@e2e/cluster/up
	@e2e/deploy $(BIN)
	@e2e/example/run

down: ## Stop the embedded cluster and delete its data
	@e2e/cluster/down
	@rm -f dist/env

build: build-release ## Put optimised binaries in dist/bin

images: build-$(PROFILE) ## Build the three images (REGISTRY, TAG, BASE, PUSH=1)
	@images/build $(BIN)

bench: build-release ## Measure speed and memory beside the peers (ONLY=name)
	@AGORA_BIN_DIR=$(CURDIR)/dist/bin e2e/bench/run $(ONLY)

test: lint test-rust test-standalone test-loop test-cluster ## Run every check and test but the slow ones

lint: install ## Check formats, lints and types
	cargo fmt --all --check
	shellcheck --external-sources --source-path=SCRIPTDIR:e2e:e2e/cluster $(SCRIPTS)
	helm lint --strict charts/agora
	eslint --max-warnings 0 .
	npm run --silent typecheck
	cargo clippy --workspace --all-targets --locked -- -D warnings

test-rust: build-dev ## Run the Rust tests
	AGORA_BIN_DIR=$(DEV_BIN) cargo test --workspace --locked

test-standalone: build-dev ## Test a standalone workspace from outside (ONLY=name)
	AGORA_BIN_DIR=$(DEV_BIN) $(NODE_TEST) --test-concurrency=2 e2e/standalone/$(ONLY)*.test.ts

test-slow: build-dev ## Run the tests that take too long for `make test` (ONLY=name)
	AGORA_BIN_DIR=$(DEV_BIN) $(NODE_TEST) --test-concurrency=1 e2e/slow/$(ONLY)*.test.ts

test-loop: build-dev ## Run the unattended loop's scenarios, scripted and with a model (ONLY=name)
	AGORA_BIN_DIR=$(DEV_BIN) $(NODE_TEST) --test-concurrency=2 e2e/loop-coverage/$(ONLY)*.test.ts

soak: build-release ## Drain 500 scripted tasks through the unattended loop (TASKS=n)
	AGORA_BIN_DIR=$(CURDIR)/dist/bin node e2e/loop-coverage/soak.ts

test-cluster: build-dev ## Test on the embedded cluster, offline (ONLY=name)
	@e2e/install --clients
	AGORA_BIN_DIR=$(DEV_BIN) e2e/with-cluster $(NODE_TEST) --test-concurrency=1 e2e/kubernetes/$(ONLY)*.test.ts

install: ## Install the packages and tools that are missing
	@e2e/install

# $(call build,PROFILE,CARGO'S FOLDER,DESTINATION)
# The runner is linked again, statically, because it is copied into images that may have any C library or none.
define build
	cargo build --locked --profile $(1) --workspace
	cargo rustc --locked --profile $(1) --package agora-runner --bin agora-runner -- -C target-feature=+crt-static
	install --strip -D -t $(3) $(addprefix $(CARGO_TARGET_DIR)/$(2)/,$(BINARIES))
endef

build-dev: install
	$(call build,dev,debug,$(DEV_BIN))

build-release: install
	$(call build,release,release,dist/bin)
