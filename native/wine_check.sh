#!/bin/sh
# On x86-64 Linux: build Inion for Windows with clang-cl, then run the demo and tests under Wine, with no network.
# Arguments go to pytest. Left out: Chromium, PyTorch, the encoder, pyright, the BIDS validator and Bluetooth; and
# ending a tool's children, for which Wine's taskkill lacks an option.
# Needs micromamba, pip, cffi, and Debian's wine, libwine-dev, clang-tools-19, lld-19, llvm-19, cmake and iproute2.
set -eu
source=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
site=win/Lib/site-packages

micromamba create -qy -p "$work/win" --platform win-64 -c conda-forge python=3.11 >/dev/null
# pip judges a requirement's platform by this system, so Windows's own are named, and bleak comes without its back end.
fetch="python3 -m pip install -q --platform win_amd64 --python-version 3.11 --target $site"
$fetch --only-binary :all: cffi click colorama cryptography 'dask[distributed]' edfio esp-pylib fastapi filelock \
    httpx hypothesis intelhex jsonschema matplotlib mcp mne mne-bids mpremote mpy-cross msgpack numpy pandas pillow \
    platformdirs psutil pydantic pylsl pyserial pytest pytest-timeout pywin32 pyxdf reedsolo rich rich-click scipy \
    brainflow grimp playwright specparam starlette unicorn uvicorn websockets
$fetch --no-deps bleak esptool

cp -r "$source/host/inion" $site
cp -r "$source/firmware" "$source/context_pack" $site/inion
toolchain=$source/native/wine-clang-cl.cmake
cmake -S "$source" -B build -DCMAKE_BUILD_TYPE=Release --toolchain "$toolchain" >/dev/null
cmake --build build >/dev/null

# dll OUTPUT SOURCE LIBRARY...: with the headers and libraries that the toolchain names.
dll() {
    output=$1
    clang-cl-19 /c /O2 /MD /GS- /w -imsvc /usr/include/wine/wine/msvcrt -imsvc /usr/include/wine/wine/windows \
        -Iwin/include -I"$source/native" /Fodll.obj "$2"
    shift 2
    lld-link-19 /dll /entry:DllMainCRTStartup /out:"$output" dll.obj "$@" /nodefaultlib \
        /libpath:/usr/lib/x86_64-linux-gnu/wine/x86_64-windows libwinecrt0.a libucrtbase.a libkernel32.a libntdll.a
}
python3 "$source/native/emit_binding.py" core.c
dll $site/inion/dsp/_core.pyd core.c build/native.lib win/libs/python3.lib

# Wine 8 lacks the random numbers that Rust's libraries ask for.
cat >random.c <<END
#include <windows.h>
BOOLEAN WINAPI SystemFunction036(PVOID, ULONG); /* RtlGenRandom */
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
END
dll win/bcryptprimitives.dll random.c libadvapi32.a
cat >$site/sitecustomize.py <<END
import _thread, ctypes, os, signal, time

# Wine's clocks are finer than Windows's. That would hide faults, and Dask waits for ever to see a step.
time.time = lambda fine=time.time: fine() // 0.015625 * 0.015625
time.monotonic = lambda fine=time.monotonic: fine() // 0.015625 * 0.015625

# It cannot send Ctrl-Break, so a named event carries that.
kernel = ctypes.WinDLL("kernel32")
event = lambda pid: kernel.CreateEventW(None, 0, 0, f"break-{pid}")
wait = lambda: kernel.WaitForSingleObject(event(os.getpid()), -1) or signal.raise_signal(signal.SIGBREAK)
_thread.start_new_thread(wait, ())
kill = os.kill
os.kill = lambda pid, sent: kernel.SetEvent(event(pid)) if sent == signal.CTRL_BREAK_EVENT else kill(pid, sent)

# pyserial looks up a function that it lacks.
find = ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda self, name: find(self, "CM_Get_Version" if name == "CM_MapCrToWin32Err" else name)
END

# Microsoft's own C library, from the Python above: Wine's lacks functions that NumPy calls.
export WINEPREFIX="$work/wine" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml,winedbg.exe="
export WINEPATH="Z:$work/win/Library/bin" LANG=C.UTF-8 work source
unshare --map-root-user --net sh -euc '
    trap "wineserver -k" EXIT
    ip link set lo up
    wine winecfg -v win10
    wine build/check.exe
    wine win/python.exe -c "from inion.dsp import native; print(native.instruction_set())"
    wine win/python.exe -m inion demo --out "démo 脑电"
    cd "$source"
    PYTHONPYCACHEPREFIX="Z:$work/cache" wine "$work/win/python.exe" -m pytest -p no:cacheprovider \
        --ignore tests/agent/test_encoder.py \
        -k "not (pyright or the_validator or small_seeded_experiment or ended_with_its_children)" "$@"
    touch "$work/passed"
' sh "$@" </dev/null 2>&1 | cat
test -e passed
