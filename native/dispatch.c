/* Chooses among the builds of the kernels at run time. */
#include <stddef.h>

#include "internal.h"

/* Scratch memory grows with the lanes. Past this many doubles (64 MB), one lane does the work. */
#define MAX_LANE_SCRATCH ((int64_t)1 << 23)

#ifdef INION_X86
#include <cpuid.h>

/* The registers that the operating system must save, as bits of XCR0: Intel's manual, volume 1, section 13.1. */
#define YMM_STATE 0x06u
#define ZMM_STATE 0xe6u

/* Whether the processor has these features of CPUID leaf 7, and the system keeps their registers.
 * __builtin_cpu_supports would do this, but it needs a run-time library that clang-cl does not link. */
static int can_run(unsigned features, unsigned state) {
    unsigned eax, ebx, ecx, edx;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE) || !(ecx & bit_AVX)) return 0;
    __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    if ((eax & state) != state) return 0;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & features) == features;
}
#endif

const inion_kernels *inion_kernels_at(int index) {
    const inion_kernels *usable[4];
    int count = 0;
#ifdef INION_X86
    if (can_run(bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512VL, ZMM_STATE))
        usable[count++] = &inion_kernels_avx512;
    if (can_run(bit_AVX2, YMM_STATE)) usable[count++] = &inion_kernels_avx2;
#endif
#ifdef INION_VECTORS
    usable[count++] = &inion_kernels_portable;
#endif
    usable[count++] = &inion_kernels_plain;
    return index >= 0 && index < count ? usable[index] : NULL;
}

const char *inion_kernels_name(const inion_kernels *kernels) { return kernels->name; }

/* All builds give the same bits, so a job that cannot use the lanes may as well not pay for them. */
static const inion_kernels *fitting(const inion_kernels *kernels, int64_t items, int64_t doubles_a_lane) {
#ifdef INION_X86
    if (kernels == &inion_kernels_avx512 && items <= inion_kernels_avx2.lanes) kernels = &inion_kernels_avx2;
#endif
    return items == 1 || doubles_a_lane * kernels->lanes > MAX_LANE_SCRATCH ? &inion_kernels_plain : kernels;
}

int inion_spectra(const inion_kernels *kernels, const inion_plan *plan, const double *x, const inion_segments *segments,
                  int detrend, double scale, int64_t low, int64_t high, double *out, int64_t first, int64_t last) {
    return fitting(kernels, last - first, 2 * plan->fft.size)
        ->spectra(plan, x, segments, detrend, scale, low, high, out, first, last);
}

int inion_spectra_by_bin(const inion_kernels *kernels, const inion_plan *plan, const double *x,
                         const inion_segments *segments, int detrend, double scale, int64_t items, double *out,
                         int64_t first, int64_t last) {
    return fitting(kernels, last - first, 2 * plan->fft.size)
        ->spectra_by_bin(plan, x, segments, detrend, scale, items, out, first, last);
}

int inion_spectrum_sums(const inion_kernels *kernels, const inion_plan *plan, const double *x,
                        const inion_segments *segments, int detrend, double scale, int64_t parts, double *out,
                        int64_t first, int64_t last) {
    if (segments->count == 1 && !plan->paired)
        return inion_spectra(kernels, plan, x, segments, detrend, scale, 0, plan->nfft / 2 + 1, out, first, last);
    const int64_t runs = (last - first) * (segments->count < RUNS ? segments->count : RUNS);
    return fitting(kernels, runs, 2 * plan->fft.size)
        ->spectrum_sums(plan, x, segments, detrend, scale, parts, out, first, last);
}

int inion_band_powers(const inion_kernels *kernels, const inion_plan *plan, const double *x,
                      const inion_segments *segments, double scale, const int64_t *edges, int64_t bands,
                      int64_t peak_low, int64_t peak_high, double *powers, double *peak_bins, int64_t first,
                      int64_t last) {
    return fitting(kernels, last - first, 2 * plan->fft.size)
        ->band_powers(plan, x, segments, scale, edges, bands, peak_low, peak_high, powers, peak_bins, first, last);
}

int inion_stats(const inion_kernels *kernels, const double *x, const inion_segments *segments, int64_t length,
                const double *levels, int64_t items, double *out, int64_t first, int64_t last) {
    return fitting(kernels, last - first, length)->stats(x, segments, length, levels, items, out, first, last);
}

int inion_wavelet_power(const inion_kernels *kernels, const inion_wavelets *bank, const double *x,
                        const inion_segments *segments, int64_t length, const int64_t *samples, int64_t times,
                        double *out, int64_t first, int64_t last) {
    return fitting(kernels, last - first, length)
        ->wavelet_power(bank, x, segments, length, samples, times, out, first, last);
}

int inion_filtfilt(const inion_kernels *kernels, const inion_section *sections, int64_t section_count, int64_t pad,
                   int64_t samples, const double *x, int64_t x_row_stride, int64_t x_stride, double *out,
                   int64_t out_row_stride, int64_t out_stride, int64_t first, int64_t last) {
    return fitting(kernels, last - first, pad)
        ->filtfilt(sections, section_count, pad, samples, x, x_row_stride, x_stride, out, out_row_stride, out_stride,
                   first, last);
}
