#!/usr/bin/env bash
# Writes a file, runs a command and searches the outcome, with nothing but the nats command and jq.
set -euo pipefail

# call SUBJECT sends the JSON on its input and prints the reply, or fails with the refusal.
call() {
  nats request --raw --timeout 11m --no-templates --force-stdin "berth.v1.$1" |
    jq --exit-status 'if .error then "\(.error.code): \(.error.message)\n" | halt_error(1) else . end'
}

call fs.change <<'JSON' | jq --compact-output .changes
{"workspace": "example-nats", "ops": [{"op": "write", "path": "hello.txt", "data": "hello, berth\n"}]}
JSON

call exec <<'JSON' | jq --compact-output '{status, exit_code, backend, stdout}'
{"workspace": "example-nats", "command": "tr a-z A-Z < hello.txt | tee loud.txt"}
JSON

call fs.grep <<'JSON' | jq --raw-output '.lines[] | "\(.path):\(.number):\(.text)"'
{"workspace": "example-nats", "pattern": "hello", "ignore_case": true}
JSON
