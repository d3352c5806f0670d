/* From LANES segments to their one-sided power: gather, detrend, taper, transform, square. */

/* The powers here are twice the one-sided |X|^2, which saves halving while untangling. */
#define POWER_UNIT 0.5

static int64_t transform_vectors(const inion_plan *plan) { return (plan->chirp ? 4 : 2) * plan->fft.size; }

/* Stores each sample at its slot and returns the segments' sums. When a trend is to be removed, the first sample is
 * subtracted from all: an electrode's offset is thousands of times the EEG, and would take the sum's precision. */
INLINE vec gather(const inion_plan *plan, const double *const *segments, int64_t stride, int detrend, cvec *z) {
    const double *rows[LANES];
    UNROLL for (int lane = 0; lane < LANES; lane++) rows[lane] = segments[lane];
    const int32_t *slots = plan->fft.slots;
    const int64_t length = plan->length;
    const vec zero = {0}, offset = detrend ? load_one(rows, 0) : zero;
    cvec sum = {zero, zero};
    int64_t i = 0;
    if (plan->nfft % 2) {
        for (; i + 1 < length; i += 2) {
            cvec two = sub(load_two(rows, i, stride), (cvec){offset, offset});
            sum = add(sum, two);
            z[*slots++] = (cvec){two.re, zero};
            z[*slots++] = (cvec){two.im, zero};
        }
    } else {
        for (; i + 7 < length; i += 8) {
            UNROLL for (int j = 0; j < 8; j += 2) {
                cvec two = sub(load_two(rows, i + j, stride), (cvec){offset, offset});
                sum = add(sum, two);
                z[*slots++] = two;
            }
        }
        for (; i + 1 < length; i += 2) {
            cvec two = sub(load_two(rows, i, stride), (cvec){offset, offset});
            sum = add(sum, two);
            z[*slots++] = two;
        }
    }
    if (i < length) {
        vec last = load_one(rows, i * stride) - offset;
        sum.re += last;
        z[*slots++] = (cvec){last, zero};
    }
    for (const int32_t *end = plan->fft.slots + plan->fft.size; slots < end; slots++) z[*slots] = (cvec){zero, zero};
    return sum.re + sum.im;
}

/* As `gather`, with the second segments as imaginary parts. They are moved so that both have the sum that is returned. */
INLINE vec gather_pairs(const inion_plan *plan, const double *const *segments, const double *const *seconds,
                        int64_t stride, int detrend, cvec *z) {
    const int32_t *slots = plan->fft.slots;
    const vec zero = {0};
    const cvec offset = {detrend ? load_one(segments, 0) : zero, detrend ? load_one(seconds, 0) : zero};
    cvec sum = {zero, zero};
    int64_t i = 0;
    if (plan->fft.size > plan->length) memset(z, 0, (size_t)plan->fft.size * sizeof(cvec));
    for (; i + 1 < plan->length; i += 2) {
        cvec first = load_two(segments, i, stride), second = load_two(seconds, i, stride);
        cvec one = sub((cvec){first.re, second.re}, offset), next = sub((cvec){first.im, second.im}, offset);
        sum = add(sum, add(one, next));
        z[*slots++] = one;
        z[*slots++] = next;
    }
    if (i < plan->length) {
        cvec last = sub((cvec){load_one(segments, i * stride), load_one(seconds, i * stride)}, offset);
        sum = add(sum, last);
        z[*slots++] = last;
    }
    const vec shift = detrend ? (sum.re - sum.im) / (double)plan->length : zero;
    for (i = 0; i < plan->length; i++) z[plan->fft.slots[i]].im += shift;
    return sum.re;
}

static void remove_slope(const inion_plan *plan, cvec *z) {
    const pair *ramp = plan->ramp;
    cvec moment = {splat(0), splat(0)};
    for (int64_t i = 0; i < plan->fft.size; i++)
        moment = add(moment, (cvec){z[i].re * ramp[i].re, z[i].im * ramp[i].im});
    vec slope = (moment.re + moment.im) / plan->ramp_energy;
    for (int64_t i = 0; i < plan->fft.size; i++) z[i] = sub(z[i], (cvec){slope * ramp[i].re, slope * ramp[i].im});
}

/* Bluestein's convolution. The inverse FFT is the forward one between two conjugations. */
static void convolve_chirp(const inion_plan *plan, cvec *z, const vec *mean) {
    const int32_t *slots = plan->fft.slots;
    cvec *product = z + plan->fft.size;
    for (int64_t j = 0; j < plan->points; j++)
        z[slots[j]] = rotate(tapered(z[slots[j]], *mean, plan->taper[slots[j]]), plan->chirp[j]);
    fft(&plan->fft, z);
    /* The points of one first butterfly have neighbouring slots, so they are stored together and not scattered. */
    const int64_t radix = plan->fft.passes[0].radix, apart = plan->fft.size / radix;
    for (int64_t j = 0; j < apart; j++)
        for (int64_t q = 0, k = j; q < radix; q++, k += apart)
            product[slots[j] + q] = conjugate(rotate(z[k], plan->chirp_spectrum[k]));
    fft(&plan->fft, product);
    for (int64_t k = 0; k < plan->outputs; k++) z[k] = rotate(conjugate(product[k]), plan->chirp[k]);
}

/* A paired plan takes 2 * LANES rows. */
NOINLINE void transform(const inion_plan *plan, const double *const *rows, int64_t stride, int detrend, cvec *z,
                        lookahead *ahead) {
    vec sum = plan->paired  ? gather_pairs(plan, rows, rows + LANES, stride, detrend, z)
              : stride == 1 ? gather(plan, rows, 1, detrend, z)
                            : gather(plan, rows, stride, detrend, z);
    vec mean = detrend ? sum / (double)plan->length : splat(0);
    if (detrend == INION_DETREND_LINEAR && plan->length > 1) remove_slope(plan, z);
    if (plan->chirp)
        convolve_chirp(plan, z, &mean);
    else
        run_passes(plan->fft.passes, plan->fft.pass_count - 1, z, plan->taper, &mean, ahead);
}

INLINE void put(vec *place, vec value, int accumulate) { *place = accumulate ? *place + value : value; }

/* Sets, or adds to, at least bins low to high - 1 of `power`, which has room for all bins. */
INLINE void square(const inion_plan *plan, const cvec *z, int64_t low, int64_t high, vec *power, int accumulate) {
    if (plan->paired) {
        /* Points k and nfft - k hold both segments' bin k, and the sum of their powers needs no untangling. */
        for (int64_t k = low; k < high; k++)
            put(power + k, (k ? norm(z[k]) + norm(z[plan->nfft - k]) : norm(z[0])) * 2.0, accumulate);
        return;
    }
    if (plan->nfft % 2) {
        for (int64_t k = low; k < high; k++) put(power + k, norm(z[k]) * (k ? 4.0 : 2.0), accumulate);
        return;
    }
    const int64_t points = plan->points;
    const pair *untangle = plan->untangle;
    vec constant = z[0].re + z[0].im, nyquist = z[0].re - z[0].im;
    put(power, constant * constant * 2.0, accumulate);
    put(power + points, nyquist * nyquist * 2.0, accumulate);
    if (points % 2 == 0) put(power + points / 2, norm(z[points / 2]) * 4.0, accumulate);

    /* Points k and points - k hold the transforms of the even and the odd samples, and give both those bins. */
    const int upper_half = 2 * (high - 1) > points;
    const int64_t begin = least(low, points - high + 1), end = least(high, (points + 1) / 2);
    for (int64_t k = begin > 1 ? begin : 1; k < end; k++) {
        cvec a = z[k], b = z[points - k], even = {a.re + b.re, a.im - b.im};
        cvec odd = rotate((cvec){a.im + b.im, b.re - a.re}, untangle[k]);
        put(power + k, norm(add(even, odd)), accumulate);
        if (upper_half) put(power + points - k, norm(sub(even, odd)), accumulate);
    }
}

NOINLINE void set_power(const inion_plan *plan, const cvec *z, int64_t low, int64_t high, vec *power) {
    square(plan, z, low, high, power, 0);
}

NOINLINE void add_power(const inion_plan *plan, const cvec *z, vec *power) {
    square(plan, z, 0, plan->nfft / 2 + 1, power, 1);
}
