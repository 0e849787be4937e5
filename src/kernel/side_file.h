// The letters of special missing values, in the side file's encoding. See docs/values.md.
#pragma once

#include "values.h"

namespace sascsv {

class SideLetters {
public:
    OwnedOutput out;
    u64 row_start = 0;  // the number of cells before the current row
    u64 end = 0;        // the number of cells up to the last letter

    // A column is known by its place among the tallies, which keeps each cell's state small.
    explicit SideLetters(const Tally* tallies) : tallies(tallies) {}

    void add(const Tally* tally, u8 letter) {
        const u64 cell = row_start + u64(tally - tallies), gap = cell - end;
        u8* to = out.reserve(64);
        for (u64 far = gap >> 3; far; far &= far - 1) *to++ = u8(FIRST_SKIP + __builtin_ctzll(far));
        *to++ = u8(8 * (letter == '_' ? 0 : letter - '@') + (gap & 7));
        out.used = size_t(to - out.start);
        end = cell + 1;
    }

private:
    static constexpr int FIRST_SKIP = 8 * 27;
    const Tally* tallies;
};

}  // namespace sascsv
