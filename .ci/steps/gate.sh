# The test runners that must work inside the sandbox.
pip_install pytest==8.3.5
command -v npm >/dev/null || apt_install nodejs npm
