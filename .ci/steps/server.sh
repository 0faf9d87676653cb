# shellcheck shell=bash
# What the browser and audio tests need, then the linters for all Python and JavaScript.

apt_install chromium fonts-dejavu-core ffmpeg
npm_install playwright-core@1.66.1 eslint@9.39.5 @eslint/js@9.39.5 globals@17.15.1 typescript@5.9.3
pip_install ruff==0.17.8 mypy==2.5.0
export NODE_PATH="$CI_TOOLS/node_modules"

git ls-files -z '*.py' | xargs -0 ruff check --no-cache
git ls-files -z 'examples/*.py' | xargs -0 mypy --strict --cache-dir "$CI_TOOLS/mypy"
git ls-files -z '*.js' '*.mjs' '*.cjs' | xargs -0 eslint --max-warnings 0 --config tests/browser/eslint.config.cjs
tsc --checkJs --project tests/browser/tsconfig.json
