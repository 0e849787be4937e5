// Fixed-width SAS text to UTF-8.
#pragma once

#include <algorithm>

#include "bytes.h"

namespace sascsv {

// Bit i is set if byte i is neither a blank nor a NUL.
HOT u32 content_bits(Block block) { return top_bits((block & ~0x20) == 0) ^ 0xFFFF; }

HOT size_t length_of(u32 content) { return size_t(31 - __builtin_clz(content << 1 | 1)); }

// Lengths vary at random and widths do not, so only the width decides a branch.
HOT size_t trimmed_length(const u8* cell, size_t width) {
    if (width <= 16) return length_of(content_bits(load<Block>(cell)) & first_bits(width));
    const size_t odd = (width - 1) % 64 + 1;
    size_t last = 0;  // the start of the last 64 bytes that hold anything
    for (size_t at = odd; at < width; at += 64) {
        Block any = load<Block>(cell + at) | load<Block>(cell + at + 16) | load<Block>(cell + at + 32) |
                    load<Block>(cell + at + 48);
        last = std::max(last, at & -size_t(content_bits(any) != 0));
    }
    u64 content = 0;
    for (size_t at = 0; at < 64; at += 16) content |= u64(content_bits(load<Block>(cell + last + at))) << at;
    content &= ~u64(0) >> (last ? 0 : 64 - odd);
    return content ? last + 64 - size_t(__builtin_clzll(content)) : 0;
}

// The length of the valid UTF-8 character at `at`, whose first byte is not ASCII, or 0.
HOT size_t utf8_length(const u8* at) {
    u32 bytes = __builtin_bswap32(load<u32>(at));
    if ((bytes & 0xE0C00000) == 0xC0800000) return bytes >= 0xC2000000 ? 2 : 0;
    if ((bytes & 0xF0C0C000) == 0xE0808000)
        return bytes >= 0xE0A00000 && (bytes < 0xEDA00000 || bytes >= 0xEE000000) ? 3 : 0;
    if ((bytes & 0xF8C0C0C0) == 0xF0808080) return bytes >= 0xF0900000 && bytes < 0xF4900000 ? 4 : 0;
    return 0;
}

class TextDecoder {
public:
    // No byte of any encoding becomes more bytes than this.
    static constexpr size_t GROWTH = 3;
    static constexpr size_t TABLE_ENTRIES = 65536;

    // Null for UTF-8. Otherwise a 32-bit entry per byte and per pair of bytes: up to three bytes
    // of UTF-8, then their count. A count of 0 leaves the cell to `decode_unusual`.
    const u8* table = nullptr;
    bool keeps_ascii = true;
    u64 unusual_cells = 0;

    u8* decode(u8* to, const u8* cell, size_t length, size_t column, u64 row) {
        u8* end = table ? transcode(to, cell, length) : copy_utf8(to, cell, length);
        unusual_cells += !end;
        return end ? end : decode_unusual(to, cell, length, column, row);
    }

    // A whole cell, with its padding. Short ASCII takes no branch that depends on its length.
    HOT u8* decode_cell(u8* to, const u8* cell, size_t width, size_t column, u64 row) {
        const Block block = load<Block>(cell);
        const size_t length = trimmed_length(cell, width);
        store(to, block);
        if (LIKELY(width <= 16 && keeps_ascii && !(top_bits(block) & first_bits(length)))) return to + length;
        return decode(to, cell, length, column, row);
    }

protected:
    // Writes at most GROWTH * length bytes, or throws.
    virtual u8* decode_unusual(u8* to, const u8* cell, size_t length, size_t column, u64 row) = 0;
    ~TextDecoder() = default;

private:
    // Copies up to 16 bytes of ASCII, and tells whether it stopped at a byte that is not.
    static HOT bool copy_ascii(u8*& to, const u8*& from, const u8* end) {
        Block block = load<Block>(from);
        store(to, block);
        size_t most = end - from < 16 ? size_t(end - from) : 16;
        size_t count = size_t(__builtin_ctz(top_bits(block) | u32(1) << most));
        to += count;
        from += count;
        return count < most;
    }

    // Passes ASCII and those characters of two or three bytes whose first byte settles that they are valid.
    static HOT bool copy_usual_utf8(u8* to, const u8* from, size_t length) {
        u32 expected = 0, wrong = 0;  // a bit per byte
        for (size_t at = 0; at < length; at += 16) {
            Block block = load<Block>(from + at);
            store(to + at, block);
            u32 inside = first_bits(std::min<size_t>(length - at, 16)), high = top_bits(block) & inside;
            auto below = [&](u8 byte) { return top_bits(block < i8(byte)) & high; };
            u32 later = below(0xC0), first = high & ~later, of_three = high & ~below(0xE0);
            expected |= first << 1 | of_three << 2;
            wrong |= (later ^ (expected & 0xFFFF)) | (first & below(0xC2)) | (high & ~below(0xF0));
            wrong |= top_bits((block == i8(0xE0)) | (block == i8(0xED))) & inside;
            expected >>= 16;
        }
        return !(wrong | expected);
    }

    static u8* copy_utf8(u8* to, const u8* from, size_t length) {
        if (LIKELY(copy_usual_utf8(to, from, length))) return to + length;
        for (const u8* end = from + length; from < end;) {
            if (!copy_ascii(to, from, end)) continue;
            size_t count = utf8_length(from);
            if (count == 0 || count > size_t(end - from)) return nullptr;
            store(to, load<u32>(from));
            to += count;
            from += count;
        }
        return to;
    }

    u8* transcode(u8* to, const u8* from, size_t length) const {
        for (const u8* end = from + length; from < end;) {
            if (keeps_ascii && !copy_ascii(to, from, end)) continue;
            size_t lead = *from++;
            u32 entry = load<u32>(table + 4 * lead);
            if (entry == 0 && lead >= 0x80 && from < end) entry = load<u32>(table + 4 * (lead << 8 | *from++));
            if (entry == 0) return nullptr;
            store(to, entry);
            to += entry >> 24 & 3;
        }
        return to;
    }
};

}  // namespace sascsv
