/* Builds the tables that the kernels read: radices, twiddles, the window and Bluestein's chirp. */
#include <stdlib.h>

#include "internal.h"

/* exp(-2 pi i k / n). The C library's sine differs in its last bit between systems, and even between processors,
 * so this is a Taylor series on the first octant, which integers find exactly. */
static pair root_of_unity(int64_t k, int64_t n) {
    static const double sine[] = {1 / 355687428096000., -1 / 1307674368000., 1 / 6227020800., -1 / 39916800.,
                                  1 / 362880.,          -1 / 5040.,          1 / 120.,        -1 / 6.};
    static const double cosine[] = {1 / 20922789888000., -1 / 87178291200., 1 / 479001600., -1 / 3628800.,
                                    1 / 40320.,          -1 / 720.,         1 / 24.,        -1 / 2.};
    int64_t eighths = 8 * k;
    int lower = eighths > 4 * n;
    if (lower) eighths = 8 * n - eighths;
    int left = eighths > 2 * n;
    if (left) eighths = 4 * n - eighths;
    int steep = eighths > n;
    if (steep) eighths = 2 * n - eighths;

    double angle = 0.78539816339744830962 * ((double)eighths / (double)n), square = angle * angle, s = 0, c = 0;
    for (int term = 0; term < 8; term++) {
        s = (s + sine[term]) * square;
        c = (c + cosine[term]) * square;
    }
    s = angle + angle * s;
    c = 1 + c;
    pair root = {steep ? s : c, steep ? c : s};
    if (left) root.re = -root.re;
    if (!lower) root.im = -root.im;
    return root;
}

static pair *new_pairs(int64_t count) { return calloc((size_t)count + 1, sizeof(pair)); }

static int has_no_factor_above(int64_t n, int limit) {
    for (int factor = 2; factor <= limit; factor++)
        while (n % factor == 0) n /= factor;
    return n == 1;
}

/* The first pass needs no twiddles, so the widest butterfly goes there. */
static int next_radix(int64_t rest, int first) {
    if (first && rest % 10 == 0) return 10;
    if (rest % 8 == 0 && rest % 32 != 16) return 8; /* 16 is better as 4 x 4 than as 8 x 2 */
    if (rest % 4 == 0) return 4;
    if (rest % 10 == 0) return 10;
    for (int radix = 2; radix <= rest; radix++)
        if (rest % radix == 0) return radix;
    return 1;
}

static int plan_fft(fft_plan *fft, int64_t size) {
    fft->size = size;
    int64_t span = 1, butterflies = 0;
    do {
        fft_pass *pass = &fft->passes[fft->pass_count++];
        int radix = pass->radix = next_radix(size / span, span == 1);
        pass->span = span;
        pass->twiddles = new_pairs(span * (radix - 1));
        pass->roots = new_pairs(radix);
        if (!pass->twiddles || !pass->roots) return -1;
        for (int q = 0; q < radix; q++) pass->roots[q] = root_of_unity(q, radix);
        for (int64_t j = 0; j < span; j++)
            for (int q = 1; q < radix; q++)
                pass->twiddles[j * (radix - 1) + q - 1] = root_of_unity(j * q, span * radix);
        span *= radix;
        butterflies += size / radix;
    } while (span < size);
    fft->butterfly_share = (UINT64_C(1) << 32) / (uint64_t)butterflies;

    /* An input's slot is its index with the digits reversed: the last pass's digit changes fastest. */
    if (!(fft->slots = calloc((size_t)size, sizeof(int32_t)))) return -1;
    int64_t known = 1;
    for (int p = fft->pass_count - 1; p >= 0; p--) {
        const fft_pass *pass = &fft->passes[p];
        for (int64_t j = known; j < known * pass->radix; j++)
            fft->slots[j] = fft->slots[j - known] + (int32_t)pass->span;
        known *= pass->radix;
    }
    return 0;
}

/* Bluestein: jk = (j^2 + k^2 - (k - j)^2) / 2 turns a transform of any length into a convolution with a chirp. */
static int plan_chirp(inion_plan *plan) {
    int64_t points = plan->points, outputs = plan->outputs;
    int64_t needed = points + outputs - 1, size = 4 * needed;
    for (int64_t fives = 1; fives < size; fives *= 5)
        for (int64_t odd = fives; odd <= 9 * fives; odd *= 3) {
            int64_t candidate = 8 * odd;
            while (candidate < needed) candidate *= 2;
            if (candidate < size) size = candidate;
        }
    if (plan_fft(&plan->fft, size)) return -1;
    pair *chirp = plan->chirp = new_pairs(points), *spectrum = plan->chirp_spectrum = new_pairs(size);
    if (!chirp || !spectrum) return -1;
    for (int64_t j = 0; j < points; j++) {
        chirp[j] = root_of_unity(j * j % (2 * points), 2 * points);
        pair tap = {chirp[j].re / (double)size, -chirp[j].im / (double)size};
        if (j < outputs) spectrum[plan->fft.slots[j]] = tap;
        if (j > 0) spectrum[plan->fft.slots[size - j]] = tap;
    }
    inion_kernels_plain.fft(&plan->fft, spectrum);
    return 0;
}

static int plan_window(inion_plan *plan, const double *window) {
    int64_t length = plan->length;
    int packed = plan->nfft % 2 == 0;
    plan->taper = new_pairs(plan->fft.size);
    plan->ramp = new_pairs(plan->fft.size);
    if (!plan->taper || !plan->ramp) return -1;
    double sum_error = 0, energy_error = 0;
    for (int64_t i = 0; i < length; i++) {
        double weight = window ? window[i] : length == 1 ? 1 : 0.5 - 0.5 * root_of_unity(i, length).re;
        double time = (double)i - (double)(length - 1) / 2;
        int32_t slot = plan->fft.slots[packed ? i / 2 : i];
        *(packed && i % 2 ? &plan->taper[slot].im : &plan->taper[slot].re) = weight;
        if (plan->paired) plan->taper[slot].im = weight;
        *(packed && i % 2 ? &plan->ramp[slot].im : &plan->ramp[slot].re) = time;

        /* Kahan's sums: these scale every bin, and a window may have millions of samples. */
        double term = weight - sum_error, total = plan->window_sum + term;
        sum_error = (total - plan->window_sum) - term;
        plan->window_sum = total;
        term = weight * weight - energy_error, total = plan->window_energy + term;
        energy_error = (total - plan->window_energy) - term;
        plan->window_energy = total;
    }
    plan->ramp_energy = (double)length * ((double)length * (double)length - 1) / 12;
    return 0;
}

static inion_plan *new_plan(int64_t length, int64_t nfft, const double *window, int paired) {
    inion_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return NULL;
    plan->length = length;
    plan->nfft = nfft;
    plan->points = nfft % 2 ? nfft : nfft / 2;
    plan->paired = paired;
    plan->outputs = nfft % 2 && !paired ? nfft / 2 + 1 : plan->points;
    int failed = has_no_factor_above(plan->points, MAX_RADIX) ? plan_fft(&plan->fft, plan->points) : plan_chirp(plan);
    if (failed || plan_window(plan, window) || !(plan->untangle = new_pairs(nfft / 4 + 1))) {
        inion_plan_free(plan);
        return NULL;
    }
    if (nfft % 2 == 0)
        for (int64_t k = 0; k <= nfft / 4; k++) plan->untangle[k] = root_of_unity(k, nfft);
    return plan;
}

inion_plan *inion_plan_new(int64_t length, int64_t nfft, const double *window) {
    return new_plan(length, nfft, window, 0);
}

inion_plan *inion_paired_plan_new(int64_t length, int64_t nfft, const double *window) {
    return new_plan(length, nfft, window, nfft % 2);
}

void inion_plan_free(inion_plan *plan) {
    if (!plan) return;
    for (int p = 0; p < plan->fft.pass_count; p++) {
        free(plan->fft.passes[p].twiddles);
        free(plan->fft.passes[p].roots);
    }
    free(plan->fft.slots);
    free(plan->taper);
    free(plan->ramp);
    free(plan->untangle);
    free(plan->chirp);
    free(plan->chirp_spectrum);
    free(plan);
}

double inion_window_sum(const inion_plan *plan) { return plan->window_sum; }

double inion_window_energy(const inion_plan *plan) { return plan->window_energy; }
