# shellcheck shell=bash
# Published source in each main language, which replies are placed in, and the parsers that outlines are checked against.
export CODE_SAMPLES=$CI_TOOLS/code-samples
pip_install tree-sitter==0.25.2 tree-sitter-python==0.25.0 tree-sitter-javascript==0.25.0 tree-sitter-typescript==0.23.2 \
    tree-sitter-rust==0.24.0 tree-sitter-go==0.25.0 tree-sitter-java==0.23.5 tree-sitter-c-sharp==0.23.1 \
    tree-sitter-c==0.24.1 tree-sitter-cpp==0.23.4 tree-sitter-ruby==0.23.1 tree-sitter-bash==0.25.0
if [ ! -f "$CODE_SAMPLES/whole" ]; then
    rm -rf "$CODE_SAMPLES" && mkdir -p "$CODE_SAMPLES"
    (
        cd "$CODE_SAMPLES" || exit
        # Python; Java; JavaScript; TypeScript and JSX; C#; C++; shell.
        "$CI_TOOLS/python/bin/pip" download -q --disable-pip-version-check --no-deps --no-binary py4j click==8.1.7 py4j==0.10.9.7
        npm pack --silent express@4.21.2 commander@12.1.0 @react-navigation/stack@6.4.1 rxjs@7.8.1 \
            react-native-fs@2.20.0 node-addon-api@8.3.0 bats@1.11.1 >/dev/null
        # Go; Ruby; Rust; C.
        apt-get download -qq golang-github-spf13-cobra-dev ruby-rack librust-semver-dev librust-clap-lex-dev zlib1g-dev
        for archive in *; do
            mkdir "$archive.d"
            case $archive in
            *.deb) dpkg -x "$archive" "$archive.d" ;;
            *.whl) python3 -m zipfile -e "$archive" "$archive.d" ;;
            *) tar xf "$archive" -C "$archive.d" --exclude=dist ;;
            esac
        done
        touch whole
    )
fi
