# A CMake toolchain for Windows on Debian: clang-cl and lld-link, as the wheels use.
# Microsoft's headers and import libraries may not be redistributed, so Wine's stand in for them.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER clang-cl-19)
set(CMAKE_LINKER lld-link-19)
set(CMAKE_AR llvm-lib-19)
set(CMAKE_RC_COMPILER llvm-rc-19)
set(CMAKE_TRY_COMPILE_CONFIGURATION Release)

set(wine_headers /usr/include/wine/wine)
set(wine_libraries /usr/lib/x86_64-linux-gnu/wine/x86_64-windows)
# Wine's libraries have no stack cookie, and it has no manifest tool.
set(CMAKE_C_FLAGS_INIT "-imsvc ${wine_headers}/msvcrt -imsvc ${wine_headers}/windows /GS-")
set(CMAKE_EXE_LINKER_FLAGS_INIT "/nodefaultlib /manifest:no /libpath:${wine_libraries}")
set(CMAKE_MODULE_LINKER_FLAGS_INIT "${CMAKE_EXE_LINKER_FLAGS_INIT}")
set(CMAKE_C_STANDARD_LIBRARIES "libwinecrt0.a libucrtbase.a libkernel32.a libntdll.a" CACHE STRING "")
