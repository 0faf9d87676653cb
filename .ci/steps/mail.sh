# shellcheck shell=bash
# Independent readers for the calendars that we write, and the reference for recurrence rules.
pip_install icalendar==7.3.3 python-dateutil==4.0.0
apt_install tzdata
