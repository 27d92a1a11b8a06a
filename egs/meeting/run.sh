#!/usr/bin/env bash
# Usage: run.sh [--hour] FOLDER
# WER where talkers move or take turns, into RESULTS. FOLDER holds speech/ and rooms/.
# --hour: an hour's time and memory, into RESULTS-hour.
set -euo pipefail
. "$(dirname "$0")/../benchmark.sh"
[ $# -gt 0 ] || usage
if [ "$1" = --hour ]; then record RESULTS-hour hour.py "$2"; else record RESULTS changing.py "$1"; fi
