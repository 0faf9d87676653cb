# A tag such as v1.2.0 drafts a release with one binary for each system, and their checksums.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, build: .ci/musl, folder: x86_64-unknown-linux-musl/, asset: rsagent-linux-x86_64 }
          - { runner: ubuntu-22.04-arm, build: cargo static --locked, asset: rsagent-linux-aarch64 }
          - { runner: macos-latest, build: cargo build --release --locked, asset: rsagent-macos-aarch64 }
          - { runner: windows-latest, build: cargo static --locked, asset: rsagent-windows-x86_64, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - if: matrix.build == '.ci/musl'
        run: rustup component add rust-src && sudo apt-get update && sudo apt-get install -y musl-tools
      - run: ${{ matrix.build }}
      - run: cp "target/${{ matrix.folder }}release/rsagent${{ matrix.suffix }}" "${{ matrix.asset }}${{ matrix.suffix }}"
      - run: ./"${{ matrix.asset }}${{ matrix.suffix }}" --version
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.asset }}
          path: ${{ matrix.asset }}${{ matrix.suffix }}

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum rsagent-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes rsagent-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
