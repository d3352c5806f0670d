/* The time-domain measures of the quality gate, for LANES segments at once. */

INLINE void measure(const vec *x, int64_t length, vec level, const double *const *upcoming, vec *found) {
    const vec zero = {0}, one = splat(1), offset = x[0], start = splat(-(double)(length - 1) / 2);
    vec sum = zero, moment = zero, time = start, low = offset, high = offset, max_step = zero, still = zero,
        longest = zero;
    for (int64_t i = 1; i < length; i++) {
        vec centred = x[i] - offset, step = magnitude(x[i] - x[i - 1]);
        time += one;
        sum += centred;
        moment += centred * time;
        low = smaller(x[i], low);
        high = larger(x[i], high);
        max_step = larger(step, max_step);
        still = choose(step <= level, still + one, zero);
        longest = larger(still, longest);
    }
    const double n = (double)length;
    vec mean = sum / n, slope = moment / (n * (n * n - 1) / 12), energy = zero, top = zero, second = zero, third = zero;
    time = start;
    for (int64_t i = 0; i < length; i++, time += one) {
        vec size = magnitude(x[i] - offset - mean - slope * time);
        if (upcoming) prefetch_step(upcoming, i);
        energy += size * size;
        third = larger(third, smaller(second, size));
        second = larger(second, smaller(top, size));
        top = larger(top, size);
    }
    found[INION_RMS] = energy / n;
    found[INION_PEAK] = third;
    found[INION_LOW] = low;
    found[INION_HIGH] = high;
    found[INION_MAX_STEP] = max_step;
    found[INION_LONGEST_STILL] = longest + one;
}

static int stats(const double *x, const inion_segments *segments, int64_t length, const double *levels, int64_t items,
                 double *out, int64_t first, int64_t last) {
    void *block;
    vec *samples = new_scratch(length, &block);
    if (!samples) return -1;
    for (int64_t item = first; item < last; item += LANES) {
        const double *rows[LANES], *upcoming[LANES];
        vec level = {0}, found[INION_STATS];
        find_items(x, segments, item, last, rows);
        find_items(x, segments, least(item + LANES, last - 1), last, upcoming);
        for (int lane = 0; lane < LANES; lane++)
            LANE(level, lane) = levels[least(item + lane, last - 1) / segments->count];
        load_rows(samples, rows, segments->stride, 0, length);
        measure(samples, length, level, segments->stride == 1 ? upcoming : NULL, found);
        for (int lane = 0; lane < least(LANES, last - item); lane++) {
            /* Comparisons pass over a NaN, but the sum of squares keeps it. */
            double rms = sqrt(LANE(found[INION_RMS], lane));
            LANE(found[INION_RMS], lane) = rms;
            for (int stat = 0; stat < INION_STATS; stat++)
                out[stat * items + item + lane] = isnan(rms) ? NAN : LANE(found[stat], lane);
        }
    }
    free(block);
    return 0;
}
