/* Holds every build of the kernels to the definitions and to each other's bits, and prints a digest of the results. */
#include "check.h"

#define ROWS 5
#define MOST_SEGMENTS 40

static uint64_t seed = 1, hash = UINT64_C(14695981039346656037);
static const inion_kernels *builds[8];

int64_t random_below(int64_t limit) {
    seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407); /* Knuth's MMIX */
    return (int64_t)(seed >> 33) % limit;
}

double *new_doubles(int64_t count) {
    double *values = malloc((size_t)count * sizeof(double));
    REQUIRE(values);
    for (int64_t i = 0; i < count; i++) values[i] = (double)random_below(2000000) / 999983 - 0.75;
    return values;
}

/* Processors differ in the sign and payload that they give a NaN. */
static uint64_t bits(double value) {
    uint64_t word = UINT64_MAX;
    if (!isnan(value)) memcpy(&word, &value, sizeof word);
    return word;
}

void digest(const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        hash = (hash ^ bits(values[i])) * UINT64_C(1099511628211);
        hash ^= hash >> 32;
    }
}

/* Keeps the first build's result in *first, and holds the others to it. */
static void agree(double **first, double *found, int64_t count) {
    if (!*first) {
        digest(*first = found, count);
        return;
    }
    for (int64_t i = 0; i < count; i++) REQUIRE(bits(found[i]) == bits((*first)[i]));
    free(found);
}

static void check_against_definition(const double *x, int64_t stride, int64_t length, int64_t nfft,
                                     const double *window, int detrend, const double *found) {
    const double turn = 8 * atan(1), n = (double)length;
    double mean = 0, slope = 0;
    for (int64_t i = 0; i < length; i++) {
        if (detrend) mean += x[i * stride] / n;
        if (detrend == INION_DETREND_LINEAR && length > 1)
            slope += x[i * stride] * (i - (n - 1) / 2) * 12 / (n * n * n - n);
    }
    for (int64_t k = 0; k <= nfft / 2; k += 1 + k / 16) {
        double re = 0, im = 0;
        for (int64_t i = 0; i < length; i++) {
            double weight = window ? window[i] : length == 1 ? 1 : 0.5 - 0.5 * cos(turn * i / n);
            double value = weight * (x[i * stride] - mean - slope * (i - (n - 1) / 2));
            re += value * cos(turn * (i * k % nfft) / nfft);
            im += value * sin(turn * (i * k % nfft) / nfft);
        }
        double expected = (re * re + im * im) * (k == 0 || 2 * k == nfft ? 1 : 2);
        REQUIRE(fabs(found[k] - expected) <= 1e-12 * (n + expected));
    }
}

/* Lays ROWS x samples out as NumPy can: whole, every other sample, reversed either way, transposed, or one row
 * repeated. Points *first at the first sample, and returns the memory, which may begin a double early so that the
 * samples are off a vector's boundary. */
static double *new_matrix(int64_t samples, inion_segments *segments, const double **first) {
    const int64_t layouts[][2] = {{samples, 1},  {samples, 1},  {samples + 1, 1}, {2 * samples, 2},
                                  {samples, -1}, {-samples, 1}, {1, ROWS},        {0, 1}};
    const int64_t *layout = layouts[random_below(8)], skipped = random_below(2);
    const int64_t down = (ROWS - 1) * layout[0], along = (samples - 1) * layout[1];
    double *memory = new_doubles(skipped + llabs(down) + llabs(along) + 1);
    double *x = memory + skipped + (down < 0 ? -down : 0) + (along < 0 ? -along : 0);
    /* Row 0 stays finite, for the comparison with the definition. */
    if (layout[0]) {
        x[layout[0] + random_below(samples) * layout[1]] = NAN;
        x[2 * layout[0] + random_below(samples) * layout[1]] = INFINITY;
    }
    *first = x, segments->row_stride = layout[0], segments->stride = layout[1];
    return memory;
}

static void check_segments(int64_t length, int64_t count) {
    const int64_t nfft = length + (random_below(3) ? 0 : random_below(40)), bins = nfft / 2 + 1, items = ROWS * count;
    const int64_t hop = 1 + random_below(length), samples = length + hop * (count - 1);
    const int64_t parts = count >= 16 ? count / 8 : 1, cut = 1 + random_below(items - 1);
    const int64_t low = random_below(bins), high = low + 1 + random_below(bins - low);
    const int64_t edges[] = {low, (low + high) / 2, high};
    const int detrend = (int)random_below(3);
    int64_t starts[MOST_SEGMENTS] = {0};
    for (int64_t s = 1; s < count; s++) starts[s] = random_below(samples - length + 1);
    inion_segments segments = {.count = count, .hop = hop, .starts = random_below(3) ? NULL : starts};
    const double *x;
    double *memory = new_matrix(samples, &segments, &x);
    double *window = random_below(2) ? new_doubles(length) : NULL;
    double *levels = new_doubles(ROWS), *whole = NULL, *some = NULL, *sums = NULL, *bands = NULL, *stats = NULL;
    inion_plan *plan = inion_plan_new(length, nfft, window);
    inion_plan *paired = detrend == INION_DETREND_LINEAR ? plan : inion_paired_plan_new(length, nfft, window);
    double *by_bin = NULL, *paired_sums = NULL;
    REQUIRE(plan && paired);

    for (const inion_kernels **build = builds; *build; build++) {
        const uint64_t unaffected_by_builds = seed;
        double *out = new_doubles(items * bins);
        REQUIRE(!inion_spectra_by_bin(*build, plan, x, &segments, detrend, 1, items, out, cut, items));
        REQUIRE(!inion_spectra_by_bin(*build, plan, x, &segments, detrend, 1, items, out, 0, cut));
        agree(&by_bin, out, items * bins);
        out = new_doubles(ROWS * parts * bins);
        REQUIRE(!inion_spectrum_sums(*build, paired, x, &segments, detrend, 1, parts, out, 0, ROWS * parts));
        agree(&paired_sums, out, ROWS * parts * bins);
        out = new_doubles(items * bins);
        REQUIRE(!inion_spectra(*build, plan, x, &segments, detrend, 1, 0, bins, out, cut, items));
        REQUIRE(!inion_spectra(*build, plan, x, &segments, detrend, 1, 0, bins, out, 0, cut));
        agree(&whole, out, items * bins);
        out = new_doubles(items * (high - low));
        REQUIRE(!inion_spectra(*build, plan, x, &segments, detrend, 1, low, high, out, 0, items));
        agree(&some, out, items * (high - low));
        out = new_doubles(ROWS * parts * bins);
        REQUIRE(!inion_spectrum_sums(*build, plan, x, &segments, detrend, 1, parts, out, 0, ROWS * parts));
        agree(&sums, out, ROWS * parts * bins);
        out = new_doubles(3 * items);
        REQUIRE(!inion_band_powers(*build, plan, x, &segments, 1, edges, 2, low, high, out, out + 2 * items, 0, items));
        agree(&bands, out, 3 * items);
        if (length >= 3) {
            out = new_doubles(INION_STATS * items);
            REQUIRE(!inion_stats(*build, x, &segments, length, levels, items, out, 0, items));
            agree(&stats, out, INION_STATS * items);
        }
        seed = unaffected_by_builds;
    }

    check_against_definition(x, segments.stride, length, nfft, window, detrend, whole);
    for (int64_t i = 0; i < items * (high - low); i++)
        REQUIRE(bits(some[i]) == bits(whole[i / (high - low) * bins + low + i % (high - low)]));
    double total = 0;
    for (int64_t i = 0; i < count * bins; i++) total += whole[i];
    for (int64_t i = 0; i < items * bins; i++) REQUIRE(bits(by_bin[i % bins * items + i / bins]) == bits(whole[i]));
    for (int64_t k = 0; k < bins; k++) {
        double expected = 0, found = 0, found_in_pairs = 0;
        for (int64_t s = 0; s < count; s++) expected += whole[s * bins + k];
        for (int64_t part = 0; part < parts; part++)
            found += sums[part * bins + k], found_in_pairs += paired_sums[part * bins + k];
        REQUIRE(fabs(found - expected) <= 1e-13 * expected);
        REQUIRE(fabs(found_in_pairs - expected) <= 1e-13 * total + 1e-20);
    }
    if (paired != plan) inion_plan_free(paired);
    free(by_bin), free(paired_sums);
    inion_plan_free(plan);
    free(memory), free(window), free(levels), free(whole), free(some), free(sums), free(bands), free(stats);
}

static void check_wavelets(int64_t count, int64_t taps, int64_t length, int64_t times) {
    inion_segments segments = {.count = 1};
    const double *x;
    double *memory = new_matrix(length, &segments, &x), *first = NULL;
    double *even = new_doubles(count * taps), *odd = new_doubles(count * taps);
    const inion_wavelets bank = {count, taps, even, odd};
    const int64_t cut = random_below(ROWS);
    int64_t samples[100] = {0, length - 1};
    for (int64_t t = 2; t < times; t++) samples[t] = random_below(length);
    for (const inion_kernels **build = builds; *build; build++) {
        const uint64_t unaffected_by_builds = seed;
        double *out = new_doubles(ROWS * count * times);
        REQUIRE(!inion_wavelet_power(*build, &bank, x, &segments, length, samples, times, out, cut, ROWS));
        REQUIRE(!inion_wavelet_power(*build, &bank, x, &segments, length, samples, times, out, 0, cut));
        agree(&first, out, ROWS * count * times);
        seed = unaffected_by_builds;
    }
    for (int64_t i = 0; i < count * times; i++) {
        double re = 0, im = 0;
        for (int64_t at = 0; at < length; at++) {
            const int64_t lag = at - samples[i % times], tap = i / times * taps + llabs(lag);
            if (llabs(lag) >= taps) continue;
            re += x[at * segments.stride] * even[tap] * (lag ? 1 : 2);
            im += x[at * segments.stride] * odd[tap] * ((lag > 0) - (lag < 0));
        }
        REQUIRE(fabs(first[i] - re * re - im * im) <= 1e-12 * (1 + first[i]));
    }
    free(memory), free(even), free(odd), free(first);
}

static void check_filter(int64_t count, int64_t rows, int64_t stride) {
    /* A low-pass with a gain of 1 at 0 Hz, so a constant row must come through. */
    inion_section sections[12];
    for (int64_t s = 0; s < count; s++) sections[s] = (inion_section){0.2, 0.4, 0.2, -0.4, 0.2, 0.8, 0};
    const int64_t pad = 3 * (2 * count + 1), samples = pad + 1 + random_below(1100),
                  row_stride = (samples - 1) * stride + 1;
    double *x = new_doubles(rows * row_stride), *first = NULL;
    for (int64_t i = 0; i < row_stride; i++) x[i] = 3;
    for (const inion_kernels **build = builds; *build; build++) {
        const uint64_t unaffected_by_builds = seed;
        double *out = new_doubles(rows * samples);
        REQUIRE(
            !inion_filtfilt(*build, sections, count, pad, samples, x, row_stride, stride, out, samples, 1, 0, rows));
        agree(&first, out, rows * samples);
        seed = unaffected_by_builds;
    }
    REQUIRE(!inion_filtfilt(builds[0], sections, count, pad, samples, x, row_stride, stride, x, row_stride, stride, 0,
                            rows));
    for (int64_t i = 0; i < rows * samples; i++)
        REQUIRE(x[i / samples * row_stride + i % samples * stride] == first[i]);
    for (int64_t i = 0; i < samples; i++) REQUIRE(fabs(first[i] - 3) < 1e-13);
    free(x), free(first);
}

int main(void) {
    int count = 0;
    while ((builds[count] = inion_kernels_at(count))) count++;
#ifdef INION_EIGHT_LANES
    extern const inion_kernels inion_kernels_eight_lanes;
    if (!strncmp(inion_kernels_name(builds[0]), "avx", 3)) builds[count++] = &inion_kernels_eight_lanes;
#endif
    static const int64_t long_lengths[] = {250, 320, 500, 1000, 1009, 1024, 2018, 3481, 4096};
    for (int64_t length = 1; length <= 160; length++)
        check_segments(length, 1 + random_below(length < 40 ? MOST_SEGMENTS : 10));
    for (int i = 0; i < 18; i++) check_segments(long_lengths[i / 2], 1 + random_below(3));
    for (int64_t sections = 1; sections <= 12; sections++)
        for (int64_t rows = 1 + sections % 5; rows < 12; rows += 5) check_filter(sections, rows, 1 + sections % 3 / 2);
    for (int64_t wavelets = 1; wavelets <= 12; wavelets++)
        check_wavelets(wavelets, 1 + random_below(70), 1 + random_below(120), 1 + random_below(100));
    check_parser();
    for (int i = 0; i < count; i++) fprintf(stderr, "passed: %s\n", inion_kernels_name(builds[i]));
    printf("%08lx%08lx\n", (unsigned long)(hash >> 32), (unsigned long)(hash & 0xffffffff));
    return 0;
}
