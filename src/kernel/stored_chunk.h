// Reads back the pages that ColumnChunk wrote, to find and copy some of their rows.
#pragma once

#include <numeric>

#include "column_chunk.h"
#include "value_set.h"

namespace sascsv {

struct DamagedChunk {};

class StoredChunk {
public:
    size_t rows() const { return ids.used / 4; }

    // It keeps its memory from one chunk to the next. Without a dictionary, the pages hold the values.
    void start(size_t value_width, const u8* dictionary, size_t size) {
        width = value_width;
        is_plain = !size;
        values.used = ids.used = 0;
        starts.assign(1, 0);
        add_values(dictionary, size);
    }

    size_t value_count() const { return width ? values.used / width : starts.size() - 1; }

    HOT Text value(size_t id) const {
        if (width) return text_at(values.start + width * (id - 1), width);
        return text_at(values.start + starts[id - 1] + 4, starts[id] - starts[id - 1] - 4);
    }

    void add_page(size_t rows, const u8* bytes, size_t size) {
        const u8 *at = page.reserve(size), *const end = std::copy_n(bytes, size, page.start);
        check(size > 4 && rows < INT32_MAX);
        at += 4;
        const List levels = read_list(at, end, rows, 1);
        size_t present = levels.is_run && (*levels.bits & 1) ? rows : 0;
        for (size_t i = 0; i < rows && !levels.is_run; i += 56)
            present += size_t(__builtin_popcountll(load<u64>(levels.bits + i / 8) << (64 - std::min<size_t>(56, rows - i))));
        u32* const own = reinterpret_cast<u32*>(ids.reserve(4 * rows));
        u32* const found = present == rows ? own : reinterpret_cast<u32*>(present_ids.reserve(4 * present));
        ids.used += 4 * rows;
        if (is_plain) {
            const size_t before = value_count();
            add_values(at, size_t(end - at));
            check(value_count() == before + present);
            std::iota(found, found + present, u32(before + 1));
        } else if (present) {
            check(at < end);
            const u32 bits = *at++;
            unpack(read_list(at, end, present, bits), bits, found, present);
        }
        if (!present) std::fill_n(own, rows, 0);
        else if (present < rows) spread_out(found, levels.bits, own, rows);
    }

    // Sets the mask's byte for each row whose value is in the set. Each value is looked up once.
    void mark(const ValueSet& wanted, u8* mask) {
        constexpr size_t AHEAD = 16;
        const size_t count = value_count(), total = rows();
        std::vector<u8> is_wanted(count + 1);
        u64 keys[AHEAD];
        u8 any = 0;
        for (size_t id = 1; id <= count + AHEAD; id++) {
            if (id > AHEAD) any |= is_wanted[id - AHEAD] = wanted.contains(value(id - AHEAD), keys[id % AHEAD]);
            if (id <= count) wanted.prefetch(keys[id % AHEAD] = wanted.key_of(value(id)));
        }
        const u8 *const own = ids.start, *const table = is_wanted.data();
        for (size_t row = 0; row < total && any; row++) mask[row] |= table[load<u32>(own + 4 * row)];
    }

    // The target's dictionary gets only the values that these rows have.
    void copy(const u32* wanted, size_t count, ColumnChunk& to) {
        check(*std::max_element(wanted, wanted + count) < rows());
        auto id_of = [own = ids.start, wanted](size_t i) { return load<u32>(own + 4 * size_t(wanted[i])); };
        auto add = [&](Text text) { return width ? to.add_number(load<u64>(text.data())) : to.add_new_text(text); };
        check(is_plain || value_count() < IdTable::UNKNOWN);
        std::vector<u16> new_ids(is_plain ? 0 : value_count() + 1);
        u16* const added = to.id_space(count);
        to.keep_encoding(is_plain);
        for (size_t i = 0; i < count; i++) {
            const u32 id = id_of(i);
            if (is_plain) added[i] = id ? u16(add(value(id))) : 0;
            else if (LIKELY(new_ids[id] | !id)) added[i] = new_ids[id];
            else added[i] = new_ids[id] = u16(add(value(id)));
        }
        to.ids.used = 2 * count;
    }

private:
    struct List { const u8* bits; bool is_run; };

    size_t width = 0;  // 0 for text
    bool is_plain = false;
    OwnedOutput page;         // with the slack that reading its bits needs
    OwnedOutput ids;          // a u32 per row: 0 for null, or else the number of its value
    OwnedOutput present_ids;  // of one page, without its nulls
    OwnedOutput values;       // in Parquet's PLAIN encoding
    std::vector<u32> starts;  // of each text, and the end of the last

    static void check(bool condition) {
        if (!condition) throw DamagedChunk();
    }

    void add_values(const u8* from, size_t size) {
        check(size < INT32_MAX - values.used && (!width || size % width == 0));
        size_t at = values.used;
        std::copy_n(from, size, values.reserve(size));
        values.used += size;
        while (!width && at < values.used) {
            at += 4 + size_t(load<u32>(values.start + at));
            check(at <= values.used);
            starts.push_back(u32(at));
        }
    }

    // The inverse of `put_header`. It moves `at` past the list.
    static List read_list(const u8*& at, const u8* end, size_t count, u32 bits) {
        u8 run[10], packed[10];
        const size_t run_size = size_t(put_header(run, count, true) - run);
        const size_t packed_size = size_t(put_header(packed, count, false) - packed);
        const bool is_run = !(*at & 1);
        const size_t header = is_run ? run_size : packed_size, size = is_run ? (bits + 7) / 8 : (count + 7) / 8 * bits;
        check(bits >= 1 && bits <= 16 && header + size <= size_t(end - at));
        check(!std::memcmp(at, is_run ? run : packed, header));
        at += header + size;
        return {at - size, is_run};
    }

    // The inverse of `take_present`. It writes up to a multiple of 8.
    static void spread_out(const u32* present, const u8* bits, u32* to, size_t rows) {
        for (size_t row = 0; row < rows; row += 8) {
            const u32 byte = bits[row / 8];
#pragma GCC unroll 8
            for (u32 bit = 0; bit < 8; bit++) {
                to[row + bit] = *present & -(byte >> bit & 1);
                present += byte >> bit & 1;
            }
        }
    }

    void unpack(List list, u32 bits, u32* to, size_t count) const {
        const u64 mask = first_bits(bits), step = list.is_run ? 0 : bits;
        const u32 last = u32(value_count());
        u32 beyond = 0;
        // Four ids end within 64 bits of the byte that they start in.
        size_t i = 0;
        for (; i + 4 <= count; i += 4) {
            const u64 four = load<u64>(list.bits + i * step / 8) >> i * step % 8;
#pragma GCC unroll 4
            for (size_t k = 0; k < 4; k++) beyond |= last - (to[i + k] = u32(four >> k * step & mask) + 1);
        }
        for (; i < count; i++) beyond |= last - (to[i] = u32(load<u32>(list.bits + i * step / 8) >> i * step % 8 & mask) + 1);
        check(!(beyond >> 31));
    }
};

}  // namespace sascsv
