# shellcheck shell=bash
# The clipboard tools are tried against real programs on a virtual display.
apt_install xvfb xclip xsel
