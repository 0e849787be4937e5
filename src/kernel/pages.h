// Finds the live rows on SAS7BDAT pages, in SAS's order. Trusts no number on a page.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "decompress.h"

namespace sascsv {

// In a transport file each "page" is one row, and in a text file one byte.
enum class Compression : u64 { none, rle, rdc, transport, lines };

// Unpacked rows are handed on in runs that still fit the CPU's first cache.
constexpr size_t RUN_BYTES = 16384;

// What the file's metadata says about its pages. Python packs this as plain 64-bit words.
struct Layout {
    u64 word;  // 4 or 8
    u64 big_endian;
    u64 page_size;
    u64 page_count;
    u64 page_mask;
    u64 row_size;
    Compression compression;
    u64 pads_mix_page;
    u64 last_metadata_page;
    u64 last_metadata_slot;

    bool is_valid() const {
        const u64 least = compression >= Compression::transport ? 1 : 64;
        return (word == 4 || word == 8) && page_size >= least && page_size <= INT32_MAX && row_size <= INT32_MAX;
    }
};

struct DamagedPage : std::runtime_error {
    DamagedPage(u64 page, const std::string& cause)
        : runtime_error("page " + std::to_string(page) + " " + cause) {}
};

struct RowSink {
    // `count` rows lie back to back, with SLACK readable bytes after the last.
    // Returns how many bytes it holds by now.
    virtual size_t add(const u8* rows, size_t count) = 0;
};

struct PageSource {
    // Fills `to` with a page from anywhere in the file.
    virtual void fetch(u64 page, u8* to, size_t size) = 0;
};

class PageWalker {
public:
    u64 live = 0, deleted = 0, moved = 0;

    // Live rows from `first` up to `stop` go to the sink; the others are only counted.
    PageWalker(const Layout& layout, PageSource& file, RowSink& sink, u64 first, u64 stop)
        : layout(layout), file(file), sink(sink), first(first), stop(stop),
          header_size(4 * layout.word + 8), pointer_size(3 * layout.word) {}

    void walk(const u8* pages, u64 number, size_t count) {
        for (size_t i = 0; i < count; i++) walk_page(open(pages + i * layout.page_size, number + i));
    }

private:
    enum Kind { META = 0, DATA = 0x100, MIX = 0x200, AMENDMENT = 0x400, INDEX = 0x8000 };
    enum Code { STORED = 0, END = 1, MOVED_STORED = 2, FORWARD = 3, PACKED = 4, DELETED = 5,
                MOVED_PACKED = 6, ORPHAN_STORED = 9, ORPHAN_PACKED = 13 };
    struct Page { const u8* bytes; u64 number; Kind kind; bool has_deleted; size_t blocks, pointers; };
    struct Pointer { u64 offset, length; u8 code; };

    // Neither compression can reach this ratio, and blanks take no room once they are decoded.
    // So pages that pass either limit are built to exhaust time or memory.
    static constexpr u64 MAX_RATIO = 4096, MAX_DECODED = u64(1) << 28;

    const Layout layout;
    PageSource& file;
    RowSink& sink;
    const u64 first, stop;
    const size_t header_size, pointer_size;
    std::vector<u8> run, second_row, other_page;
    std::optional<RleRow> waiting;  // the last row of the run, to be unpacked with the next
    size_t run_rows = 0, decoded = 0;
    u64 other_number = 0;

    u64 read16(const u8* at) const {
        return layout.big_endian ? __builtin_bswap16(load<u16>(at)) : load<u16>(at);
    }
    u64 read32(const u8* at) const {
        return layout.big_endian ? __builtin_bswap32(load<u32>(at)) : load<u32>(at);
    }
    u64 read_word(const u8* at) const {
        if (layout.word == 4) return read32(at);
        return layout.big_endian ? __builtin_bswap64(load<u64>(at)) : load<u64>(at);
    }

    Page open(const u8* bytes, u64 number) const {
        if (layout.page_mask && read32(bytes) != u32(layout.page_mask ^ number))
            throw DamagedPage(number, "does not carry its own page number");
        const u8* fields = bytes + 4 * layout.word;
        u64 type = read16(fields), kind = type & INDEX ? u64(INDEX) : type & 0x0F00;
        if (kind == INDEX) return {bytes, number, INDEX, false, 0, 0};
        if (kind != META && kind != DATA && kind != MIX && kind != AMENDMENT)
            throw DamagedPage(number, "has the unknown type " + std::to_string(type));
        size_t pointers = kind == DATA ? 0 : read16(fields + 4);
        if (header_size + pointers * pointer_size > layout.page_size)
            throw DamagedPage(number, "claims more pointers than fit on it");
        return {bytes, number, Kind(kind), bool(type & 0x80), read16(fields + 2), pointers};
    }

    void walk_page(const Page& page) {
        if (layout.compression != Compression::none) walk_pointers(page);
        if (page.kind == DATA || page.kind == MIX) walk_plain_rows(page);
    }

    void walk_plain_rows(const Page& page) {
        size_t start = header_size + page.pointers * pointer_size;
        if (start % 8 == 4 && layout.pads_mix_page) start += 4;
        if (page.blocks < page.pointers) throw DamagedPage(page.number, "has a negative row count");
        size_t count = page.blocks - page.pointers, end = start + count * layout.row_size;
        if (count == 0) return;
        if (end > layout.page_size) throw DamagedPage(page.number, "claims more rows than fit on it");
        const u8* rows = page.bytes + start;
        if (!page.has_deleted) return emit(rows, count);

        u64 unused = read_word(page.bytes + 3 * layout.word);
        if (unused > layout.page_size || end + unused + (count + 7) / 8 > layout.page_size)
            throw DamagedPage(page.number, "has its deleted-row flags outside the page");
        const u8* flags = page.bytes + end + unused;
        for (size_t i = 0; i < count; i++) {
            if (flags[i / 8] & (0x80 >> i % 8)) deleted++;
            else emit(rows + i * layout.row_size, 1);
        }
    }

    void emit(const u8* rows, size_t count) {
        u64 from = std::max(live, first), to = std::min(live + count, stop);
        if (from < to) sink.add(rows + (from - live) * layout.row_size, to - from);
        live += count;
    }

    Pointer pointer_at(const Page& page, size_t slot) const {
        const u8* at = page.bytes + header_size + (slot - 1) * pointer_size;
        return {read_word(at), read_word(at + layout.word), at[2 * layout.word]};
    }

    const u8* body_of(const Page& page, const Pointer& pointer) const {
        if (pointer.offset > layout.page_size || pointer.length > layout.page_size - pointer.offset)
            throw DamagedPage(page.number, "has a pointer that leads outside the page");
        return page.bytes + pointer.offset;
    }

    void walk_pointers(const Page& page) {
        u64 live_before = live;
        for (size_t slot = 1; slot <= page.pointers; slot++) {
            Pointer pointer = pointer_at(page, slot);
            if (pointer.length == 0) continue;
            switch (pointer.code) {
            case STORED: if (!is_metadata(page, slot, pointer)) unpack(page, pointer); break;
            case PACKED: unpack(page, pointer); break;
            case FORWARD: follow(page, pointer); break;
            case DELETED: deleted++; break;
            case END: case MOVED_STORED: case MOVED_PACKED: case ORPHAN_STORED: case ORPHAN_PACKED: break;
            default:
                throw DamagedPage(page.number, "has the unknown code " + std::to_string(pointer.code) +
                                                   " in slot " + std::to_string(slot));
            }
            if ((live - live_before) * layout.row_size > MAX_RATIO * layout.page_size)
                throw DamagedPage(page.number, "unpacks to more than the limit, 4096 times its size");
            if (decoded > MAX_DECODED)
                throw DamagedPage(page.number, "unpacks to more than the limit, 256 MiB of values");
        }
        flush(page);
    }

    // A stored row can start with any bytes, a signature too, so position decides where it can.
    bool is_metadata(const Page& page, size_t slot, const Pointer& pointer) const {
        if (page.number < layout.last_metadata_page) return true;
        if (page.number == layout.last_metadata_page && slot <= layout.last_metadata_slot) return true;
        if (page.kind != AMENDMENT && pointer.length == layout.row_size) return false;
        if (pointer.length < layout.word) return false;
        const u8* body = body_of(page, pointer);
        i64 signature = layout.word == 4 ? i32(read32(body)) : i64(read_word(body));
        return (signature >= -8 && signature <= -1) || signature == -1024 || signature == -1026;
    }

    void follow(const Page& page, const Pointer& forward) {
        u64 number = forward.offset, slot = forward.length;
        if (number >= 1 && number <= layout.page_count) {
            if (number != other_number) {
                other_page.resize(layout.page_size + SLACK);
                file.fetch(other_number = number, other_page.data(), layout.page_size);
            }
            Page other = open(other_page.data(), number);
            if (slot <= other.pointers) {
                Pointer body = pointer_at(other, slot);
                if (body.code == MOVED_STORED || body.code == MOVED_PACKED) {
                    moved++;
                    return unpack(other, body);
                }
            }
        }
        throw DamagedPage(page.number, "refers to a moved row that is not there");
    }

    void unpack(const Page& page, const Pointer& pointer) {
        const u8* body = body_of(page, pointer);
        u64 row = live++;
        if (row < first || row >= stop) return;
        size_t size = layout.row_size;
        if (run.empty()) run.resize(RUN_BYTES + 2 * size + SLACK);
        u8* to = run.data() + run_rows * size;
        bool whole = true;
        if (pointer.code == PACKED && layout.compression == Compression::rle) {
            if (!waiting) {
                waiting.emplace(body, pointer.length, to, size);
                run_rows++;
                return;
            }
            // Unpacking spills past a row's end, so the second cannot go straight behind the first.
            second_row.resize(size + SLACK);
            whole = RleRow::finish_both(*std::exchange(waiting, {}), {body, pointer.length, second_row.data(), size});
            std::memcpy(to, second_row.data(), size);
        } else if (pointer.code == STORED || pointer.code == MOVED_STORED) {
            whole = finish_waiting() && pointer.length == size;
            if (whole) std::memcpy(to, body, size);
        } else {
            auto unpack_row = layout.compression == Compression::rle ? unpack_rle : unpack_rdc;
            whole = finish_waiting() && unpack_row(body, pointer.length, to, size);
        }
        require_whole(whole, page);
        if (++run_rows * size >= RUN_BYTES) flush(page);
    }

    bool finish_waiting() { return !waiting || std::exchange(waiting, {})->finish(); }

    void require_whole(bool whole, const Page& page) const {
        if (whole) return;
        throw DamagedPage(page.number, "has a row that does not unpack to its " +
                                           std::to_string(layout.row_size) + " bytes");
    }

    void flush(const Page& page) {
        require_whole(finish_waiting(), page);
        if (run_rows) decoded = sink.add(run.data(), run_rows);
        run_rows = 0;
    }
};

}  // namespace sascsv
