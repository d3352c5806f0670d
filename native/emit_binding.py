"""Write the C source of the `inion.dsp._core` extension. The build runs this with the path to write."""

import sys
from pathlib import Path

from cffi import FFI

header = Path(__file__).with_name("inion.h").read_text(encoding="utf-8")
ffi = FFI()
ffi.cdef("\n".join(line for line in header.splitlines() if not line.startswith("#")))
ffi.set_source("inion.dsp._core", '#include "inion.h"')
ffi.emit_c_code(sys.argv[1])
