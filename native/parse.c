/* Rows of numbers from text. Every scan stops at a line end, so only a last line without one is ever copied. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

#define TEXT INFINITY
#define EXACT_INTEGERS ((uint64_t)1 << 53)
#define EXACT_POWERS 22
/* No tie between two doubles has more significant digits than this, and Microsoft's strtod ignores any more. */
#define MAX_DIGITS 768

static const double powers_of_ten[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

INLINE int is_digit(char c) { return (unsigned char)(c - '0') < 10; }
INLINE int is_blank(char c) { return c == ' ' || c == '\t'; }
INLINE int is_line_end(char c) { return c == '\n' || c == '\r'; }
INLINE int is_separator(char c, char separator) { return c == separator || (separator == ' ' && c == '\t'); }

/* The digits from p to end, without their decimal mark, times ten to the exponent.
 * strtod rounds correctly, and a number that has no decimal mark reads the same in every locale. */
static double round_long_number(const char *p, const char *end, int64_t exponent) {
    char digits[MAX_DIGITS + 32];
    int count = 0, dropped_any = 0;
    for (; p < end; p++) {
        if (!is_digit(*p) || (count == 0 && *p == '0')) continue;
        if (count < MAX_DIGITS)
            digits[count++] = *p;
        else
            exponent++, dropped_any |= *p != '0';
    }
    if (count == 0) return 0;
    /* A tie between two doubles has a 0 or a 5 in this place. The dropped digits put the number just above it. */
    if (dropped_any && (digits[count - 1] == '0' || digits[count - 1] == '5')) digits[count - 1]++;
    if (exponent > 9999) return INFINITY;
    if (exponent < -9999) return 0;
    int size = (int)(exponent < 0 ? -exponent : exponent);
    digits[count++] = 'e';
    digits[count++] = exponent < 0 ? '-' : '+';
    for (int place = 1000; place; place /= 10) digits[count++] = (char)('0' + size / place % 10);
    digits[count] = 0;
    return strtod(digits, NULL);
}

/* H:MM:SS or HH:MM:SS, with any fraction, as seconds. */
static double read_clock(const char *p, const char *end) {
    int hours = *p++ - '0';
    if (is_digit(*p)) hours = 10 * hours + *p++ - '0';
    if (end - p < 6 || p[0] != ':' || p[3] != ':') return TEXT;
    if (!is_digit(p[1]) || !is_digit(p[2]) || !is_digit(p[4]) || !is_digit(p[5])) return TEXT;
    int minutes = 10 * (p[1] - '0') + p[2] - '0', seconds = 10 * (p[4] - '0') + p[5] - '0', places = 0;
    if (minutes > 59 || seconds > 60) return TEXT; /* 60 is a leap second */
    int64_t ticks = 3600 * hours + 60 * minutes + seconds;
    p += 6;
    if (p < end && *p != '.' && *p != ',') return TEXT;
    for (p += p < end; p < end; p++) {
        if (!is_digit(*p)) return TEXT;
        if (places < 9) ticks = 10 * ticks + (*p - '0'), places++; /* nanoseconds still fit a double exactly */
    }
    return (double)ticks / powers_of_ten[places];
}

/* Any field, already stripped and not empty. */
static double read_value(const char *p, const char *end, char decimal) {
    if (end - p >= 7 && is_digit(p[0]) && (p[1] == ':' || p[2] == ':')) return read_clock(p, end);
    int negative = *p == '-';
    p += *p == '-' || *p == '+';
    if (end - p == 3 && (p[0] | 32) == 'n' && (p[1] | 32) == 'a' && (p[2] | 32) == 'n') return NAN;

    const char *start = p;
    uint64_t mantissa = 0;
    int64_t digits = 0, exponent = 0;
    for (; p < end && is_digit(*p); p++, digits++) mantissa = 10 * mantissa + (uint64_t)(*p - '0');
    if (p < end && *p == decimal)
        for (p++; p < end && is_digit(*p); p++, digits++, exponent--) mantissa = 10 * mantissa + (uint64_t)(*p - '0');
    if (digits == 0) return TEXT;
    const char *digits_end = p;
    if (p < end && (*p | 32) == 'e') {
        int downward = ++p < end && *p == '-';
        p += p < end && (*p == '-' || *p == '+');
        if (p == end) return TEXT;
        int64_t written = 0;
        for (; p < end && is_digit(*p); p++)
            if (written < INT64_MAX / 100) written = 10 * written + (*p - '0');
        exponent += downward ? -written : written;
    }
    if (p < end) return TEXT;

    /* Clinger's case: when both are exact, one division or product rounds correctly. */
    double value;
    if (digits <= 19 && mantissa <= EXACT_INTEGERS && exponent >= -EXACT_POWERS && exponent <= EXACT_POWERS)
        value = exponent < 0 ? (double)mantissa / powers_of_ten[-exponent] : (double)mantissa * powers_of_ten[exponent];
    else
        value = round_long_number(start, digits_end, exponent);
    return isinf(value) ? TEXT : negative ? -value : value;
}

/* Reads the field at p, and returns the separator or line end after it. Sets *filled unless the field is empty. */
NOINLINE const char *read_field(const char *p, char separator, char decimal, double *value, int *filled) {
    while (is_blank(*p) && !is_separator(*p, separator)) p++;
    const char *start = p, *closing = NULL;
    if (*p == '"') {
        const char *q = p + 1;
        while (!is_line_end(*q) && (*q != '"' || q[1] == '"')) q += *q == '"' ? 2 : 1;
        if (*q == '"') p = closing = q;
    }
    while (!is_line_end(*p) && !is_separator(*p, separator)) p++;
    const char *end = p;
    while (end > start && is_blank(end[-1])) end--;
    if (closing == end - 1) {
        for (start++, end--; start < end && is_blank(*start);) start++;
        while (end > start && is_blank(end[-1])) end--;
    }
    *filled = start < end;
    *value = *filled ? read_value(start, end, decimal) : NAN;
    return p;
}

/* The fast path works on eight characters at once, the first in a word's lowest byte. It has no loop over digits,
 * whose ends the processor could not predict. It looks this far past the start of a field. */
#define LOOKAHEAD 24
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (unsigned char)(byte))

INLINE uint64_t load_word(const char *p) {
    uint64_t word;
    memcpy(&word, p, sizeof word);
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* The first byte whose top bit is set, or 7 if there is none. */
INLINE int first_flagged(uint64_t flags) {
    flags = (flags & EACH_BYTE(0x80)) | UINT64_C(1) << 63;
#ifdef HAS_GNU_EXTENSIONS
    return __builtin_ctzll(flags) >> 3;
#else
    return (int)(((flags & (0 - flags)) >> 7) * UINT64_C(0x0001020304050607) >> 56);
#endif
}

/* Flags the first byte that is over 9 (and perhaps later ones that are not). */
INLINE uint64_t over_nine(uint64_t digits) { return (digits + EACH_BYTE(0x76)) | digits; }

INLINE uint64_t eight_digits(uint64_t digits) {
    digits = (digits * (10 << 8 | 1) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * (100 << 16 | 1) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return digits * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Nearly every field is a plain decimal of up to 15 digits. Returns what follows it, or NULL if it is not one. */
INLINE const char *read_plain(const char *p, char decimal, double *value) {
    static const double signs[2] = {1, -1};
    static const uint32_t shifts[8] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    const int negative = *p == '-';
    p += negative;
    uint64_t word = load_word(p) ^ EACH_BYTE('0');
    const int whole = first_flagged(over_nine(word));
    if (whole == 0) return NULL;
    uint64_t mantissa;
    int places = 0;
    if (p[whole] == decimal) {
        /* Closing up over the decimal mark puts the first eight digits in one word. */
        const uint64_t before = (UINT64_C(1) << 8 * whole) - 1;
        word = (word & before) | ((load_word(p + 1) ^ EACH_BYTE('0')) & ~before);
        const uint64_t flags = over_nine(word) & EACH_BYTE(0x80);
        int digits = first_flagged(flags) + !flags;
        mantissa = eight_digits(word << (64 - 8 * digits));
        if (digits == 8 && is_digit(p[9])) {
            word = load_word(p + 9) ^ EACH_BYTE('0');
            const int more = first_flagged(over_nine(word));
            mantissa = mantissa * shifts[more] + eight_digits(word << (64 - 8 * more));
            digits += more;
        }
        places = digits - whole;
        p += digits + 1;
    } else {
        mantissa = eight_digits(word << (64 - 8 * whole));
        p += whole;
    }
    *value = (double)(int64_t)mantissa / powers_of_ten[places] * signs[negative];
    return p;
}

/* Returns the line's end. Memory can be read up to `limit`. */
INLINE const char *read_line(const char *p, const char *limit, char separator, char decimal, int64_t columns,
                             double *values, int32_t *count) {
    int64_t field = 0, filled_fields = 0;
    for (;; p++) {
        while (*p == ' ' || (*p == '\t' && separator == ' ')) p++;
        double value = 0;
        const char *next = limit - p >= LOOKAHEAD && decimal != separator ? read_plain(p, decimal, &value) : NULL;
        if (next && (*next == separator || is_line_end(*next))) {
            filled_fields = field + 1;
            p = next;
        } else {
            double other;
            int filled;
            p = read_field(p, separator, decimal, &other, &filled);
            value = other;
            if (filled) filled_fields = field + 1;
        }
        if (field < columns) values[field] = value;
        field++;
        if (*p != separator && is_line_end(*p)) break;
    }
    for (; field < columns; field++) values[field] = NAN;
    *count = filled_fields < INT32_MAX ? (int32_t)filled_fields : INT32_MAX;
    return p;
}

int64_t inion_count_lines(const char *text, int64_t size) {
    int64_t lines = size > 0, i = 0;
    /* Counting in bytes, a block at a time, lets the compiler use whole vectors. */
    for (; i + 128 < size; i += 128) {
        unsigned char ends = 0;
        for (int j = 0; j < 128; j++)
            ends += (unsigned char)((text[i + j] == '\n') | ((text[i + j] == '\r') & (text[i + j + 1] != '\n')));
        lines += ends;
    }
    for (; i + 1 < size; i++) lines += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
    return lines;
}

int inion_parse_rows(const char *text, int64_t size, char separator, char decimal, int64_t lines, int64_t columns,
                     double *values, int32_t *counts) {
    const char *p = text, *end = text + size, *ended = end;
    while (ended > text && !is_line_end(ended[-1])) ended--;
    int64_t line = 0;
    for (; p < ended && line < lines; line++) {
        p = read_line(p, end, separator, decimal, columns, values + line * columns, counts + line);
        p += *p == '\r' && p + 1 < end && p[1] == '\n' ? 2 : 1;
    }
    if (ended == end || line == lines) return 0;
    size_t rest = (size_t)(end - ended);
    char *copy = malloc(rest + 1);
    if (!copy) return -1;
    memcpy(copy, ended, rest);
    copy[rest] = '\n';
    read_line(copy, copy + rest, separator, decimal, columns, values + line * columns, counts + line);
    free(copy);
    return 0;
}
