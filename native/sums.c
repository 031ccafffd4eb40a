/* Adding up a column of numbers as people write them, with either decimal mark. */

#include <math.h>

#include "native.h"

/* How many values the step is taken from. */
#define STEPPED_PARTS 100

static inline bool starts_with(Text text, const char *bytes) {
    return length_of(text) >= strlen(bytes) && !memcmp(text.start, bytes, strlen(bytes));
}

/* The length of the space or apostrophe that starts the text, or 0. */
static inline size_t spacer_length(Text text) {
    if (*text.start < 0x80) return *text.start == ' ' || *text.start == '\'';
    return starts_with(text, "\u00A0") ? 2 : starts_with(text, "\u202F") || starts_with(text, "\u2019") ? 3 : 0;
}

/* Passes over what may stand beside the digits: spaces, signs, brackets, and the signs of currencies and percent. */
static inline void pass_signs(Text *text, int *minuses, int *brackets) {
    while (text->start < text->end && !is_digit(*text->start)) {
        byte each = *text->start;
        if (each == '-' || each == '(') ++*minuses, *brackets += each == '(', text->start++;
        else if (each == ')') --*brackets, text->start++;
        else if (each == ' ' || each == '\t' || each == '+' || each == '$' || each == '%') text->start++;
        else if (starts_with(*text, "\u2212")) ++*minuses, text->start += 3;
        else if (starts_with(*text, "\u00A0") || starts_with(*text, "£") || starts_with(*text, "¥")) text->start += 2;
        /* The block of the other currencies starts with these two bytes. */
        else if (starts_with(*text, "\u202F") || (starts_with(*text, "\xE2\x82") && length_of(*text) > 2)) text->start += 3;
        else return;
    }
}

typedef struct {
    uint64_t digits;
    /* How many more there are, which a double could not hold. */
    int64_t dropped;
} Digits;

static inline int64_t read_digits(Text *text, Digits *read) {
    const byte *start = text->start;
    for (; text->start < text->end && is_digit(*text->start); text->start++) {
        if (read->digits < 1000000000000000000u) read->digits = 10 * read->digits + (*text->start - '0');
        else read->dropped++;
    }
    return text->start - start;
}

static inline int64_t read_exponent(Text *text) {
    if (length_of(*text) < 2 || (*text->start | 0x20) != 'e') return 0;
    bool is_negative = text->start[1] == '-';
    Text rest = {text->start + 1 + (is_negative || text->start[1] == '+'), text->end};
    Digits read = {0};
    int64_t count = read_digits(&rest, &read);
    if (count < 1 || count > 2) return 0;
    *text = rest;
    return is_negative ? -(int64_t)read.digits : (int64_t)read.digits;
}

static inline double scaled(double value, int64_t power) {
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    double factor = llabs(power) < 16 ? powers[llabs(power)] : pow(10, (double)llabs(power));
    return power < 0 ? value / factor : value * factor;
}

/* Its value with a decimal point and with a decimal comma, or NAN. False if it is no number with either. */
static inline bool read_amount(Text text, double values[2]) {
    int minuses = 0, brackets = 0;
    pass_signs(&text, &minuses, &brackets);
    Digits read = {0};
    bool may_group = text.start < text.end && *text.start != '0';
    int64_t run = read_digits(&text, &read), count = run;
    may_group &= run >= 1 && run <= 3;
    /* The last mark and the one before it. Any spacer is a space here. */
    byte last = 0, earlier = 0;
    while (text.start < text.end) {
        size_t spacer = spacer_length(text);
        byte mark = spacer ? ' ' : *text.start;
        if (spacer ? length_of(text) == spacer || !is_digit(text.start[spacer]) : mark != '.' && mark != ',') break;
        /* In India, all groups but the last have two digits. */
        if (last && !(may_group && (!earlier || earlier == last) && (run == 3 || (run == 2 && last == ',' && mark == ','))))
            return false;
        earlier = last, last = mark, text.start += spacer ? spacer : 1;
        count += run = read_digits(&text, &read);
    }
    int64_t power = read.dropped + read_exponent(&text);
    pass_signs(&text, &minuses, &brackets);
    /* `65+` is a category. */
    if (!count || text.start < text.end || text.end[-1] == '+' || minuses > 1 || brackets) return false;
    bool is_whole = !last || (may_group && run == 3 && (!earlier || earlier == last));
    double digits = minuses ? -(double)read.digits : (double)read.digits;
    for (int index = 0; index < 2; index++) {
        if (last == ".,"[index]) values[index] = earlier == last ? NAN : scaled(digits, power - run);
        else values[index] = is_whole ? scaled(digits, power) : NAN;
    }
    return isfinite(values[0]) || isfinite(values[1]);
}

static uint64_t common_divisor(uint64_t one, uint64_t other) { return other ? common_divisor(other, one % other) : one; }

static inline void add(Sum *sum, double value) {
    if (!isfinite(value)) {
        sum->misfits++;
        return;
    }
    /* Knuth's exact sum of two, or the error would grow with the number of rows. */
    double next = sum->sum + value, part = next - sum->sum;
    sum->error += (sum->sum - (next - part)) + (value - part);
    sum->sum = next;
    sum->magnitude += fabs(value);
    sum->least = value < sum->least ? value : sum->least;
    sum->most = value > sum->most ? value : sum->most;
    sum->last = value;
    if (sum->parts < STEPPED_PARTS && fabs(value) < 1e12)
        sum->step = common_divisor((uint64_t)llrint(fabs(value) * 1000), sum->step);
    sum->parts += value != 0;
}

size_t add_up(const Column *column, size_t rows, Sum sums[2], byte *unread) {
    Sum point = {.least = INFINITY, .most = -INFINITY, .last = NAN}, comma = point;
    size_t unread_count = 0;
    for (size_t row = 0; row < rows; row++) {
        Text text = text_at(column, row);
        double values[2];
        if (!length_of(text) || is_null(column, row)) continue;
        if (read_amount(text, values)) add(&point, values[0]), add(&comma, values[1]);
        else unread[row] = 1, unread_count++;
    }
    sums[0] = point, sums[1] = comma;
    return unread_count;
}
