# shellcheck shell=bash
# The programs that read our completions and the man page.
apt_install zsh fish groff-base
