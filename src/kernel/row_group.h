// SAS rows or Arrow columns into a Parquet row group.
#pragma once

#include <deque>

#include "arrow.h"
#include "column_chunk.h"

namespace sascsv {

// Types stored values, and tallies them. A cell that it has seen before costs one look-up.
class ParquetColumn {
public:
    const Type type, written_as;
    ColumnChunk chunk, letters{0};

    ParquetColumn(Type type, bool as_number, bool keep_letters)
        : type(type), written_as(as_number && type != Type::text ? Type::number : type),
          chunk(width_of(written_as)), keep_letters(keep_letters) {}

    void clear() {
        chunk.clear();
        letters.clear();
        by_cell.clear();
    }

    template <class Cell> HOT void add_numbers(size_t count, Cell cell, Tally& tally) {
        size_t row = add_cells(count, cell, [&](u64 bits, size_t, bool& is_usual) {
            const u64 before = tally.special_missing + tally.kept_as_number + tally.rounded;
            u32 id = add_number(bits, tally);
            is_usual = before == tally.special_missing + tally.kept_as_number + tally.rounded;
            return id;
        });
        for (chunk.values.reserve(8 * (count - row)); row < count; row++) {
            const u64 bits = cell(row);
            if (LIKELY(type == Type::number && !is_unusual_missing(bits))) chunk.push_plain(bits, !is_missing(bits));
            else chunk.push(add_number(bits, tally));
        }
    }

    // Cells of up to 8 bytes. `add(cell, row, is_usual)` gives a new one's id, and says whether
    // the same cell may skip it from now on. Returns the rows done when the dictionary was given up.
    template <class Cell, class Add> HOT size_t add_cells(size_t count, Cell cell, Add add) {
        const size_t before = chunk.rows();
        u16* ids = chunk.id_space(count);
        size_t row = 0;
        if (!chunk.is_plain) by_cell.prefetch(count, cell);
        while (row < count && !chunk.is_plain) {
            for (u32 id; row < count && LIKELY((id = by_cell.find(cell(row))) != IdTable::UNKNOWN);)
                ids[row++] = u16(id);
            chunk.ids.used = 2 * (before + row);
            if (row == count) break;
            bool is_usual = true;
            u32 id = add(cell(row), row, is_usual);
            if (is_usual) by_cell.add(cell(row), id);
            chunk.push(id);
            row++;
        }
        return row;
    }

private:
    IdTable by_cell;
    const bool keep_letters;

    HOT u32 add_number(u64 bits, Tally& tally) {
        if (is_missing(bits)) {
            if (u8 letter = missing_letter(bits)) add_letter(letter, tally);
            return 0;
        }
        if (type == Type::number) return chunk.add_number(bits);
        std::optional<i64> typed = to_clock_value(as_double(bits), type, tally);
        tally.kept_as_number += !typed;
        return chunk.add_number(written_as == Type::number ? bits : u64(typed.value_or(0)));
    }

    void add_letter(u8 letter, Tally& tally) {
        tally.special_missing++;
        if (!keep_letters) return;
        letters.pad_to(chunk.rows());
        letters.push(letters.add_text(text_at(&letter, 1), letter));
    }
};

using RowGroup = std::deque<ParquetColumn>;

class RowsToRowGroup : public RowSink {
public:
    RowsToRowGroup(const Layout& layout, const std::vector<Field>& fields, TextDecoder& decoder,
                   Tally* tallies, RowGroup& group)
        : layout(layout), fields(fields), decoder(decoder), tallies(tallies), group(group) {}

    size_t add(const u8* rows, size_t count) override {
        const size_t stride = layout.row_size, share = count * stride / std::max<size_t>(fields.size(), 16);
        for (size_t i = 0; i < fields.size(); i++) {
            // Columns are read in strides, which the CPU does not foresee. So the next rows are fetched.
            for (size_t at = 0; at < share; at += 64)
                __builtin_prefetch(reinterpret_cast<void*>(uintptr_t(rows) + count * stride + i * share + at), 0, 2);
            const u8* cells = rows + fields[i].offset;
            const u32 dropped = 64 - 8 * fields[i].length;
            auto little = [=](size_t row) { return load_number<false>(cells + row * stride, dropped); };
            auto big = [=](size_t row) { return load_number<true>(cells + row * stride, dropped); };
            if (fields[i].type == Type::text) add_text(i, cells, count, little);
            else if (layout.big_endian) group[i].add_numbers(count, big, tallies[i]);
            else group[i].add_numbers(count, little, tallies[i]);
        }
        row_number += count;
        return decoded += 2 * count * fields.size();
    }

private:
    const Layout& layout;
    const std::vector<Field>& fields;
    TextDecoder& decoder;
    Tally* tallies;
    RowGroup& group;
    OwnedOutput text;
    u64 row_number = 0;
    size_t decoded = 0;

    template <class Cell> HOT void add_text(size_t index, const u8* cells, size_t count, Cell short_cell) {
        const size_t width = fields[index].length;
        ColumnChunk& chunk = group[index].chunk;
        const size_t batch = std::clamp<size_t>(RUN_BYTES / (width + 1), 1, ColumnChunk::BATCH);
        u8* const scratch = text.reserve(TextDecoder::GROWTH * width * batch);
        auto decode = [&](u8* to, size_t row) {
            const u8* cell = cells + row * layout.row_size;
            size_t length = size_t(decoder.decode_cell(to, cell, width, index, row_number + row) - to);
            decoded += length;
            return text_at(to, length);
        };
        size_t row = 0;
        if (width >= 1 && width <= 8)
            row = group[index].add_cells(count, short_cell, [&](u64, size_t at, bool& is_usual) {
                const u64 before = decoder.unusual_cells;
                const Text value = decode(scratch, at);
                is_usual = before == decoder.unusual_cells;
                return chunk.add_text(value, hash_of(value));
            });
        for (Text texts[ColumnChunk::BATCH]; row < count; row += batch) {
            const size_t size = std::min(batch, count - row);
            if (chunk.is_plain) {
                auto write = [&](u8* to, size_t i) { return decode(to, row + i).size(); };
                chunk.push_plain_texts(size, TextDecoder::GROWTH * width, write);
                continue;
            }
            for (size_t i = 0, used = 0; i < size; i++) used += (texts[i] = decode(scratch + used, row + i)).size();
            chunk.push_texts(texts, size);
        }
    }
};

inline void column_to_row_group(const ArrowColumn& from, size_t rows, Tally& tally, ParquetColumn& to) {
    if (to.type != Type::text)
        return to.add_numbers(rows, [&](size_t row) { return load<u64>(from.values + 8 * row); }, tally);
    Text texts[ColumnChunk::BATCH];
    for (size_t row = 0; row < rows; row += ColumnChunk::BATCH) {
        const size_t size = std::min(ColumnChunk::BATCH, rows - row);
        for (size_t i = 0; i < size; i++) {
            auto [start, end] = from.text_range(row + i);
            texts[i] = text_at(from.values + start, end - start);
        }
        to.chunk.push_texts(texts, size);
    }
}

}  // namespace sascsv
