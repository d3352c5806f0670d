/* Deals segments to the lanes, and turns their power into spectra, sums or bands. */

static int spectra(const inion_plan *plan, const double *x, const inion_segments *segments, int detrend, double scale,
                   int64_t low, int64_t high, double *out, int64_t first, int64_t last) {
    void *block;
    vec *z = new_scratch(transform_vectors(plan) + plan->nfft / 2 + 1, &block);
    if (!z) return -1;
    vec *power = z + transform_vectors(plan);
    for (int64_t item = first; item < last; item += LANES) {
        const double *rows[LANES], *upcoming[LANES];
        double *to[LANES];
        find_items(x, segments, item, last, rows);
        find_items(x, segments, least(item + LANES, last - 1), last, upcoming);
        for (int lane = 0; lane < LANES; lane++) to[lane] = out + least(item + lane, last - 1) * (high - low);
        lookahead ahead = new_lookahead(plan, upcoming, (const double *const *)to, high - low);
        transform(plan, rows, segments->stride, detrend, (cvec *)z, &ahead);
        set_power(plan, (cvec *)z, low, high, power);
        store_rows(to, 1, 0, high - low, power + low, scale * POWER_UNIT);
    }
    free(block);
    return 0;
}

static int spectra_by_bin(const inion_plan *plan, const double *x, const inion_segments *segments, int detrend,
                          double scale, int64_t items, double *out, int64_t first, int64_t last) {
    const int64_t bins = plan->nfft / 2 + 1;
    void *block;
    vec *z = new_scratch(transform_vectors(plan) + bins, &block);
    if (!z) return -1;
    vec *power = z + transform_vectors(plan);
    for (int64_t item = first; item < last; item += LANES) {
        const double *rows[LANES], *upcoming[LANES];
        find_items(x, segments, item, last, rows);
        find_items(x, segments, least(item + LANES, last - 1), last, upcoming);
        lookahead ahead = new_lookahead(plan, upcoming, rows, 0);
        transform(plan, rows, segments->stride, detrend, (cvec *)z, &ahead);
        set_power(plan, (cvec *)z, 0, bins, power);
        for (int64_t k = 0; k < bins; k++) {
            const vec scaled = power[k] * (scale * POWER_UNIT);
            double *to = out + k * items + item;
            PREFETCH(to + 2 * LANES);
            if (item + LANES <= last)
                memcpy(to, &scaled, sizeof scaled);
            else
                memcpy(to, &scaled, (size_t)(last - item) * sizeof(double));
        }
    }
    free(block);
    return 0;
}

static int spectrum_sums(const inion_plan *plan, const double *x, const inion_segments *segments, int detrend,
                         double scale, int64_t parts, double *out, int64_t first, int64_t last) {
    const int64_t bins = plan->nfft / 2 + 1, runs_a_part = least(RUNS, segments->count),
                  runs_a_row = parts * runs_a_part;
    const int64_t steps = segments->count / runs_a_row, longer_runs = segments->count % runs_a_row;
    const int64_t run_count = (last - first) * runs_a_part, at_once = 1 + plan->paired;
    /* Where the rows are interleaved in memory, the lanes take the same run of each, and so share their cache lines. */
    const int by_row = segments->row_stride == 1 && first % parts == 0 && last % parts == 0;
    const int64_t across = by_row ? (last - first) / parts : 1;
    void *block;
    vec *z = new_scratch(transform_vectors(plan) + 2 * bins, &block);
    if (!z) return -1;
    vec *sum = z + transform_vectors(plan), *extra = sum + bins;
    memset(out + first * bins, 0, (size_t)((last - first) * bins) * sizeof(double));

    for (int64_t turn = 0; turn < run_count; turn += LANES) {
        int64_t run[LANES], row[LANES], start[LANES], final[LANES], any_longer = 0;
        vec length = {0};
        for (int lane = 0; lane < LANES; lane++) {
            const int64_t own = least(turn + lane, run_count - 1);
            run[lane] = first * runs_a_part + own % across * runs_a_row + own / across;
            const int64_t place = run[lane] % runs_a_row, longer = place < longer_runs;
            row[lane] = run[lane] / runs_a_row;
            start[lane] = place * steps + least(place, longer_runs);
            final[lane] = start[lane] + steps - 1 + longer;
            LANE(length, lane) = (double)(steps + longer);
            any_longer |= longer;
        }
        memset(sum, 0, (size_t)bins * sizeof(vec));
        for (int64_t step = 0; step < steps + any_longer; step += at_once) {
            const double *rows[2 * LANES], *upcoming[LANES];
            for (int lane = 0; lane < LANES; lane++) {
                const int64_t at = start[lane] + step;
                rows[lane] = segment_at(x, segments, row[lane], least(at, final[lane]));
                rows[LANES + lane] = segment_at(x, segments, row[lane], least(at + 1, final[lane]));
                upcoming[lane] = segment_at(x, segments, row[lane], least(at + 2 * at_once - 1, final[lane]));
            }
            lookahead ahead = new_lookahead(plan, upcoming, rows, 0);
            /* Interleaved segments lie in one stretch of memory, and the lanes fetch the pieces at its end. */
            for (int lane = 0; across > 1 && lane < LANES; lane++)
                ahead.reads[lane] += ahead.read_bytes * (uint64_t)(segments->stride - LANES + lane);
            transform(plan, rows, segments->stride, detrend, (cvec *)z, &ahead);
            if (step + at_once <= steps) {
                add_power(plan, (cvec *)z, sum);
                continue;
            }
            /* A lane whose run has ended repeats its last segment, which must count once or not at all. */
            const vec share = smaller((length - (double)step) / (double)at_once, splat(1));
            set_power(plan, (cvec *)z, 0, bins, extra);
            for (int64_t k = 0; k < bins; k++) sum[k] += choose(share > splat(0), extra[k] * share, splat(0));
        }
        for (int lane = 0; lane < least(LANES, run_count - turn); lane++) {
            double *to = out + run[lane] / runs_a_part * bins;
            for (int64_t k = 0; k < bins; k++) to[k] += LANE(sum[k], lane) * (scale * POWER_UNIT);
        }
    }
    free(block);
    return 0;
}

static int band_powers(const inion_plan *plan, const double *x, const inion_segments *segments, double scale,
                       const int64_t *edges, int64_t bands, int64_t peak_low, int64_t peak_high, double *powers,
                       double *peak_bins, int64_t first, int64_t last) {
    void *block;
    vec *z = new_scratch(transform_vectors(plan) + plan->nfft / 2 + 1 + bands, &block);
    if (!z) return -1;
    vec *sums = z + transform_vectors(plan), *power = sums + bands;
    for (int64_t item = first; item < last; item += LANES) {
        const double *rows[LANES], *upcoming[LANES];
        find_items(x, segments, item, last, rows);
        find_items(x, segments, least(item + LANES, last - 1), last, upcoming);
        lookahead ahead = new_lookahead(plan, upcoming, rows, 0);
        transform(plan, rows, segments->stride, INION_DETREND_CONSTANT, (cvec *)z, &ahead);
        set_power(plan, (cvec *)z, edges[0], edges[bands], power);
        for (int64_t band = 0; band < bands; band++) {
            vec sum = {0};
            for (int64_t k = edges[band]; k < edges[band + 1]; k++) sum += power[k];
            sums[band] = sum;
        }
        vec highest = {0}, peak = splat(NAN);
        for (int64_t k = peak_low; k < peak_high; k++) {
            peak = choose(power[k] > highest, splat((double)k), peak);
            highest = larger(power[k], highest);
        }
        double *to[LANES];
        for (int lane = 0; lane < LANES; lane++) {
            int64_t own = least(item + lane, last - 1);
            to[lane] = powers + own * bands;
            peak_bins[own] = LANE(peak, lane);
        }
        store_rows(to, 1, 0, bands, sums, scale * POWER_UNIT);
    }
    free(block);
    return 0;
}
