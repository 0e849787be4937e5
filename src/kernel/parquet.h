// One Parquet row group: each column's dictionary page and data pages, before compression.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "arrow.h"

namespace sascsv {

// Gives each 64-bit key the id that it was added with.
class IdTable {
public:
    static constexpr u32 UNKNOWN = 1 << 16;

    HOT u32 find(u64 key) const {
        size_t at = home(key);
        while (!LIKELY(slots[at].key == key) && slots[at].id != UNKNOWN) at = (at + 1) & (slots.size() - 1);
        return slots[at].id;
    }

    // Many look-ups in a large table can then wait for memory at the same time.
    template <class Key> HOT void prefetch(size_t count, Key key) const {
        for (size_t i = 0; i < count && slots.size() > SMALL; i++) __builtin_prefetch(&slots[home(key(i))], 0, 2);
    }

    void add(u64 key, u32 id) {
        if (keys == UNKNOWN) return;
        // A collision is a branch that the CPU mispredicts, so a small table stays mostly empty.
        if (++keys * (slots.size() < SMALL ? 16 : 2) > slots.size()) {
            shift--;
            for (Slot slot : std::exchange(slots, std::vector<Slot>(2 * slots.size())))
                if (slot.id != UNKNOWN) place(slot);
        }
        place({key, id});
    }

    void clear() {
        std::fill(slots.begin(), slots.end(), Slot());
        keys = 0;
    }

private:
    struct __attribute__((packed)) Slot { u64 key = 0; u32 id = UNKNOWN; };
    static constexpr size_t SMALL = 2048;

    std::vector<Slot> slots{16};
    u32 shift = 60, keys = 0;

    HOT size_t home(u64 key) const { return size_t((key ^ key >> 32) * 0x9E3779B97F4A7C15 >> shift); }

    void place(Slot slot) {
        size_t at = home(slot.key);
        while (slots[at].id != UNKNOWN) at = (at + 1) & (slots.size() - 1);
        slots[at] = slot;
    }
};

using Text = std::string_view;

HOT Text text_at(const u8* start, size_t size) { return {reinterpret_cast<const char*>(start), size}; }

inline u64 hash_of(Text text) {
    u64 hash = text.size() * 0x9E3779B97F4A7C15, last = 0;
    auto mix = [&](u64 word) { hash = (hash ^ hash >> 29 ^ word) * 0xD6E8FEB86659FD93; };
    for (size_t at = 0; at + 8 < text.size(); at += 8) mix(load<u64>(text.data() + at));
    if (text.size() >= 8) last = load<u64>(text.data() + text.size() - 8);
    else for (char byte : text) last = last << 8 | u8(byte);
    mix(last);
    return hash;
}

// Parquet mixes runs and packed bits. Each of our lists is one or the other.
inline u8* put_header(u8* to, size_t count, bool is_run) {
    size_t header = is_run ? count << 1 : (count + 7) / 8 << 1 | 1;
    for (; header > 0x7F; header >>= 7) *to++ = u8(header | 0x80);
    *to++ = u8(header);
    return to;
}

// Writes each id less 1 in `width` bits. Ids of 1 follow them, up to a multiple of 8.
inline u8* put_ids(u8* to, const u16* ids, size_t count, u32 width) {
    const bool is_run = std::equal(ids, ids + count - 1, ids + 1);
    to = put_header(to, count, is_run);
    store(to, u16(ids[0] - 1));
    if (is_run) return to + (width + 7) / 8;
    auto four = [=](const u16* from) {
        u64 all = load<u64>(from) - 0x0001000100010001, even = 0x0000FFFF0000FFFF;
        u64 pairs = (all & even) | (all >> 16 & even) << width;
        return u32(pairs) | pairs >> 32 << 2 * width;
    };
    for (size_t i = 0; i < count; i += 8, to += width) {
        u64 high = four(ids + i + 4);
        store(to, four(ids + i) | high << (4 * width - 1) << 1);
        store(to + 8, high >> (64 - 4 * width));
    }
    return to;
}

// Writes a bit for each id that is not 0, and moves those to the front. Zeros follow up to a multiple of 8.
inline size_t take_present(u8* bits, u16* ids, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i += 8) {
        u32 present = 0;
#pragma GCC unroll 8
        for (u32 bit = 0; bit < 8; bit++) {
            u16 id = ids[kept] = ids[i + bit];
            present |= u32(id != 0) << bit;
            kept += id != 0;
        }
        bits[i / 8] = u8(present);
    }
    return kept;
}

// A column's values in one row group: a dictionary while that pays, and then a plain list.
class ColumnChunk {
public:
    static constexpr size_t BATCH = 64;

    OwnedOutput values;  // in Parquet's PLAIN encoding: the dictionary's entries, or else all
    OwnedOutput ids;     // a u16 per row: 0 for null, else its entry's number, or 1 if plain
    size_t entries = 0;
    bool is_plain = false;

    explicit ColumnChunk(size_t width) : width(width) {}  // 0 for text

    size_t rows() const { return ids.used / 2; }
    u16* id_space(size_t count) { return reinterpret_cast<u16*>(ids.reserve(2 * count)); }

    void push(u32 id) {
        *id_space(1) = u16(id);
        ids.used += 2;
    }

    // Into room that is reserved already. Missing values come at random, so this takes no branch.
    HOT void push_plain(u64 bits, bool is_present) {
        const size_t value_at = values.used, id_at = ids.used;
        u8 *value = values.start + value_at, *id = ids.start + id_at;
        values.used = value_at + 8 * is_present;
        ids.used = id_at + 2;
        store(value, bits);
        store(id, u16(is_present));
    }

    void pad_to(size_t count) {
        std::fill_n(id_space(count - rows()), count - rows(), 0);
        ids.used = 2 * count;
    }

    u32 add_number(u64 bits) {
        make_room();
        store(values.reserve(8), bits);
        values.used += width;
        return is_plain ? 1 : u32(++entries);
    }

    u32 add_text(Text text, u64 hash) {
        if (text.empty()) return 0;
        // No text may be there twice: Arrow then misreads the column as a dictionary.
        for (u32 id; !is_plain && (id = by_text.find(hash)) != IdTable::UNKNOWN; hash++)
            if (entry(id) == text) return id;
        make_room();
        if (!is_plain) {
            starts.push_back(u32(values.used));
            by_text.add(hash, u32(++entries));
        }
        u8* to = values.reserve(4 + text.size());
        store(to, u32(text.size()));
        std::memcpy(to + 4, text.data(), text.size());
        values.used += 4 + text.size();
        return is_plain ? 1 : u32(entries);
    }

    // Adds up to BATCH rows. It first asks for all the memory that their look-ups will wait for.
    void push_texts(const Text* texts, size_t count) {
        u64 hashes[BATCH] = {};
        size_t places[BATCH], filled = 0;
        for (size_t i = 0; i < count; i++) filled += !texts[places[filled] = i].empty();
        if (!is_plain) {
            for (size_t i = 0; i < filled; i++) hashes[i] = hash_of(texts[places[i]]);
            by_text.prefetch(filled, [&](size_t i) { return hashes[i]; });
            for (size_t i = 0; i < filled && entries > SAMPLE; i++) {
                const u8* found = values.start + starts[std::min<size_t>(by_text.find(hashes[i]), entries) - 1];
                __builtin_prefetch(found);
                __builtin_prefetch(found + 64);
            }
        }
        const size_t before = rows();
        u16* added = id_space(count);
        std::fill_n(added, count, 0);
        for (size_t i = 0; i < filled; i++) {
            ids.used = 2 * (before + places[i]);
            added[places[i]] = u16(add_text(texts[places[i]], hashes[i]));
        }
        ids.used = 2 * (before + count);
    }

    // A reader unpacks a page whole, so a long plain list is spread over several.
    size_t next_page_rows() const {
        const size_t pages = is_plain ? 1 + values.used / PAGE_BYTES : 1;
        return std::min(rows() - rows_written, 1 + rows() / pages);
    }

    // The definition levels and the values of the next rows. Returns how many are null.
    size_t write_page(Output& page) {
        const size_t count = next_page_rows();
        u16* const own = id_space(8) - rows() + rows_written;
        u16 following[8];
        std::copy_n(own + count, 8, following);
        page.used = 0;
        u8* to = page.reserve(32 + 3 * count) + 4;
        size_t kept = values.used ? count : 0;
        if (kept && std::find(own, own + count, 0) < own + count) {
            std::fill_n(own + count, 8, 0);
            to = put_header(to, count, false);
            kept = take_present(to, own, count);
            to += (count + 7) / 8;
        } else {
            to = put_header(to, count, true);
            *to++ = kept != 0;
        }
        store(page.start, u32(to - page.start - 4));
        if (kept && !is_plain) {
            // Whole bytes let the compressor see which entries are common.
            u8 bits = 1;
            while (size_t(1) << bits < entries) bits = u8(bits < 8 ? 2 * bits : bits + 1);
            *to++ = bits;
            std::fill_n(own + kept, 8, 1);
            to = put_ids(to, own, kept, bits);
        }
        page.used = size_t(to - page.start);
        if (is_plain) {
            size_t size = kept * width;
            for (size_t i = 0; i < kept && !width; i++) size += 4 + value_at(bytes_written + size).size();
            std::copy_n(values.start + bytes_written, size, page.reserve(size));
            page.used += size;
            bytes_written += size;
        }
        std::copy_n(following, 8, own + count);
        rows_written += count;
        return count - kept;
    }

    // It keeps its memory, which is slow to get anew.
    void clear() {
        values.used = ids.used = entries = rows_written = bytes_written = 0;
        is_plain = false;
        by_text.clear();
        starts.clear();
    }

    // The least and the greatest value. There must be one.
    std::pair<Text, Text> extremes(Type type) const {
        if (type == Type::number) return extremes_by([](Text v) { return load<double>(v.data()); });
        if (type == Type::date) return extremes_by([](Text v) { return load<i32>(v.data()); });
        if (type != Type::text) return extremes_by([](Text v) { return load<i64>(v.data()); });
        return extremes_by([](Text text) { return text; });
    }

private:
    // After SAMPLE entries, it goes on only if at least REPEATS rows have found theirs there.
    static constexpr size_t SAMPLE = 4096, REPEATS = 32;
    static constexpr size_t PAGE_BYTES = 1 << 20, MAX_DICTIONARY = 1 << 23, MAX_PLAIN = 1 << 30;

    const size_t width;
    size_t rows_written = 0, bytes_written = 0;
    IdTable by_text;
    std::vector<u32> starts;  // of the entries of text

    Text value_at(size_t at) const {
        return width ? text_at(values.start + at, width) : text_at(values.start + at + 4, load<u32>(values.start + at));
    }
    Text entry(size_t id) const { return value_at(width ? width * (id - 1) : starts[id - 1]); }

    template <class Key> std::pair<Text, Text> extremes_by(Key key) const {
        Text least = value_at(0), most = least, value;
        for (size_t at = 0; at < values.used; at += width ? width : 4 + value.size()) {
            if (key(value = value_at(at)) < key(least)) least = value;
            else if (key(most) < key(value)) most = value;
        }
        return {least, most};
    }

    void make_room() {
        if (values.used > MAX_PLAIN) throw std::length_error("too much text in one row group");
        const bool is_full = entries == IdTable::UNKNOWN - 1 || values.used > MAX_DICTIONARY;
        if (is_plain || (entries != SAMPLE && !is_full)) return;
        u16 *end = id_space(0), *id = end - rows();
        if (!is_full && rows() - size_t(std::count(id, end, 0)) >= SAMPLE + REPEATS) return;
        OwnedOutput plain;
        for (const size_t prefix = width ? 0 : 4; id < end; id++) {
            if (*id == 0) continue;
            Text value = entry(*id);
            std::memcpy(plain.reserve(prefix + value.size()), value.data() - prefix, prefix + value.size());
            plain.used += prefix + value.size();
            *id = 1;
        }
        values.used = 0;
        std::memcpy(values.reserve(plain.used), plain.start, plain.used);
        values.used = plain.used;
        is_plain = true;
    }
};

// Types stored values, and tallies them. A cell that it has seen before costs one look-up.
class ParquetColumn {
public:
    const Type type, written_as;
    ColumnChunk chunk, letters{0};

    ParquetColumn(Type type, bool as_number, bool keep_letters)
        : type(type), written_as(as_number && type != Type::text ? Type::number : type),
          chunk(type == Type::text ? 0 : written_as == Type::date ? 4 : 8),
          keep_letters(keep_letters) {}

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
            const bool is_odd = is_missing(bits) & (bits != UNIX_MISSING) & (bits != WINDOWS_MISSING);
            if (LIKELY(type == Type::number && !is_odd)) chunk.push_plain(bits, !is_missing(bits));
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
