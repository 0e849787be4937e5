// A set of one column's values, which may be millions of ids.
#pragma once

#include <stdexcept>

#include "id_table.h"

namespace sascsv {

class ValueSet {
public:
    const size_t width;  // 0 for text
    // The values in Arrow's layout, in the order in which they were added.
    std::vector<u8> data;
    std::vector<u32> offsets{0};

    explicit ValueSet(size_t width) : width(width) {}

    HOT u64 key_of(Text value) const {
        return width == 8 ? load<u64>(value.data()) : width ? load<u32>(value.data()) : hash_of(value);
    }
    HOT void prefetch(u64 key) const { __builtin_prefetch(&slots[home(key)]); }
    HOT bool contains(Text value, u64 key) const { return slots[find(value, key)].number; }

    void add(Text value) {
        const u64 key = key_of(value);
        if (contains(value, key)) return;
        if (data.size() + value.size() > INT32_MAX) throw std::length_error("too many distinct values");
        data.insert(data.end(), value.begin(), value.end());
        offsets.push_back(u32(data.size()));
        slots[find(value, key)] = {key, u32(offsets.size() - 1)};
        // A collision is a branch that the CPU mispredicts, so a small table stays mostly empty.
        if (offsets.size() * (slots.size() < SMALL ? 8 : 2) <= slots.size()) return;
        shift--;
        for (Slot slot : std::exchange(slots, std::vector<Slot>(2 * slots.size())))
            if (slot.number) slots[find(value_of(slot), slot.key)] = slot;
    }

private:
    struct __attribute__((packed)) Slot { u64 key = 0; u32 number = 0; };  // from 1; 0 if it is empty
    static constexpr size_t SMALL = 1 << 17;

    std::vector<Slot> slots{16};
    u32 shift = 60;

    HOT size_t home(u64 key) const { return size_t(spread(key) >> shift); }
    HOT Text value_of(Slot slot) const {
        return text_at(data.data() + offsets[slot.number - 1], offsets[slot.number] - offsets[slot.number - 1]);
    }

    // The value's slot, or the empty one where it belongs.
    HOT size_t find(Text value, u64 key) const {
        size_t at = home(key);
        while (slots[at].number && !(slots[at].key == key && (width || value_of(slots[at]) == value)))
            at = (at + 1) & (slots.size() - 1);
        return at;
    }
};

}  // namespace sascsv
