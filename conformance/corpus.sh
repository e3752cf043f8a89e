#!/usr/bin/env bash
# Lists and runs the members of the joined corpus, for `cargo xtask conformance`.
set -euo pipefail
program=$1
shift

if [[ $1 == --list ]]; then
    cd "$(dirname "$0")/../corpus"
    for source in bench/*.hip races/*.hip; do echo "${source%.hip}"; done
    exit
fi
for name; do
    # The programs with races also have a variant without one.
    variant=()
    [[ $name == races/* ]] && variant=(clean)
    if output=$(CORPUS_CHECK_ONLY=1 "$program" "${name#*/}" "${variant[@]}") && [[ $output == *result=ok* ]]; then
        echo "PASS $name"
    else
        echo "FAIL $name ${output##*$'\n'}"
    fi
done
