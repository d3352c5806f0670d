/* A seeded fuzz of the parser: random numbers against strtod, and random bytes for memory errors and lost lines. */
#include "check.h"

#define COLUMNS 3

static char pick(const char *choices) { return choices[random_below((int64_t)strlen(choices))]; }

/* Returns the values of a copy of the text that has no byte to spare. */
static double *parse(const char *text, int64_t size, char separator, char decimal) {
    int64_t lines = 0;
    for (int64_t i = 0; i < size; i++, lines++) {
        while (i < size && text[i] != '\n' && text[i] != '\r') i++;
        if (i + 1 < size && text[i] == '\r' && text[i + 1] == '\n') i++;
    }
    char *copy = malloc((size_t)size);
    int32_t *counts = malloc((size_t)lines * sizeof *counts);
    double *values = new_doubles(lines * COLUMNS);
    REQUIRE(copy && counts);
    memcpy(copy, text, (size_t)size);
    memset(counts, 0xff, (size_t)lines * sizeof *counts);
    REQUIRE(inion_count_lines(copy, size) == lines);
    REQUIRE(!inion_parse_rows(copy, size, separator, decimal, lines, COLUMNS, values, counts));
    for (int64_t line = 0; line < lines; line++) {
        REQUIRE(counts[line] >= 0);
        for (int64_t column = counts[line]; column < COLUMNS; column++) REQUIRE(isnan(values[line * COLUMNS + column]));
    }
    digest(values, lines * COLUMNS);
    free(copy), free(counts);
    return values;
}

static void check_number(void) {
    char text[2048], *p = text;
    const int64_t most_digits = random_below(50) ? 12 : 950;
    if (random_below(2)) *p++ = pick("--+");
    for (int64_t i = random_below(most_digits); i >= 0; i--) *p++ = pick("00123456789");
    if (random_below(5)) {
        *p++ = '.';
        for (int64_t i = random_below(most_digits); i > 0; i--) *p++ = pick("00123456789");
    }
    if (!random_below(4)) p += snprintf(p, 8, "e%d", (int)random_below(700) - 350);
    strcpy(p, random_below(2) ? ",0,1234567890123456789012345\n" : "");
    double expected = strtod(text, NULL), *found = parse(text, (int64_t)strlen(text), ',', '.');
    if (isinf(expected)) expected = INFINITY;
    REQUIRE(!memcmp(found, &expected, sizeof expected));
    free(found);
}

static void check_noise(void) {
    static const char *const pieces[] = {"0",  "17",   "123456789", ".",   ",", ",",           ";",
                                         " ",  "\t",   "\"",        "-",   "+", "e",           "\n",
                                         "\r", "\r\n", "12:34:56",  "nan", ":", "e99999999999"};
    char text[1024];
    int64_t size = 0;
    for (int64_t i = random_below(60); i >= 0; i--) {
        const char *piece = pieces[random_below(sizeof pieces / sizeof *pieces)];
        while (*piece) text[size++] = *piece++;
        if (!random_below(12)) text[size++] = (char)random_below(256);
    }
    const char separator = pick(",; \t"), decimal = pick(".,");
    free(parse(text, size, separator, decimal));
}

void check_parser(void) {
    for (int i = 0; i < 50000; i++) check_number(), check_noise();
}
