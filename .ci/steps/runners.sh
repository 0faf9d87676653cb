# shellcheck shell=bash
# The test runners whose results are read, and that must work inside the sandbox.
pip_install pytest==8.3.5
npm_install vitest@3.2.4
command -v go >/dev/null || apt_install golang-go
