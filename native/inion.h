/* Inion's native code: spectra, segment statistics, wavelets, filters and the number parser.
 *
 * Every function is safe to call from several threads, and gives the same bits on every instruction set.
 * Sizes are trusted: inion.dsp checks them. Functions that return int give 0, or -1 when memory ran out.
 * cffi reads this file without its preprocessor lines, so it holds plain declarations only. */
#ifndef INION_H
#define INION_H

#include <stdint.h>

/* The kernels, built for one instruction set. */
typedef struct inion_kernels inion_kernels;

/* The builds that this processor can run, fastest first; NULL past the last. */
const inion_kernels *inion_kernels_at(int index);
const char *inion_kernels_name(const inion_kernels *kernels);

/* Where `count` segments lie in each row of a matrix `x`. Strides are in samples, and may be zero or negative.
 * Segment s starts at starts[s], or at s * hop if `starts` is NULL.
 * Item i is segment i % count of row i / count. The functions below do items first to last - 1 and write them
 * to their own place in `out`, so that threads can share a job. */
typedef struct {
    int64_t row_stride, stride, count, hop;
    const int64_t *starts;
} inion_segments;

enum { INION_DETREND_NONE, INION_DETREND_CONSTANT, INION_DETREND_LINEAR };

/* The tables for segments of `length` samples, tapered and padded to `nfft` (under 2^29). Never changed once made.
 * A NULL window is the periodic Hann. Returns NULL when memory ran out. */
typedef struct inion_plan inion_plan;
inion_plan *inion_plan_new(int64_t length, int64_t nfft, const double *window);
/* The same, but `inion_spectrum_sums` puts two segments of an odd nfft through each transform. It serves no other
 * function, and no linear detrend. */
inion_plan *inion_paired_plan_new(int64_t length, int64_t nfft, const double *window);
void inion_plan_free(inion_plan *plan);
double inion_window_sum(const inion_plan *plan);
double inion_window_energy(const inion_plan *plan);

/* Bins low to high - 1 of each item's one-sided power, times `scale`. out is items x (high - low). */
int inion_spectra(const inion_kernels *kernels, const inion_plan *plan, const double *x, const inion_segments *segments,
                  int detrend, double scale, int64_t low, int64_t high, double *out, int64_t first, int64_t last);

/* The same for every bin, the other way round: out is (nfft / 2 + 1) x items. */
int inion_spectra_by_bin(const inion_kernels *kernels, const inion_plan *plan, const double *x,
                         const inion_segments *segments, int detrend, double scale, int64_t items, double *out,
                         int64_t first, int64_t last);

/* The sum of the segments' one-sided power, times `scale`. Each row's segments are shared among `parts` partial
 * sums (1, or at most count / 8), and first and last count those. out is rows x parts x (nfft / 2 + 1). */
int inion_spectrum_sums(const inion_kernels *kernels, const inion_plan *plan, const double *x,
                        const inion_segments *segments, int detrend, double scale, int64_t parts, double *out,
                        int64_t first, int64_t last);

/* Each item's power, mean removed and times `scale`, summed between `bands` + 1 rising bin edges, and the highest
 * of bins peak_low to peak_high - 1, which lie within the edges (NaN if none has any power).
 * powers is items x bands. */
int inion_band_powers(const inion_kernels *kernels, const inion_plan *plan, const double *x,
                      const inion_segments *segments, double scale, const int64_t *edges, int64_t bands,
                      int64_t peak_low, int64_t peak_high, double *powers, double *peak_bins, int64_t first,
                      int64_t last);

enum { INION_RMS, INION_PEAK, INION_LOW, INION_HIGH, INION_MAX_STEP, INION_LONGEST_STILL, INION_STATS };

/* The statistics above, of segments of at least 3 samples. `levels` has one value a row. out is INION_STATS x items. */
int inion_stats(const inion_kernels *kernels, const double *x, const inion_segments *segments, int64_t length,
                const double *levels, int64_t items, double *out, int64_t first, int64_t last);

/* Wavelets from their centres outwards, as count x taps. The real parts are even and the imaginary parts odd. The
 * centre sample is met from both sides, so its weight is halved. */
typedef struct {
    int64_t count, taps;
    const double *even, *odd;
} inion_wavelets;

/* Each wavelet's power at `times` samples of each item, which is `length` long and zero beyond its ends.
 * out is items x wavelets x times. */
int inion_wavelet_power(const inion_kernels *kernels, const inion_wavelets *bank, const double *x,
                        const inion_segments *segments, int64_t length, const int64_t *samples, int64_t times,
                        double *out, int64_t first, int64_t last);

/* A biquad with a0 = 1, and its state after a long input of 1 to the whole cascade. */
typedef struct {
    double b0, b1, b2, a1, a2, settled0, settled1;
} inion_section;

/* Filters rows first to last - 1 forward and backward, with `pad` (< samples) of odd extension at each end.
 * `out` is either `x`, with the same strides, or does not overlap it. */
int inion_filtfilt(const inion_kernels *kernels, const inion_section *sections, int64_t section_count, int64_t pad,
                   int64_t samples, const double *x, int64_t x_row_stride, int64_t x_stride, double *out,
                   int64_t out_row_stride, int64_t out_stride, int64_t first, int64_t last);

/* Lines end in LF, CRLF or CR; the last need not. */
int64_t inion_count_lines(const char *text, int64_t size);

/* Fills values (lines x columns) and counts (lines), as inion.dsp.parse_rows describes. */
int inion_parse_rows(const char *text, int64_t size, char separator, char decimal, int64_t lines, int64_t columns,
                     double *values, int32_t *counts);

#endif
