/* The loops that touch every value. They use nothing of Python, so they run without its lock. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Loadstone needs a little-endian processor."
#endif

typedef uint8_t byte;

typedef struct {
    const byte *start, *end;
} Text;

/* An Arrow array of strings or, without offsets, of 64-bit integers. */
typedef struct {
    Text data;
    const int32_t *offsets;
    /* NULL if no value is null. The first row's bit is number `first_bit`. */
    const byte *validity;
    size_t first_bit;
} Column;

/* An Arrow array of strings that is being built. Its offsets and validity have room for every row. */
typedef struct {
    byte *data, *validity;
    int32_t *offsets;
    size_t size, capacity, rows, nulls;
} Builder;

/* Records of a block. Each lies inside the data, and has no line end. */
typedef struct {
    Text data;
    const int64_t *starts, *ends;
    size_t count;
} Records;

typedef enum { DONE, DECLINED, OUT_OF_MEMORY } Outcome;

/* How far `copy_padded` may write past the end of what it copies. */
#define PADDING 32

static inline bool is_digit(byte each) { return (byte)(each - '0') < 10; }

static inline size_t length_of(Text text) { return (size_t)(text.end - text.start); }

static inline bool is_null(const Column *column, size_t row) {
    size_t bit = column->first_bit + row;
    return column->validity && !(column->validity[bit / 8] >> bit % 8 & 1);
}

static inline Text text_at(const Column *column, size_t row) {
    return (Text){column->data.start + column->offsets[row], column->data.start + column->offsets[row + 1]};
}

static inline int hex_value(byte each) {
    return is_digit(each) ? each - '0' : (byte)((each | 0x20) - 'a') < 6 ? (each | 0x20) - 'a' + 10 : -1;
}

/* A copy of fixed size is two instructions, and one of any size is a call. The source is readable up to `limit`. */
static inline void copy_padded(byte *to, Text text, const byte *limit) {
    if (length_of(text) <= PADDING && limit - text.start >= PADDING)
        memcpy(to, text.start, PADDING);
    else
        memcpy(to, text.start, length_of(text));
}

/* Searching eight bytes at once: the lowest bit that is set in a result lies in the first byte that matches. */
#define EVERY_BYTE 0x0101010101010101u

static inline uint64_t word_at(const byte *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline uint64_t bytes_below(uint64_t word, byte bound) {
    return (word - EVERY_BYTE * bound) & ~word & EVERY_BYTE << 7;
}

static inline uint64_t bytes_equal(uint64_t word, byte wanted) { return bytes_below(word ^ EVERY_BYTE * wanted, 1); }

/* builder.c */

bool builder_open(Builder *builder, size_t rows, size_t capacity);
bool builder_grow(Builder *builder, size_t more);
void builder_close(Builder *builder);

/* Where to write a value of at most this size. NULL if there is no memory for it. */
static inline byte *builder_reserve(Builder *builder, size_t size) {
    bool has_room = builder->size + size + PADDING <= builder->capacity || builder_grow(builder, size);
    return has_room ? builder->data + builder->size : NULL;
}

static inline void builder_commit(Builder *builder, size_t size) {
    builder->size += size;
    builder->offsets[++builder->rows] = (int32_t)builder->size;
}

static inline bool builder_add(Builder *builder, Text text, const byte *limit) {
    byte *to = builder_reserve(builder, length_of(text));
    if (!to) return false;
    copy_padded(to, text, limit);
    builder_commit(builder, length_of(text));
    return true;
}

static inline void builder_add_null(Builder *builder) {
    builder->validity[builder->rows / 8] &= (byte)~(1 << builder->rows % 8);
    builder->nulls++;
    builder_commit(builder, 0);
}

/* records.c */

/* Where an LF, CRLF or CR starts, and where the next line does. */
typedef struct {
    int64_t start, next;
} LineEnd;

/* Unless `is_last`, a CR at the very end is left out, since it may be half of a CRLF. False if memory runs out.
 * The caller starts with NULL and 0, and frees `found` in any case.
 */
bool find_line_ends(Text data, bool is_last, LineEnd **found, size_t *count);

/* Takes quotes two by two, and sets a bit from each opening one up to its closing one. `inside` has 8 bytes for each 64
 * of the data, and 8 more. False if a quote is not at the edge of a field or, with `is_last`, is never closed.
 */
bool pair_quotes(Text data, byte quote, byte delimiter, bool is_last, byte *inside);

/* csv.c */

typedef struct {
    byte delimiter;
    /* -1 for none. */
    int quote;
    Text null;
} Dialect;

/* Declines if a record has another number of fields, or text after a closing quote. */
Outcome split_csv(Records records, Dialect dialect, Builder *columns, size_t width);

/* json.c */

typedef struct {
    /* It has no character that needs an escape. */
    Text name;
    /* The values as they were written, and with strings unquoted. */
    Builder *raw, *text;
    bool has_strings, has_numbers;
} Key;

/* Declines unless each record is a valid object with only these keys, each once, and no object or list as a value. */
Outcome split_json(Records records, Key *keys, size_t width);

/* encode.c */

typedef enum { INT2, INT4, INT8, FLOAT4, FLOAT8, NUMERIC, BOOL, DATE, TIMESTAMP, TIMESTAMPTZ, UUID, TEXT, JSONB } Type;

typedef struct {
    Column column;
    Type type;
    /* The most characters of a text, or digits before a number's point, and after it. -1 for no limit. */
    int length, scale;
    /* A byte for each row, set where the value went as NULL because only the server can say what it means. */
    byte *unverified;
    size_t unverified_count;
    /* Set by `encode_rows`. */
    bool may_hold_nul;
} Field;

/* The most bytes that `encode_rows` may write. */
size_t encoded_size(const Field *fields, size_t width, size_t rows);
/* Writes the rows of a binary COPY, where each starts, and where the last ends. */
void encode_rows(Field *fields, size_t width, size_t rows, byte *out, int64_t *offsets);

typedef enum {
    WHOLE = 1, DECIMAL = 2, DAY = 4, LOCAL_TIME = 8, ZONED_TIME = 16, T_OR_F = 32, TRUE_OR_FALSE = 64, OTHER = 128
} Shape;

/* The shapes of the values that are not empty. It stops at the first `OTHER`. */
int shapes_of(const Column *column, size_t rows);

/* text.c */

typedef struct {
    Column column;
    /* Set by `text_size`. */
    bool has_escapes;
} TextField;

/* The most bytes that `text_rows` may write. It must be called first. */
size_t text_size(TextField *fields, size_t width, size_t rows);
/* Writes the rows of a text COPY, where each starts, and where the last ends. */
void text_rows(const TextField *fields, size_t width, size_t rows, byte *out, int64_t *offsets);

/* hashes.c */

/* `hashes` must be zero. Each row gets one hash of all its values that are not empty. */
void hash_rows(const Column *columns, const unsigned int *seeds, size_t width, size_t rows, uint64_t *hashes);

/* sums.c */

typedef struct {
    /* The true sum is `sum + error`. */
    double sum, error, magnitude, least, most, last;
    /* The values that are not zero, and those that are numbers only with the other decimal mark. */
    size_t parts, misfits;
    /* In thousandths, the largest number of which the first values are all multiples. */
    uint64_t step;
} Sum;

/* With a decimal point and with a decimal comma. `unread` must be zero. It gets a 1 for each value that is no number
 * with either mark and is not empty, and the result is how many those are.
 */
size_t add_up(const Column *column, size_t rows, Sum sums[2], byte *unread);
