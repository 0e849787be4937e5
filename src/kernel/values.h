// What a stored SAS number means: a missing value, a date, a datetime or a time.
#pragma once

#include <cmath>
#include <optional>

#include "bytes.h"

namespace sascsv {

enum class Type : u32 { number, date, datetime, time, text };

constexpr u32 MAX_ZERO_PAD = 32;

// One column of a row. Python packs this as four 32-bit words.
struct Field {
    Type type;
    u32 offset;
    u32 length;
    u32 zero_pad;

    bool is_valid() const { return type <= Type::text && zero_pad <= MAX_ZERO_PAD; }
    bool fits(u64 row_size) const {
        return u64(offset) + length <= row_size && (type == Type::text || (length >= 1 && length <= 8));
    }
};

// How many of a column's values were out of the ordinary.
struct Tally {
    u64 special_missing;
    u64 kept_as_number;
    u64 rounded;
};

// Short numerics keep a double's leading bytes; `dropped` counts the bits left out.
template <bool BigEndian> HOT u64 load_number(const u8* cell, u32 dropped) {
    u64 bits = load<u64>(cell);
    return BigEndian ? __builtin_bswap64(bits) >> dropped << dropped : bits << dropped;
}

constexpr u64 UNIX_MISSING = u64(0xFFFFFE) << 40, WINDOWS_MISSING = u64(0xFFFFD1) << 40;

HOT bool is_missing(u64 bits) { return bits << 1 > u64(0x7FF) << 53; }

// Plain missing values come at random, so this tells the others from them without a branch.
HOT bool is_unusual_missing(u64 bits) { return is_missing(bits) & (bits != UNIX_MISSING) & (bits != WINDOWS_MISSING); }

// 'A' to 'Z' or '_', or 0 for the plain missing value. Unix and Windows SAS tag them differently.
HOT u8 missing_letter(u64 bits) {
    if (bits >> 48 != 0xFFFF) return 0;
    u8 tag = u8(~(bits >> 40));
    if (tag >= 2 && tag <= 27) return u8('A' + tag - 2);
    if (tag >= 'A' && tag <= 'Z') return tag;
    return tag == 0 || tag == '-' || tag == '_' ? '_' : 0;
}

constexpr i64 MICROS = 1000000, DAY_SECONDS = 86400, DAY_MICROS = DAY_SECONDS * MICROS;
constexpr i64 FIRST_DAY = -715509, LAST_DAY = 2936547;  // the years 1 to 9999, from 1960

HOT i64 floor_divide(i64 value, i64 by) { return value / by - (value % by < 0); }

// Days since 1970 for a SAS day. SAS has no leap day in 4000 or 8000.
HOT i64 unix_day(i64 sas_day) { return sas_day - 3653 + (sas_day >= 745154) + (sas_day >= 2206123); }

HOT std::optional<i64> to_unix_day(double value) {
    if (!(value >= FIRST_DAY && value <= LAST_DAY) || double(i64(value)) != value) return {};
    return unix_day(i64(value));
}

// Seconds to the nearest microsecond, for as long a span as the calendar has.
HOT std::optional<i64> to_micros(double value, Tally& tally) {
    if (!(std::fabs(value) < double((LAST_DAY + 1) * DAY_SECONDS))) return {};
    i64 seconds = i64(value);
    double fraction = value - double(seconds);
    if (fraction == 0) return seconds * MICROS;
    i64 micros = std::llrint(fraction * MICROS);
    tally.rounded += double(seconds) + double(micros) / MICROS != value &&
                     double(seconds * MICROS + micros) / MICROS != value;
    return seconds * MICROS + micros;
}

HOT std::optional<i64> to_unix_micros(double value, Tally& tally) {
    if (value < double(FIRST_DAY * DAY_SECONDS)) return {};
    auto micros = to_micros(value, tally);
    if (!micros) return {};
    i64 day = floor_divide(*micros, DAY_MICROS);
    return *micros + (unix_day(day) - day) * DAY_MICROS;
}

// As Arrow and Parquet count it: days or microseconds since 1970, or microseconds into one day.
HOT std::optional<i64> to_clock_value(double value, Type type, Tally& tally) {
    if (type == Type::date) return to_unix_day(value);
    if (type == Type::datetime) return to_unix_micros(value, tally);
    auto micros = to_micros(value, tally);
    return micros && *micros >= 0 && *micros < DAY_MICROS ? micros : std::nullopt;
}

}  // namespace sascsv
