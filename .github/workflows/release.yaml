# A tag such as v0.2.0 publishes the images and the chart to GitHub's registry, and the `agora` command and the clients in a release.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag, the crates, the chart and the clients agree
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          if ! grep -qxF "version = \"$version\"" Cargo.toml ||
            ! grep -qxF "version = \"$version\"" operator/clients/python/pyproject.toml ||
            [ "$(jq --raw-output .version operator/clients/typescript/package.json)" != "$version" ] ||
            ! grep -qxF "version: $version" charts/agora/Chart.yaml ||
            ! grep -qxF "appVersion: $version" charts/agora/Chart.yaml; then
            echo "::error::Set the versions in Cargo.toml, charts/agora/Chart.yaml and operator/clients/ to $version, and tag again."
            exit 1
          fi
          # A registry takes only lower-case names.
          printf '%s\n' "version=$version" "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  images:
    needs: version
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
      - name: Install the emulator that runs apt in the arm64 images
        run: sudo apt-get update && sudo apt-get install --yes qemu-user-static
      - name: Build and push
        run: images/build
        env:
          ENGINE: docker
          ARCHITECTURES: amd64,arm64
          PUSH: "1"
          TAG: ${{ needs.version.outputs.version }}
          REGISTRY: ${{ needs.version.outputs.registry }}
          REGISTRY_USER: ${{ github.actor }}
          REGISTRY_PASSWORD: ${{ github.token }}

  command:
    needs: version
    strategy:
      matrix:
        include:
          # With musl, one file runs on every distribution.
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl, name: linux-amd64 }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, name: linux-arm64 }
          - { runner: macos-15, target: x86_64-apple-darwin, name: macos-amd64 }
          - { runner: macos-15, target: aarch64-apple-darwin, name: macos-arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      BUILD_TARGET: ${{ matrix.target }}
      ARCHIVE: agora-${{ needs.version.outputs.version }}-${{ matrix.name }}.tar.gz
    steps:
      - uses: actions/checkout@v5
      - name: Install musl's compiler
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_${BUILD_TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Build
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --target "$BUILD_TARGET"
          cargo "+$rust" build --locked --release --package agora-cli --target "$BUILD_TARGET"
          tar -czf "$ARCHIVE" LICENSE -C "target/$BUILD_TARGET/release" agora
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: ${{ env.ARCHIVE }}

  clients:
    needs: version
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Build the wheel
        run: pip wheel --no-deps --wheel-dir dist/clients ./operator/clients/python
      - name: Build the npm package
        working-directory: operator/clients/typescript
        run: npm pack --pack-destination "$GITHUB_WORKSPACE/dist/clients"
      - uses: actions/upload-artifact@v4
        with:
          name: clients
          path: dist/clients/*

  publish:
    needs: [version, images, command, clients]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      REGISTRY: ${{ needs.version.outputs.registry }}
    steps:
      - uses: actions/checkout@v5
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist/release
          merge-multiple: true
      - name: Push the chart
        run: |
          chart=$(images/package-chart "$REGISTRY" dist/release)
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "$chart" "oci://$REGISTRY/charts"
      - name: Make the release
        working-directory: dist/release
        run: |
          sha256sum -- *.tar.gz *.tgz *.whl >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --title "Agora ${GITHUB_REF_NAME#v}" \
            --notes "The [changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md) lists what is new." ./*
