#!/usr/bin/env bash
# Imports a repository whose tests fail, tries three fixes at once, each in a fork, and merges one that passes.
set -euo pipefail

workspace=example-agent-$$
run_tests='python3 -B -m unittest' # The isolate has no Python, so this goes to Linux.
# A model would write these.
fixes=(
  'ordered[middle - 1]'
  'sum(ordered) / len(ordered)'
  '(ordered[middle] + ordered[-middle - 1]) / 2'
)

# try FORK FIX succeeds if the tests pass with the fix.
try() {
  berth exec -w "$1" -- sed -i "s|return ordered\[middle\]|return $2|" stats.py &&
    berth exec -w "$1" "$run_tests" 2>/dev/null
}

berth import -w "$workspace" "$(dirname "$0")/repo"

forks=() tries=()
for fix in "${fixes[@]}"; do
  fork=$workspace-${#forks[@]}
  berth fork "$workspace" "$fork"
  try "$fork" "$fix" &
  forks+=("$fork") tries+=($!)
done
trap 'berth workspace rm "${forks[@]}"' EXIT

winner=
for i in "${!fixes[@]}"; do
  if wait "${tries[i]}"; then
    echo "passes: ${fixes[i]}"
    winner=${forks[i]}
  else
    echo "fails:  ${fixes[i]}"
  fi
done

berth merge -w "$workspace" "${winner:?no fix passes}"
berth diff -w "$workspace"
berth exec -w "$workspace" "$run_tests"
echo "The fix is in the workspace $workspace."
