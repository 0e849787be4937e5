// The one CSV dialect, written from SAS rows or from Arrow columns.
#pragma once

#include <algorithm>
#include <vector>

#include "arrow.h"
#include "number_cell.h"
#include "pages.h"
#include "text.h"

namespace sascsv {

struct Dialect {
    u8 delimiter;
    SideLetters* aside;  // null if letters stay in their cells
};

// Bytes that may call for quotes or decoding: non-ASCII bytes are negative, so below '\r' too.
HOT u32 notable_bits(Block block, Block delimiter) {
    return top_bits((block == delimiter) | (block == '"') | (block <= '\r'));
}

// Quotes the text in place if it needs that. It may grow to twice its length, plus two.
inline u8* quote(u8* text, u8* end, Block delimiter) {
    size_t length = size_t(end - text);
    u32 breaks = 0, quotes = 0;
    for (size_t at = 0; at < length; at += 16) {
        Block block = load<Block>(text + at);
        u32 inside = first_bits(std::min<size_t>(length - at, 16));
        breaks |= top_bits((block == delimiter) | (block == '\n') | (block == '\r')) & inside;
        quotes |= top_bits(block == '"') & inside;
    }
    if (!(breaks | quotes)) return end;
    if (!quotes) {
        std::memmove(text + 1, text, length);
        *text = end[1] = '"';
        return end + 2;
    }
    // The text moves so far ahead that what is written never catches up with what is still to read.
    const u8* from = static_cast<u8*>(std::memcpy(end + 33, text, length));
    u8* to = text;
    *to++ = '"';
    while (length) {
        Block low = load<Block>(from), high = load<Block>(from + 16);
        store(to, low);
        store(to + 16, high);
        u64 found = (top_bits(low == '"') | top_bits(high == '"') << 16) & ((u64(1) << std::min<size_t>(length, 32)) - 1);
        size_t count = found ? size_t(__builtin_ctzll(found)) + 1 : std::min<size_t>(length, 32);
        to[count] = '"';
        to += count + (found != 0);
        from += count;
        length -= count;
    }
    *to = '"';
    return to + 1;
}

// Turns the last delimiter into the line's end. Readers skip an empty line, so that gets quotes.
HOT u8* end_line(u8* line, u8* to) {
    if (LIKELY(to - line > 1)) {
        to[-1] = '\n';
        return to;
    }
    std::memcpy(line, "\"\"\n", 3);
    return line + 3;
}

class RowsToCsv : public RowSink {
public:
    RowsToCsv(const Layout& layout, const std::vector<Field>& fields, Dialect dialect,
              TextDecoder& decoder, Tally* tallies, Output& out)
        : layout(layout), dialect(dialect), decoder(decoder), out(out) {
        cells.reserve(fields.size());
        for (const Field& field : fields) {
            bool is_text = field.type == Type::text;
            Cell cell{NumberCell(field, dialect.aside, tallies++), field.offset, field.length, 0};
            if (is_text && field.length <= 16 && decoder.keeps_ascii) {
                cell.route = Route::short_text;
                cell.extent = first_bits(field.length);
            } else if (!is_text) {
                cell.extent = 64 - 8 * field.length;
            }
            cells.push_back(cell);
            longest_line += 3 + (is_text ? 2 * TextDecoder::GROWTH * field.length : MAX_NUMBER_TEXT);
        }
    }

    size_t add(const u8* rows, size_t count) override {
        if (!cells.empty()) layout.big_endian ? write<true>(rows, count) : write<false>(rows, count);
        return out.used;
    }

private:
    struct Cell : NumberCell {
        u32 offset, length;
        u32 extent;  // short text: a bit per byte; a number: the bits that SAS dropped
    };

    const Layout& layout;
    const Dialect dialect;
    TextDecoder& decoder;
    Output& out;
    std::vector<Cell> cells;
    size_t longest_line = 0;
    u64 row_number = 0;

    template <bool BigEndian> void write(const u8* row, size_t count) {
        const u8 delimiter = dialect.delimiter;
        const Block delimiters = Block{} + i8(delimiter);
        for (; count--; row += layout.row_size, row_number++) {
            if (dialect.aside) dialect.aside->row_start = row_number * cells.size();
            u8 *line = out.reserve(longest_line), *to = line;
            for (Cell& cell : cells) {
                const u8* from = row + cell.offset;
                auto number = [&] { return load_number<BigEndian>(from, cell.extent); };
                switch (cell.route) {
                case Route::small: to = cell.write_small(to, number()); break;
                case Route::whole: to = cell.write_whole(to, number()); break;
                case Route::cents: to = cell.write_cents(to, number()); break;
                case Route::date: to = cell.write_date(to, number()); break;
                case Route::general: to = cell.write_general(to, number()); break;
                case Route::text: to = write_text(to, from, cell, delimiters); break;
                case Route::short_text: {
                    Block block = load<Block>(from);
                    store(to, block);
                    size_t length = length_of(content_bits(block) & cell.extent);
                    bool plain = !(notable_bits(block, delimiters) & first_bits(length));
                    to = LIKELY(plain) ? to + length : write_text(to, from, cell, delimiters);
                    break;
                }
                default: __builtin_unreachable();
                }
                *to++ = delimiter;
            }
            out.used += size_t(end_line(line, to) - line);
        }
    }

    COLD u8* write_text(u8* to, const u8* from, const Cell& cell, Block delimiters) {
        size_t length = trimmed_length(from, cell.length), column = size_t(&cell - cells.data());
        return quote(to, decoder.decode(to, from, length, column, row_number), delimiters);
    }
};

inline void columns_to_csv(const std::vector<Field>& fields, const std::vector<ArrowColumn>& columns,
                           size_t rows, Dialect dialect, Tally* tallies, Output& out) {
    if (fields.empty()) return;
    std::vector<NumberCell> cells;
    for (const Field& field : fields) cells.emplace_back(field, dialect.aside, tallies++);
    const Block delimiters = Block{} + i8(dialect.delimiter);
    for (size_t row = 0; row < rows; row++) {
        if (dialect.aside) dialect.aside->row_start = row * cells.size();
        size_t line = out.used;
        for (size_t i = 0; i < cells.size(); i++) {
            const ArrowColumn& column = columns[i];
            NumberCell& cell = cells[i];
            u8* to;
            if (cell.route == Route::text) {
                auto [start, end] = column.text_range(row);
                size_t length = end - start;
                to = out.reserve(2 * length + 3);
                if (length <= 16 && start + 16 <= column.size) store(to, load<Block>(column.values + start));
                else if (length) std::memcpy(to, column.values + start, length);
                to = quote(to, to + length, delimiters);
            } else {
                u64 bits = load<u64>(column.values + 8 * row);
                to = out.reserve(MAX_NUMBER_TEXT + 3);
                switch (cell.route) {
                case Route::small: to = cell.write_small(to, bits); break;
                case Route::whole: to = cell.write_whole(to, bits); break;
                case Route::cents: to = cell.write_cents(to, bits); break;
                case Route::date: to = cell.write_date(to, bits); break;
                default: to = cell.write_general(to, bits);
                }
            }
            *to++ = dialect.delimiter;
            out.used = size_t(to - out.start);
        }
        out.used = size_t(end_line(out.start + line, out.start + out.used) - out.start);
    }
}

}  // namespace sascsv
