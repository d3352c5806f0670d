#!/bin/sh
# On x86-64 Linux: run the C tests here and on emulated ARM, require the same bits, and build them for Windows.
# Needs cmake, gcc-aarch64-linux-gnu, gcc-mingw-w64-x86-64 and qemu-user, as Debian names them.
set -eu
source=$(dirname "$0")/..
builds=$(mktemp -d)
trap 'rm -rf "$builds"' EXIT

build() {
    name=$1
    shift
    cmake -S "$source" -B "$builds/$name" -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS="-Wall -Wextra -Werror" "$@" >/dev/null
    cmake --build "$builds/$name" --parallel 2 >/dev/null
}

build x86
expected=$("$builds/x86/check")
echo "x86-64: $expected"

same_bits() {
    name=$1
    shift
    found=$("$@")
    echo "$name: $found"
    [ "$found" = "$expected" ] || { echo "$name gives other bits than x86-64" >&2; exit 1; }
}

build plain -DINION_PLAIN=ON
same_bits "plain C alone" "$builds/plain/check"

build arm -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_EXE_LINKER_FLAGS=-static
same_bits "emulated ARM" qemu-aarch64 "$builds/arm/check"

build windows -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc
echo "Windows: built; wine_check.sh runs it"
