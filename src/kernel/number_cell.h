// One numeric column's cells as CSV text.
//
// A mispredicted branch costs more than a whole cell. So each column settles on the cheapest
// route that has fitted its values so far, and no route branches on length, sign or a missing
// value. A value that does not fit its route takes the general one: the text is the same.
#pragma once

#include "digits.h"
#include "side_file.h"

namespace sascsv {

enum class Route : u8 { small, whole, cents, date, general, short_text, text };

struct NumberCell {
    Route route;
    Type type;
    u32 zero_pad;
    u64 plain_missing = UNIX_MISSING;  // as this file spells it
    Tally* tally;
    SideLetters* aside;  // null if letters stay in their cells

    NumberCell(const Field& field, SideLetters* aside, Tally* tally)
        : route(first_route(field)), type(field.type), zero_pad(field.zero_pad), tally(tally), aside(aside) {}

    HOT u8* write_small(u8* to, u64 bits) {
        u64 present = unless_missing(bits), value;
        if (!LIKELY(is_whole(bits & present, value) & (value < 10000))) return write_general(to, bits);
        store(to, pieces.small[value]);
        return to + (pieces.small[value] >> 56 & present);
    }

    HOT u8* write_whole(u8* to, u64 bits) {
        u64 present = unless_missing(bits), value;
        if (!LIKELY(is_whole(bits & present, value) & (value < u64(1) << 52)))
            return write_general(to, bits);
        return to + (u64(write_digits(to, value, zero_pad ? zero_pad : 1) - to) & present);
    }

    // Up to 15 digits, no other text as short reads back as the same double.
    HOT u8* write_cents(u8* to, u64 bits) {
        u64 present = unless_missing(bits);
        double size = as_double(bits & present & ~SIGN), shifted = size * 100 + SHIFT;
        u64 cents = as_bits(shifted) - as_bits(SHIFT);
        if (!LIKELY((as_bits((shifted - SHIFT) / 100) == as_bits(size)) & (cents < 1000000000000000)))
            return write_general(to, bits);
        return to + (u64(sascsv::write_cents(write_sign(to, bits > SIGN), cents) - to) & present);
    }

    HOT u8* write_date(u8* to, u64 bits) {
        u64 present = unless_missing(bits);
        double day = as_double(bits & present), shifted = day + (SHIFT - Pieces::DAY_1900);
        u64 index = as_bits(shifted) - as_bits(SHIFT);
        if (!LIKELY((as_bits(shifted - (SHIFT - Pieces::DAY_1900)) == as_bits(day)) & (index < Pieces::DAYS)))
            return write_general(to, bits);
        store(to, u16(pieces.two_digits(19u + (index >= Pieces::DAY_2000 - Pieces::DAY_1900))));
        store(to + 2, pieces.short_date[index]);
        return to + (10 & present);
    }

    COLD u8* write_general(u8* to, u64 bits) {
        if (is_missing(bits)) return write_missing(to, bits);
        double value = as_double(bits);
        if (type == Type::date) {
            if (auto day = to_unix_day(value)) return sascsv::write_date(to, *day);
        } else if (type == Type::datetime) {
            if (auto micros = to_unix_micros(value, *tally)) return write_datetime(to, *micros);
        } else if (type == Type::time) {
            if (auto micros = to_micros(value, *tally)) return write_time(to, *micros);
        }
        tally->kept_as_number += type != Type::number;
        bool whole = std::fabs(value) <= 2 * SHIFT && double(i64(value)) == value;
        if (route < Route::cents && !zero_pad) route = whole && value >= 0 ? Route::whole : Route::cents;
        return whole ? sascsv::write_whole(to, i64(value), zero_pad) : write_shortest(to, value);
    }

private:
    // Adding 2^52 leaves a value's nearest integer in the low bits of the sum.
    static constexpr double SHIFT = 4503599627370496.0;
    static constexpr u64 SIGN = u64(1) << 63;

    static Route first_route(const Field& field) {
        if (field.type == Type::text) return Route::text;
        if (field.type == Type::date) return Route::date;
        if (field.type != Type::number || field.zero_pad > 16) return Route::general;
        return field.zero_pad ? Route::whole : Route::small;
    }

    HOT u64 unless_missing(u64 bits) const {
        u64 mask = -u64(bits != plain_missing);
        asm("" : "+r"(mask));  // or the compiler turns the mask back into a branch
        return mask;
    }

    static HOT bool is_whole(u64 bits, u64& value) {
        double shifted = as_double(bits) + SHIFT;
        value = as_bits(shifted) - as_bits(SHIFT);
        return as_bits(shifted - SHIFT) == bits;
    }

    u8* write_missing(u8* to, u64 bits) {
        u8 letter = missing_letter(bits);
        if (!letter) {
            plain_missing = bits;
            return to;
        }
        tally->special_missing++;
        if (aside) {
            aside->add(tally, letter);
            return to;
        }
        to[0] = '.';
        to[1] = letter;
        return to + 2;
    }
};

}  // namespace sascsv
