// One column of a Parquet row group: its dictionary page and data pages, before compression.
#pragma once

#include <stdexcept>

#include "id_table.h"
#include "values.h"

namespace sascsv {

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

inline size_t width_of(Type type) { return type == Type::text ? 0 : type == Type::date ? 4 : 8; }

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

    // For a new chunk that is a part of another: it does not decide on a dictionary by itself.
    void keep_encoding(bool plain) {
        is_plain = plain;
        is_settled = true;
    }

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
            by_text.add(hash, u32(entries + 1));
        }
        return add_new_text(text);
    }

    // Adds text that the dictionary does not have, with no look-up.
    u32 add_new_text(Text text) {
        u8* to = values.reserve(4 + text.size());
        store(to, u32(text.size()));
        std::memcpy(to + 4, text.data(), text.size());
        values.used += 4 + text.size();
        return is_plain ? 1 : u32(++entries);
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

    // Adds rows to a plain list. `write(to, i)` writes one text of up to `most` bytes, and returns its size.
    template <class Write> HOT void push_plain_texts(size_t count, size_t most, Write write) {
        make_room();
        u8* to = values.reserve(count * (4 + most));
        u16* const added = id_space(count);
        for (size_t i = 0; i < count; i++) {
            const size_t size = write(to + 4, i);
            store(to, u32(size));
            added[i] = size != 0;
            to += (4 + size) * (size != 0);
        }
        values.used = size_t(to - values.start);
        ids.used += 2 * count;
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
    static constexpr size_t SAMPLE = 4096, REPEATS = 96;
    static constexpr size_t PAGE_BYTES = 1 << 20, MAX_DICTIONARY = 1 << 23, MAX_PLAIN = 1 << 30;

    const size_t width;
    bool is_settled = false;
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
        if (is_plain || is_settled || (entries != SAMPLE && !is_full)) return;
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

}  // namespace sascsv
