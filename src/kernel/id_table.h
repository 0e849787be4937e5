// The hash table behind Parquet's dictionaries.
#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "bytes.h"

namespace sascsv {

// Mixes a key so that its top bits depend on all of it.
HOT u64 spread(u64 key) { return (key ^ key >> 32) * 0x9E3779B97F4A7C15; }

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

    HOT size_t home(u64 key) const { return size_t(spread(key) >> shift); }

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

}  // namespace sascsv
