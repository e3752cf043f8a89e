#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing, through sudo when not root.
set -euo pipefail

die() { echo "install-packages.sh: $*" >&2; exit 1; }

if ! command -v dpkg-query >/dev/null; then
    echo "install-packages.sh: this is not Debian; install the equivalents of: $*" >&2
    exit 0
fi
missing=()
for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
if ((EUID != 0)); then
    command -v sudo >/dev/null || die "first run, as root: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
fi
echo "Installing ${missing[*]}" >&2
"${apt[@]}" update || true # an unrelated source may fail; the install decides
"${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null ||
    die "cannot install ${missing[*]}"
