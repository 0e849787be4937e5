// SAS rows to Arrow buffers, and stored numbers to Arrow's types.
#pragma once

#include <vector>

#include "pages.h"
#include "text.h"
#include "values.h"

namespace sascsv {

// A column of stored numbers, or of UTF-8 text with Arrow's 32-bit offsets.
struct ArrowColumn {
    const u8* values;
    size_t size;
    const u8* offsets;

    HOT std::pair<size_t, size_t> text_range(size_t row) const {
        size_t start = load<u32>(offsets + 4 * row), end = load<u32>(offsets + 4 * row + 4);
        if (start > end || end > size) throw std::invalid_argument("bad text offsets");
        return {start, end};
    }
};

// Numbers stay as stored, missing values included. Text becomes UTF-8 with 32-bit offsets.
class RowsToColumns : public RowSink {
public:
    struct Column { Field field; Output *values, *offsets; };

    RowsToColumns(const Layout& layout, std::vector<Column> columns, TextDecoder& decoder)
        : layout(layout), columns(std::move(columns)), decoder(decoder) {
        for (Column& column : this->columns) {
            if (column.field.type != Type::text) continue;
            store(column.offsets->reserve(4), i32(0));
            column.offsets->used = 4;
        }
    }

    size_t add(const u8* rows, size_t count) override {
        size_t held = 0;
        for (size_t i = 0; i < columns.size(); i++) {
            if (columns[i].field.type == Type::text) add_text(i, rows, count);
            else if (layout.big_endian) add_numbers<true>(columns[i], rows, count);
            else add_numbers<false>(columns[i], rows, count);
            held += columns[i].values->used + columns[i].offsets->used;
        }
        row_number += count;
        return held;
    }

private:
    const Layout& layout;
    std::vector<Column> columns;
    TextDecoder& decoder;
    u64 row_number = 0;

    template <bool BigEndian> void add_numbers(Column& column, const u8* rows, size_t count) {
        const size_t stride = layout.row_size;
        const u32 dropped = 64 - 8 * column.field.length;
        const u8* cell = rows + column.field.offset;
        u8* to = column.values->reserve(8 * count);
        for (size_t i = 0; i < count; i++) store(to + 8 * i, load_number<BigEndian>(cell + i * stride, dropped));
        column.values->used += 8 * count;
    }

    void add_text(size_t index, const u8* rows, size_t count) {
        Column& column = columns[index];
        const size_t stride = layout.row_size, width = column.field.length;
        const u8* cell = rows + column.field.offset;
        u8* ends = column.offsets->reserve(4 * count);
        u8* to = column.values->reserve(count * width * TextDecoder::GROWTH);
        const u8* start = column.values->start;
        for (size_t i = 0; i < count; i++, cell += stride) {
            to = decoder.decode_cell(to, cell, width, index, row_number + i);
            store(ends + 4 * i, i32(to - start));
        }
        column.values->used = size_t(to - start);
        column.offsets->used += 4 * count;
        if (column.values->used > INT32_MAX) throw std::length_error("too much text in one batch");
    }
};

// Keeps no value. It only tallies those that decide a typed schema.
class RowsToTallies : public RowSink {
public:
    RowsToTallies(const Layout& layout, const std::vector<Field>& fields, Tally* tallies)
        : layout(layout), fields(fields), tallies(tallies) {}

    size_t add(const u8* rows, size_t count) override {
        for (size_t i = 0; i < fields.size(); i++) {
            if (fields[i].type == Type::text) continue;
            layout.big_endian ? tally<true>(i, rows, count) : tally<false>(i, rows, count);
        }
        return 0;
    }

private:
    const Layout& layout;
    const std::vector<Field>& fields;
    Tally* tallies;

    // A quick look that takes no branch, since plain missing values come at random.
    template <bool BigEndian> bool are_usual(Field field, const u8* rows, size_t count) const {
        const double unit = field.type == Type::date ? 1 : DAY_SECONDS;
        const double least = field.type == Type::time ? 0 : FIRST_DAY * unit;
        const double most = field.type == Type::time ? DAY_SECONDS - 1 : LAST_DAY * unit;
        bool usual = true;
        for (const u8* cell = rows + field.offset; count--; cell += layout.row_size) {
            const u64 bits = load_number<BigEndian>(cell, 64 - 8 * field.length);
            usual &= !is_unusual_missing(bits);
            if (field.type == Type::number) continue;
            const double value = as_double(bits & -u64(!is_missing(bits))), whole = value + 0x1.8p52 - 0x1.8p52;
            usual &= (value >= least) & (value <= most) & ((whole == value) | (field.type != Type::date));
        }
        return usual;
    }

    template <bool BigEndian> void tally(size_t index, const u8* rows, size_t count) {
        const Field field = fields[index];
        const size_t stride = layout.row_size;
        Tally& own = tallies[index];
        if (are_usual<BigEndian>(field, rows, count)) return;
        for (const u8* cell = rows + field.offset; count--; cell += stride) {
            const u64 bits = load_number<BigEndian>(cell, 64 - 8 * field.length);
            if (!LIKELY(!is_unusual_missing(bits))) own.special_missing += missing_letter(bits) != 0;
            else if (field.type != Type::number && !is_missing(bits))
                own.kept_as_number += !to_clock_value(as_double(bits), field.type, own);
        }
    }
};

// Fills Arrow's validity bits, each row's missing letter or 0, and for temporal types the values:
// 32-bit days or 64-bit microseconds. A value that does not fit is only tallied.
inline Tally type_numbers(const u8* stored, size_t count, Type type, u8* valid, u8* letters, u8* typed) {
    Tally tally{};
    std::fill_n(letters, count, u8(0));
    for (size_t start = 0; start < count; start += 8) {
        const size_t size = std::min<size_t>(8, count - start);
        u32 present = 0, plain = 0;
        for (size_t i = size; i--;) {
            u64 bits = load<u64>(stored + 8 * (start + i));
            present = 2 * present + !is_missing(bits);
            plain = 2 * plain + ((bits == UNIX_MISSING) | (bits == WINDOWS_MISSING));
        }
        valid[start / 8] = u8(present);
        if (LIKELY((present | plain) == first_bits(size))) continue;
        for (size_t i = start; i < start + size; i++)
            tally.special_missing += (letters[i] = missing_letter(load<u64>(stored + 8 * i))) != 0;
    }
    for (size_t i = 0; i < count && type != Type::number; i++) {
        u64 bits = load<u64>(stored + 8 * i);
        double value = as_double(bits & -u64(!is_missing(bits)));
        std::optional<i64> result = to_clock_value(value, type, tally);
        tally.kept_as_number += !result;
        if (type == Type::date) store(typed + 4 * i, i32(result.value_or(0)));
        else store(typed + 8 * i, result.value_or(0));
    }
    return tally;
}

}  // namespace sascsv
