/* Compiled once for each instruction set, with BUILD (its name) and LANES defined. Each file builds on those above. */
#include "lanes.h"

#include "lookahead.h"

#include "fft.h"

#include "periodogram.h"

#include "filter.h"
#include "spectra.h"
#include "stats.h"
#include "wavelets.h"

#define DEFINE_NAMED(name) \
    const inion_kernels inion_kernels_##name = { \
        #name, LANES, fft, spectra, spectra_by_bin, spectrum_sums, band_powers, stats, wavelet_power, filtfilt}
#define DEFINE_KERNELS(name) DEFINE_NAMED(name)

DEFINE_KERNELS(BUILD);
