// The rows of a transport (XPT) file, whose numbers are IBM's, to and from our own.
#pragma once

#include <vector>

#include "arrow.h"
#include "pages.h"
#include "values.h"

namespace sascsv {

// A sign, a power of 16 in 7 bits, and 56 bits of fraction. Those that a double lacks are dropped.
HOT u64 from_ibm(u64 bits) {
    const u64 fraction = bits << 8, first = bits >> 56;
    if (LIKELY(fraction)) {
        const u64 zeros = u64(__builtin_clzll(fraction));
        const u64 exponent = 4 * (first & 0x7F) + (1023 - 257) - zeros;
        return (first & 0x80) << 56 | exponent << 52 | fraction << zeros << 1 >> 12;
    }
    if (first == '.') return UNIX_MISSING;
    if (first == '_') return u64(0xFFFFFF) << 40;
    return first >= 'A' && first <= 'Z' ? (0xFFFFFF - 2 - (first - 'A')) << 40 : 0;
}

// Exact for every size that IBM's form can hold, which the caller checks. Zero has no sign.
HOT u64 to_ibm(u64 bits) {
    if (is_missing(bits)) return u64(std::max<u8>(missing_letter(bits), '.')) << 56;
    const u64 power = (bits >> 52 & 0x7FF) - (1023 - 260), fraction = (bits << 12 >> 12) | u64(1) << 52;
    return bits << 1 ? bits >> 63 << 63 | (power / 4 & 0x7F) << 56 | fraction << power % 4 : 0;
}

// Text is padded with blanks. Each field must fit the row.
inline void columns_to_transport(const std::vector<Field>& fields, const std::vector<ArrowColumn>& columns,
                                 size_t rows, size_t row_size, u8* to) {
    const size_t most = 32768 / row_size + 1;  // rows that stay in the cache while their columns are filled
    for (size_t first = 0; first < rows; first += most) {
        const size_t stop = std::min(rows, first + most);
        std::memset(to + first * row_size, ' ', (stop - first) * row_size);
        for (size_t i = 0; i < fields.size(); i++) {
            const ArrowColumn& column = columns[i];
            u8* cell = to + first * row_size + fields[i].offset;
            for (size_t row = first; row < stop; row++, cell += row_size) {
                if (fields[i].type != Type::text) {
                    store(cell, __builtin_bswap64(to_ibm(load<u64>(column.values + 8 * row))));
                } else if (auto [start, end] = column.text_range(row); end > start) {
                    if (end - start > fields[i].length) throw std::invalid_argument("a text is too long");
                    std::memcpy(cell, column.values + start, end - start);
                }
            }
        }
    }
}

// A short IBM number may not fit a double of its length, so each gets 8 new bytes after its row.
class TransportRows {
public:
    // Changes the layout and the fields to those of the rows that it hands on.
    TransportRows(Layout& layout, std::vector<Field>& fields) : stored_size(layout.row_size) {
        for (Field& field : fields) {
            if (field.type == Type::text) continue;
            numbers.push_back(field);
            field.offset = u32(layout.row_size);
            field.length = 8;
            layout.row_size += 8;
        }
        if (!layout.is_valid()) throw std::length_error("the rows are too long");
    }

    void walk(const u8* rows, size_t count, RowSink& sink) const {
        const size_t size = stored_size + 8 * numbers.size(), most = RUN_BYTES / size + 1;
        std::vector<u8> run(most * size + SLACK);
        for (size_t start = 0; start < count; start += most) {
            const size_t length = std::min(most, count - start);
            u8* to = run.data();
            for (size_t i = 0; i < length; i++, rows += stored_size) {
                std::memcpy(to, rows, stored_size);
                to += stored_size;
                for (const Field& number : numbers) {
                    store(to, from_ibm(load_number<true>(rows + number.offset, 64 - 8 * number.length)));
                    to += 8;
                }
            }
            sink.add(run.data(), length);
        }
    }

private:
    const size_t stored_size;
    std::vector<Field> numbers;
};

}  // namespace sascsv
