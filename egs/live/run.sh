#!/usr/bin/env bash
# Usage: run.sh DATA [SCENE...]
# DATA is a rendered data directory. Name scenes of its utt2scene (or else speakers) to run on those alone:
# nara_wpe's online form takes some minutes for each. Writes RESULTS beside this script.
set -euo pipefail
. "$(dirname "$0")/../benchmark.sh"
[ $# -gt 0 ] || usage
record RESULTS benchmark.py "$@"
