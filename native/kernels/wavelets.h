/* The power of a bank of short wavelets, summed directly at the samples that are wanted, for LANES rows at once. */

/* The real and imaginary sums of this many wavelets stay in the sixteen registers of AVX2. */
#define WAVELETS_AT_ONCE 5
/* Powers wait in the scratch space until there are this many for each wavelet, and are then stored row by row. */
#define TIMES_AT_ONCE 32

/* `folded` has the sum and the difference of the samples at each distance from the centre. */
INLINE void apply_wavelets(const inion_wavelets *bank, int64_t first, const cvec *folded, vec *power) {
    const double *even[WAVELETS_AT_ONCE], *odd[WAVELETS_AT_ONCE];
    cvec sums[WAVELETS_AT_ONCE];
    UNROLL for (int w = 0; w < WAVELETS_AT_ONCE; w++) {
        const int64_t start = least(first + w, bank->count - 1) * bank->taps;
        even[w] = bank->even + start, odd[w] = bank->odd + start;
        sums[w] = (cvec){splat(0), splat(0)};
    }
    for (int64_t k = 0; k < bank->taps; k++) {
        UNROLL for (int w = 0; w < WAVELETS_AT_ONCE; w++)
            sums[w] = add(sums[w], (cvec){folded[k].re * even[w][k], folded[k].im * odd[w][k]});
    }
    UNROLL for (int w = 0; w < WAVELETS_AT_ONCE; w++)
        power[least(first + w, bank->count - 1) * TIMES_AT_ONCE] = norm(sums[w]);
}

static int wavelet_power(const inion_wavelets *bank, const double *x, const inion_segments *segments, int64_t length,
                         const int64_t *samples, int64_t times, double *out, int64_t first, int64_t last) {
    const int64_t taps = bank->taps, padded = length + 2 * taps;
    void *block;
    vec *scratch = new_scratch(padded + 2 * taps + bank->count * TIMES_AT_ONCE, &block);
    if (!scratch) return -1;
    memset(scratch, 0, (size_t)padded * sizeof(vec));
    vec *signal = scratch + taps, *power = scratch + padded + 2 * taps;
    cvec *folded = (cvec *)(scratch + padded);
    for (int64_t item = first; item < last; item += LANES) {
        const double *rows[LANES];
        double *to[LANES];
        find_items(x, segments, item, last, rows);
        load_rows(signal, rows, segments->stride, 0, length);
        for (int lane = 0; lane < LANES; lane++) to[lane] = out + least(item + lane, last - 1) * bank->count * times;
        for (int64_t start = 0; start < times; start += TIMES_AT_ONCE) {
            const int64_t count = least(TIMES_AT_ONCE, times - start);
            for (int64_t t = 0; t < count; t++) {
                const vec *centre = signal + samples[start + t];
                for (int64_t k = 0; k < taps; k++) folded[k] = (cvec){centre[k] + centre[-k], centre[k] - centre[-k]};
                for (int64_t w = 0; w < bank->count; w += WAVELETS_AT_ONCE) apply_wavelets(bank, w, folded, power + t);
            }
            for (int64_t w = 0; w < bank->count; w++)
                store_rows(to, 1, w * times + start, count, power + w * TIMES_AT_ONCE, 1);
        }
    }
    free(block);
    return 0;
}
