# shellcheck shell=bash
# An independent library reads the workbooks that we write, and writes one for us to edit.
pip_install openpyxl==3.1.5
