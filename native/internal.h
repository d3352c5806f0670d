/* What the planner, the dispatcher and the kernels share. */
#ifndef INION_INTERNAL_H
#define INION_INTERNAL_H

#include "inion.h"

/* clang-cl has GCC's extensions, but does not claim to be GCC. */
#if defined(__GNUC__) || defined(__clang__)
#define HAS_GNU_EXTENSIONS
#endif

#if defined(HAS_GNU_EXTENSIONS) && defined(__OPTIMIZE__)
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))
#define UNROLL _Pragma("GCC unroll 16")
#else
#define INLINE static inline
#define NOINLINE static
#define UNROLL
#endif

/* A pass of prime radix p costs about 2p operations a point. Past this, Bluestein's two longer FFTs cost less. */
#define MAX_RADIX 67
#define MAX_PASSES 32

/* A partial sum is made of this many runs of neighbouring segments, each added up in its own lane. It is the most
 * lanes of any build: one long channel fills them all, and the order of the additions is the same in every build. */
#define RUNS 8

typedef struct {
    double re, im;
} pair;

/* One pass joins `radix` neighbouring transforms of `span` points each. */
typedef struct {
    int radix;
    int64_t span;
    pair *twiddles; /* span x (radix - 1) */
    pair *roots;    /* the radix-th roots of unity */
} fft_pass;

/* An in-place complex FFT by decimation in time: input j is stored at slots[j], and the output is in order. */
typedef struct {
    int64_t size;
    int pass_count;
    fft_pass passes[MAX_PASSES];
    int32_t *slots;
    uint64_t butterfly_share; /* 2^32 over the number of butterflies in all passes, rounded down */
} fft_plan;

/* An even nfft packs two samples into each complex point; an odd one leaves the imaginary parts zero or, if the plan
 * is paired, puts a second segment there. */
struct inion_plan {
    int64_t length, nfft, points, outputs;
    int paired;
    double window_sum, window_energy, ramp_energy;
    fft_plan fft;
    pair *taper, *ramp; /* by slot, and zero where no sample lands; the ramp is time from the segment's middle */
    pair *untangle;     /* the roots that turn the packed transform into the real one */
    pair *chirp, *chirp_spectrum; /* Bluestein's tables; NULL when `points` has only small factors */
};

struct inion_kernels {
    const char *name;
    int lanes;
    void (*fft)(const fft_plan *, void *);
    int (*spectra)(const inion_plan *, const double *, const inion_segments *, int, double, int64_t, int64_t, double *,
                   int64_t, int64_t);
    int (*spectra_by_bin)(const inion_plan *, const double *, const inion_segments *, int, double, int64_t, double *,
                          int64_t, int64_t);
    int (*spectrum_sums)(const inion_plan *, const double *, const inion_segments *, int, double, int64_t, double *,
                         int64_t, int64_t);
    int (*band_powers)(const inion_plan *, const double *, const inion_segments *, double, const int64_t *, int64_t,
                       int64_t, int64_t, double *, double *, int64_t, int64_t);
    int (*stats)(const double *, const inion_segments *, int64_t, const double *, int64_t, double *, int64_t, int64_t);
    int (*wavelet_power)(const inion_wavelets *, const double *, const inion_segments *, int64_t, const int64_t *,
                         int64_t, double *, int64_t, int64_t);
    int (*filtfilt)(const inion_section *, int64_t, int64_t, int64_t, const double *, int64_t, int64_t, double *,
                    int64_t, int64_t, int64_t, int64_t);
};

extern const inion_kernels inion_kernels_plain, inion_kernels_portable, inion_kernels_avx2, inion_kernels_avx512;

#endif
