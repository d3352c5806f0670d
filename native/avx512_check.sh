#!/bin/sh
# On x86-64 Linux without AVX-512: run the C tests on an emulated processor that has it, and require the same bits.
# Takes a Linux kernel (vmlinuz). Needs cmake, bochs, bochs-term, bochsbios, vgabios, isolinux, syslinux-common,
# busybox-static, xorriso and cpio, as Debian names them.
set -eu
kernel=$(realpath "${1:?Name a Linux kernel, such as /boot/vmlinuz-*}")
source=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cmake -S "$source" -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXE_LINKER_FLAGS=-static >/dev/null
cmake --build build >/dev/null
expected=$(build/check 2>/dev/null)

mkdir disc root
cp build/check /bin/busybox root
cat >root/init <<END
#!/busybox sh
/check
/busybox stty sane # waits until the output has left the serial port
/busybox poweroff -f
END
chmod +x root/init
(cd root && find . | cpio --quiet -o -H newc) >disc/initrd
cp "$kernel" disc/linux
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc
# Bochs 2.7 misreports the size of the compact saved state, and Linux would then turn off all of AVX.
options="console=ttyS0 quiet clearcpuid=xsaves,xsavec mitigations=off cryptomgr.notests"
echo "default linux initrd=initrd $options" >disc/isolinux.cfg
xorriso -as mkisofs -quiet -o disc.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table disc 2>/dev/null

cat >bochsrc <<END
cpu: model=corei7_skylake_x, ips=100000000
megs: 256
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
display_library: term
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
END
# Debian's Bochs starts in its debugger.
printf 'continue\nquit\n' >commands
TERM=vt100 timeout -s KILL 1800 bochs -q -f bochsrc -rc commands </dev/null >bochs.log 2>&1 || true

if grep -q '^passed: avx512' console && grep -q "^$expected" console; then
    echo "emulated AVX-512: $expected, the same bits as here"
else
    tail -n 40 bochs.log console >&2
    echo "emulated AVX-512 failed, or gives other bits than $expected" >&2
    exit 1
fi
