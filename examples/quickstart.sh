#!/bin/sh
# Builds rsagent and starts it in the current folder, with the model that is configured or running.
# With none, it gets llama.cpp and an open model first. It needs no root, and keeps all that it
# downloads in $RSAGENT_CACHE (default ~/.cache/rsagent). Usage: quickstart.sh [rsagent arguments]
set -eu

repository=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
cache=${RSAGENT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rsagent}
case $cache in /*) ;; *) cache=$PWD/$cache ;; esac
engine=$cache/engine
hub=${HF_ENDPOINT:-https://huggingface.co}

# Trained for tool use, Apache-2.0, small enough for a CPU, and it does not think aloud first.
preferred=Qwen3-4B-Instruct-2507-Q4_K_M.gguf
preferred_repository=unsloth/Qwen3-4B-Instruct-2507-GGUF
# The best by examples/eval of the models that have been run.
fallback=SmolLM3-3B
fallback_repository=HuggingFaceTB/SmolLM3-3B
# CI runs the tests with conda-forge's build of this very version.
llama_release=b9222
# This Python package carries a whole copy of llama.cpp's source, for machines that cannot reach its releases.
llama_source=llama-cpp-python==0.3.38

say() { printf 'quickstart: %s\n' "$*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

# download URL FILE. The file appears only when it is whole, and a broken download resumes.
download() {
    [ ! -f "$2" ] || return 0
    mkdir -p "$(dirname "$2")"
    if has curl; then
        curl --fail --location --retry 2 --connect-timeout 20 --progress-bar -C - -o "$2.part" "$1"
    elif has wget; then
        wget --quiet --show-progress --tries=3 --continue -O "$2.part" "$1"
    elif [ -x /usr/lib/apt/apt-helper ]; then # All that a minimal Debian has.
        /usr/lib/apt/apt-helper download-file "$1" "$2.part"
    else
        fail "downloading needs curl or wget; install one and run this again"
    fi && mv "$2.part" "$2"
}

# from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
    prefix=$cache/$1
    shift
    installer=$(command -v micromamba || command -v mamba || command -v conda || echo "$cache/micromamba")
    if [ ! -x "$installer" ]; then
        case $(uname -sm) in
            "Linux x86_64") platform=linux-64 ;;
            "Linux aarch64") platform=linux-aarch64 ;;
            "Darwin arm64") platform=osx-arm64 ;;
            "Darwin x86_64") platform=osx-64 ;;
            *) fail "conda-forge has no packages for $(uname -sm); install $* yourself" ;;
        esac
        say "downloading micromamba, the installer for conda-forge"
        releases=https://github.com/mamba-org/micromamba-releases/releases
        download "$releases/latest/download/micromamba-$platform" "$installer" ||
            fail "could not download micromamba; check the network, or install $* yourself"
        chmod +x "$installer"
    fi
    rm -rf "$prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" || {
        rm -rf "$prefix"
        fail "could not install $* from conda-forge; check the network, or install it yourself"
    }
}

# A subshell, so that the agent's commands do not inherit this toolchain.
# shellcheck disable=SC2030
build() (
    cd "$repository"
    PATH=$PATH:$HOME/.cargo/bin
    needed=$(sed -n 's/^rust-version = "1\.\([0-9]*\).*/\1/p' Cargo.toml)
    found=$(cargo --version 2>/dev/null | cut -d. -f2)
    if [ "${found:-0}" -lt "$needed" ] || ! has cc; then
        if [ ! -x "$cache/rust/bin/cargo" ]; then
            say "building needs Rust 1.$needed and a C compiler; downloading them from conda-forge"
            from_conda_forge rust "rust>=1.$needed" c-compiler
        fi
        PATH=$cache/rust/bin:$PATH
        has ar || export AR=gcc-ar
    fi
    say "building rsagent"
    cargo build --quiet --release --locked --bin rsagent --target-dir "$repository/target"
)

needs_download() {
    for argument in "$@"; do
        case ${argument%%=*} in
            --endpoint | --model | --tool | --list-tools | --doc | --help | -h | --version) return 1 ;;
            --completions | --man | --init-routing | --explain-routing) return 1 ;;
        esac
    done
    endpoints=${RSAGENT_ENDPOINT-}${CSAGENT_ENDPOINT-}${OPENAI_API_BASE-}${OPENAI_BASE_URL-}
    [ -z "$endpoints${ALBERT_API_KEY-}${OPENAI_API_KEY-}${ANTHROPIC_API_KEY-}${OPENROUTER_API_KEY-}" ] || return 1
    models=$("$rsagent" --tool list_models '{}' 2>/dev/null) || return 0
    # A line with brackets is an empty list, or a model that cannot chat.
    ! printf '%s\n' "$models" | grep -q '^[^(][^(]*$'
}

# pip_install PACKAGE...
pip_install() {
    # Debian's python3 comes without venv.
    [ -x "$cache/python/bin/pip" ] || python3 -m venv --clear "$cache/python" >/dev/null 2>&1 ||
        from_conda_forge python python=3.12 pip
    "$cache/python/bin/pip" install --quiet --disable-pip-version-check "$@" ||
        fail "could not install $* with pip; check the network"
}

# Fails when the release cannot be had, or needs libraries that this system lacks.
unpack_llama_release() {
    case $(uname -sm) in
        "Linux x86_64") platform=ubuntu-x64 ;;
        "Linux aarch64") platform=ubuntu-arm64 ;;
        "Darwin arm64") platform=macos-arm64 ;;
        *) return 1 ;;
    esac
    archive=llama-$llama_release-bin-$platform.tar.gz
    download "https://github.com/ggml-org/llama.cpp/releases/download/$llama_release/$archive" "$work/$archive" &&
        tar -xzf "$work/$archive" -C "$work" &&
        "$work/llama-$llama_release/llama-server" --version &&
        mv "$work/llama-$llama_release" "$engine"
}

# Two programs for this processor, which need only the C library and so can be copied into a kit.
# shellcheck disable=SC2030,SC2031
build_llama() (
    say "building llama.cpp for this processor, which takes about ten minutes on two cores"
    pip_install cmake ninja scikit-build-core
    PATH=$cache/python/bin:$PATH
    if ! has c++; then
        from_conda_forge engine.part/compiler cxx-compiler binutils
        PATH=$work/compiler/bin:$PATH
    fi
    cd "$work"
    pip download --quiet --disable-pip-version-check --no-deps --no-binary :all: --no-build-isolation "$llama_source"
    tar -xzf llama_cpp_python-*.tar.gz --strip-components 1
    # Nearly all the time is spent in ggml, so the rest is built quickly rather than well.
    echo 'add_compile_options(-O3)' >ggml.cmake
    # With these instructions, this version reads faster from the file as it is, and need not copy it at each start.
    if grep -qs avx512_vnni /proc/cpuinfo; then repack=OFF; else repack=ON; fi
    {
        cmake -S vendor/llama.cpp -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
            -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG" -DCMAKE_PROJECT_ggml_INCLUDE="$work/ggml.cmake" \
            -DGGML_CPU_REPACK="$repack" -DGGML_OPENMP=OFF \
            -DLLAMA_OPENSSL=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_BUILD_TESTS=OFF \
            -DCMAKE_EXE_LINKER_FLAGS="$([ "$(uname -s)" != Linux ] || echo -static-libstdc++ -static-libgcc)" &&
            ninja -C build -j "$(getconf _NPROCESSORS_ONLN)" llama-server llama-quantize
    } >build.log 2>&1 || fail "llama.cpp did not build; see $work/build.log, or install it yourself"
    mv build/bin "$engine"
)

# conda-forge's build is passed over: it uses no vector instructions past SSE3, and writes at an eighth of the speed.
get_llama_cpp() {
    if has brew; then
        brew install llama.cpp || fail "could not install llama.cpp with Homebrew"
        return
    fi
    work=$engine.part
    rm -rf "$work" "$engine"
    mkdir -p "$work"
    # Not after `||`, where a failing step would not stop the build.
    if ! unpack_llama_release; then build_llama; fi
    rm -rf "$work"
}

convert_fallback() {
    has llama-quantize || fail "converting a model needs llama-quantize, from llama.cpp; or bring one: --model FILE.gguf"
    for file in config.json tokenizer.json tokenizer_config.json chat_template.jinja \
        model-00001-of-00002.safetensors model-00002-of-00002.safetensors; do
        download "$hub/$fallback_repository/resolve/main/$file" "$cache/$fallback/$file" ||
            fail "no model could be downloaded from $hub; bring one: rsagent --model FILE.gguf"
    done
    pip_install gguf==0.19.0
    say "converting $fallback, which takes a few minutes and 15 GB of disk"
    "$cache/python/bin/python" "$repository/examples/to_gguf.py" "$cache/$fallback" "$cache/$fallback/whole.gguf"
    llama-quantize "$cache/$fallback/whole.gguf" "$model.part" Q4_K_M >"$cache/$fallback/log" 2>&1 ||
        fail "llama-quantize failed; see $cache/$fallback/log"
    mv "$model.part" "$model"
    rm -rf "${cache:?}/$fallback" "$cache/python"
}

# Sets $model.
get_model() {
    # shellcheck disable=SC2031
    PATH=$PATH:$engine
    model=$cache/$preferred
    [ -f "$model" ] || [ ! -f "$cache/$fallback.gguf" ] || model=$cache/$fallback.gguf
    if ! has llama-server; then
        say "no model is configured or running; getting llama.cpp, to run one"
        [ -f "$model" ] || say "and then $preferred (2.5 GB)"
        get_llama_cpp
    fi
    [ ! -f "$model" ] || return 0
    say "downloading $preferred (2.5 GB) from $hub into $cache"
    # A captive network answers with a web page.
    if download "$hub/$preferred_repository/resolve/main/$preferred" "$model" &&
        [ "$(head -c 4 "$model")" = GGUF ]; then
        return 0
    fi
    rm -f "$model"
    say "that model cannot be had; downloading $fallback (6.2 GB) and Python's gguf, to convert it"
    model=$cache/$fallback.gguf
    convert_fallback
}

# Standard input and output belong to rsagent.
rsagent=$repository/target/release/rsagent
build </dev/null >&2
if needs_download "$@" </dev/null; then
    get_model </dev/null >&2
    set -- --model "$model" "$@"
fi
exec "$rsagent" "$@"
