cmake_minimum_required(VERSION 3.18...3.31)
project(inion LANGUAGES C)

# pip builds the Python extension. Plain cmake builds the C tests: see native/cross_check.sh.
option(INION_PLAIN "Build only the plain C kernels, as Microsoft's compiler does" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# A fused multiply-add rounds once instead of twice, which would change the bits from one processor to the next.
# GCC's own vectoriser can fuse regardless, and the kernels have no use for it.
if(CMAKE_C_COMPILER_ID STREQUAL "MSVC")
  add_compile_options(/fp:precise)
  set(INION_PLAIN ON)
  message(WARNING "Microsoft's compiler builds no vector code, so spectra will be several times slower. "
                  "For the fast build, add --config-settings=cmake.args=-TClangCL to pip install.")
elseif(MSVC)
  # clang-cl takes Clang's own options behind a prefix. Its /fp:precise would allow fusing.
  add_compile_options(/clang:-ffp-contract=off /clang:-fno-math-errno)
  set(kernel_flags /clang:-fno-tree-vectorize)
else()
  add_compile_options(-ffp-contract=off -fno-math-errno)
  set(kernel_flags -fno-tree-vectorize)
endif()

# `inion ask` quotes the manual, so a wheel holds it. An editable install reads the checkout's own pages.
if(SKBUILD_STATE STREQUAL "wheel")
  install(FILES README.md CHANGELOG.md DESTINATION inion/manual)
  install(DIRECTORY docs DESTINATION inion/manual FILES_MATCHING PATTERN "*.md")
endif()

add_library(native STATIC native/dispatch.c native/parse.c native/plan.c)
target_include_directories(native PUBLIC native)
set_source_files_properties(native/plan.c PROPERTIES COMPILE_OPTIONS "${kernel_flags}")
if(UNIX)
  target_link_libraries(native PUBLIC m)
endif()

function(add_kernels name lanes)
  add_library(${name} OBJECT native/kernels/kernels.c)
  target_compile_definitions(${name} PRIVATE BUILD=${name} LANES=${lanes})
  target_compile_options(${name} PRIVATE ${kernel_flags} ${ARGN})
  target_sources(native PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_kernels(plain 1)
if(NOT INION_PLAIN)
  add_kernels(portable 2)
  target_compile_definitions(native PRIVATE INION_VECTORS)
  include(CheckSymbolExists)
  check_symbol_exists(__x86_64__ "" INION_X86)
  if(INION_X86)
    if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
      # GCC does not align the Windows stack for wide vectors (its bug 54412).
      list(APPEND kernel_flags -Wa,-muse-unaligned-vector-move)
    endif()
    add_kernels(avx2 4 -mavx2)
    add_kernels(avx512 8 -mavx512f -mavx512dq -mavx512vl)
    target_compile_definitions(native PRIVATE INION_X86)
  endif()
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  add_custom_command(
    OUTPUT ${CMAKE_BINARY_DIR}/_core.c
    COMMAND Python::Interpreter ${CMAKE_SOURCE_DIR}/native/emit_binding.py ${CMAKE_BINARY_DIR}/_core.c
    DEPENDS native/emit_binding.py native/inion.h
    VERBATIM)
  python_add_library(_core MODULE USE_SABI 3.11 WITH_SOABI ${CMAKE_BINARY_DIR}/_core.c)
  target_link_libraries(_core PRIVATE native)
  install(TARGETS _core DESTINATION inion/dsp)
else()
  add_executable(check native/tests/check.c native/tests/check_parser.c)
  target_link_libraries(check PRIVATE native)
  if(INION_X86 AND NOT INION_PLAIN)
    # AVX-512's eight lanes in AVX2 instructions, so that they are tested on processors without it.
    add_kernels(eight_lanes 8 -mavx2 -Wno-psabi)
    target_compile_definitions(check PRIVATE INION_EIGHT_LANES)
  endif()
endif()
