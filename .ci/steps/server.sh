# shellcheck shell=bash
# What the browser and audio tests need.
apt_install chromium fonts-dejavu-core ffmpeg
npm_install playwright-core@1.66.1
