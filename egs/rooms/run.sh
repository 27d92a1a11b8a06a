#!/usr/bin/env bash
# Usage: run.sh [--whisper] DATA...
# mlbeam beside the best peer on data directories with a text, into RESULTS. The first is timed, and
# gets a column for every stage. A further draw of the same scenes gets none for the dry speech or one microphone.
# --whisper scores the audio of an earlier run with Whisper, then with wav2vec 2.0 (needs torch and transformers).
set -euo pipefail
. "$(dirname "$0")/../benchmark.sh"
[ $# -gt 0 ] || usage
if [ "$1" = --whisper ]; then record RESULTS-others other_recognizers.py "${@:2}"; else record RESULTS compare.py "$@"; fi
