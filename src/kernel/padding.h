// Evidence of a block that a disk zeroed. Nothing in an uncompressed row would show it otherwise.
#pragma once

#include "pages.h"
#include "values.h"

namespace sascsv {

// Passes rows on, and counts those whose text is all NUL bytes, and how other text is padded.
class PaddingSurvey : public RowSink {
public:
    u64 nul_rows = 0, blank_ends = 0, nul_ends = 0;

    PaddingSurvey(const std::vector<Field>& texts, u64 row_size, RowSink& next)
        : texts(texts), row_size(row_size), next(next) {}

    size_t add(const u8* rows, size_t count) override {
        size_t held = next.add(rows, count);
        for (size_t i = 0; i < count && !texts.empty(); i++) {
            const u8* row = rows + i * row_size;
            if (row[texts[0].offset] == 0 && is_all_nul(row)) nul_rows++;
            else if (surveyed++ < SURVEYED_ROWS) survey(row);
        }
        return held;
    }

private:
    static constexpr u64 SURVEYED_ROWS = 64;

    const std::vector<Field>& texts;
    const u64 row_size;
    RowSink& next;
    u64 surveyed = 0;

    bool is_all_nul(const u8* row) const {
        return std::all_of(texts.begin(), texts.end(), [&](const Field& text) {
            const u8* cell = row + text.offset;
            return std::all_of(cell, cell + text.length, [](u8 byte) { return byte == 0; });
        });
    }

    void survey(const u8* row) {
        for (const Field& text : texts) {
            u8 last = row[text.offset + text.length - 1];
            blank_ends += last == ' ';
            nul_ends += last == 0;
        }
    }
};

}  // namespace sascsv
