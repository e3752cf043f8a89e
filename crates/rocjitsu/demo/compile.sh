#!/usr/bin/env bash
# Compiles reverse.hip into reverse.co, or into the file that is named. A test checks that the two agree.
set -euo pipefail
output=$(realpath "${1-$(dirname "$0")/reverse.co}")
cd "$(dirname "$0")"
"clang-${LLVM_MAJOR-22}" -O2 -gline-tables-only -fdebug-compilation-dir=. -fno-ident -fuse-cuid=none \
    -nogpuinc -nogpulib --offload-arch=gfx950 --offload-device-only --no-offload-new-driver --no-gpu-bundle-output \
    reverse.hip -o "$output"
chmod -x "$output"
