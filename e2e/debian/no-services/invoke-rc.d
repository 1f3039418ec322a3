#!/bin/sh
# Takes the place of Debian's command while packages are installed, so that no service is started, stopped or restarted.
exit 0
