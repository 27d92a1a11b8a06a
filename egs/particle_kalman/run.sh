#!/usr/bin/env bash
# Usage: run.sh SPEECH_FOLDER NOISE_FOLDER
# Writes RESULTS and figure1.png beside this script. Needs matplotlib, and about ten minutes on one core.
set -euo pipefail
. "$(dirname "$0")/../benchmark.sh"
exec python "$here/reproduce.py" "$@"
