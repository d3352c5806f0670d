#!/bin/sh
# On x86-64 Linux: run the C tests here, on emulated ARM and for Windows under Wine, and require the same bits.
# Needs Debian's cmake, gcc-aarch64-linux-gnu, qemu-user, wine, libwine-dev, clang-tools-19, lld-19 and llvm-19.
set -eu
source=$(realpath "$(dirname "$0")/..")
builds=$(mktemp -d)
trap 'rm -rf "$builds"' EXIT

build() {
    name=$1
    shift
    cmake -S "$source" -B "$builds/$name" -DCMAKE_BUILD_TYPE=Release -DCMAKE_COMPILE_WARNING_AS_ERROR=ON "$@" >/dev/null
    cmake --build "$builds/$name" --parallel 2 >/dev/null
}

export CFLAGS="-Wall -Wextra"
build x86
expected=$("$builds/x86/check")
echo "x86-64: $expected"

same_bits() {
    name=$1
    shift
    found=$("$@" | tr -d "\r")
    echo "$name: $found"
    [ "$found" = "$expected" ] || { echo "$name gives other bits than x86-64" >&2; exit 1; }
}

build plain -DINION_PLAIN=ON
same_bits "plain C alone" "$builds/plain/check"

build arm -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_EXE_LINKER_FLAGS=-static
same_bits "emulated ARM" qemu-aarch64 "$builds/arm/check"

CFLAGS=/W4
build windows --toolchain "$source/native/wine-clang-cl.cmake"
export WINEPREFIX="$builds/wine" WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml,winedbg.exe="
same_bits "Windows, clang-cl, under Wine" wine "$builds/windows/check.exe"
wineserver -k
