// The lines of a fixed-width text file, as rows like those of a SAS7BDAT file.
#pragma once

#include <algorithm>
#include <cstdio>
#include <charconv>
#include <vector>

#include "pages.h"
#include "values.h"

namespace sascsv {

enum class Reading : u32 { text, trimmed_text, number, amount, ymd, mdy, dmy, ym, time, datetime, iso_datetime };

// How one field is read. Python packs this as 32-bit words.
struct Informat {
    Reading reading;
    u32 start, width;
    u32 decimals;
    u32 is_lenient;       // an invalid value is missing, and no error
    u32 first_key, keys;  // in the table of keys, each of which is a number and `width` bytes
};

// How the lines are cut. Python packs this as 32-bit words.
struct LineRules {
    enum Short : u32 { refuse, pad, miss };
    static constexpr u32 CRLF = 0x0D0A;
    u32 terminator;    // one byte, or CRLF
    u32 fixed_length;  // of every record, or 0 if the terminator ends it
    u32 needed;        // the end of the last field
    u32 longest;       // LRECL
    Short if_short;
    u32 letters;       // a bit for each of _ and A to Z that stands for a special missing value
    u32 year_cutoff;   // or 0, if a year of two digits is an error
};

enum class Defect { short_line, shifted_line, damaged_line, invalid_value, short_year };
struct BadLine { Defect defect; u64 row, place; };  // the place is a field, or a line's length

// Reads one field. Each function returns false if the field is not valid.
class FieldParser {
public:
    bool is_rounded = false, has_short_year = false;

    FieldParser(const u8* at, const u8* end, const LineRules& rules) : at(at), end(end), rules(rules) {
        skip(" ");
        while (this->at < this->end && this->end[-1] == ' ') this->end--;
    }

    bool parse(const Informat& informat, u64& bits) {
        if (is_missing_value(bits)) return true;
        double value = 0;
        const Reading how = informat.reading;
        const bool is_valid = how <= Reading::amount ? number(informat, value)
                              : how <= Reading::ym   ? date(how, value)
                              : how == Reading::time ? clock(1000000, value)
                                                     : datetime(how, value);
        bits = as_bits(value);
        return is_valid && at == end;
    }

private:
    const u8 *at, *end;
    const LineRules& rules;

    bool take(const char* any) {
        const bool found = at < end && *at && std::strchr(any, *at);
        at += found;
        return found;
    }
    void skip(const char* any) { while (take(any)) {} }
    bool is_digit() const { return at < end && u8(*at - '0') < 10; }

    size_t digits(size_t most, i64& value) {
        size_t count = 0;
        for (value = 0; count < most && is_digit(); count++) value = 10 * value + (*at++ - '0');
        return count;
    }

    bool is_missing_value(u64& bits) const {
        bits = UNIX_MISSING;
        if (at == end || (end - at == 1 && *at == '.')) return true;
        const u32 letter = end[-1] == '_' ? 0 : u32(end[-1] & ~0x20) - '@';
        if (letter > 26 || (!letter && end[-1] != '_')) return false;
        bits = u64(0xFFFFFF - letter - (letter > 0)) << 40;
        return end - at == 1 ? rules.letters >> letter & 1 : end - at == 2 && *at == '.';
    }

    bool number(const Informat& informat, double& value) {
        static constexpr double POWERS[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                            1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
        const bool is_amount = informat.reading == Reading::amount;
        if (is_amount) skip("$");
        const bool is_negative = take(is_amount ? "-(" : "-");
        if (!is_negative) take("+");
        char text[80];
        size_t count = 0, point = SIZE_MAX;
        u64 whole = 0;
        for (; at < end && count < 64; at++) {
            if (is_digit()) whole = 10 * whole + u64((text[count++] = char(*at)) - '0');
            else if (*at == '.' && point == SIZE_MAX) point = count;
            else if (!is_amount || !*at || !std::strchr(",$% )", *at)) break;
        }
        i64 places = i64(point == SIZE_MAX ? informat.decimals : count - point), exponent = 0;
        if (!count) return false;
        if (at < end && take("EeDd")) {
            const bool is_down = take("-");
            if (!is_down) take("+");
            if (!digits(3, exponent)) return false;
            places += is_down ? exponent : -exponent;
        }
        if (count <= 15 && u64(places) <= 15) {
            value = double(i64(whole)) / POWERS[places];  // both are exact, so this is the nearest
        } else {
            char* stop = text + count + std::snprintf(text + count, 16, "e%d", int(-places));
            if (std::from_chars(text, stop, value).ec != std::errc()) return false;
            is_rounded = !places && value >= 0x1p53 && (value >= 0x1p64 || u64(value) != whole);
        }
        if (is_negative && value != 0) value = -value;
        return true;
    }

    bool month_name(i64& month) {
        for (month = 1; month <= 12 && end - at >= 3; month++) {
            const char* name = "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC" + 3 * (month - 1);
            if (std::equal(name, name + 3, at, [](char a, u8 b) { return a == char(b & ~0x20); })) return at += 3;
        }
        return false;
    }

    bool date(Reading order, double& value) {
        const char* parts = order == Reading::mdy ? "mdy" : order == Reading::dmy ? "dmy" : order == Reading::ym ? "ym" : "ymd";
        // Without separators, the year has the digits that the month and the day leave.
        const size_t run = size_t(std::find_if(at, end, [](u8 byte) { return u8(byte - '0') > 9; }) - at);
        const size_t others = 2 * std::strlen(parts) - 2, year_width = run == others + 2 && at + run == end ? 2 : 4;
        if (run > 4 && run != others + year_width) return false;
        i64 year = 0, month = 0, day = 1;
        size_t year_digits = 0;
        for (const char* part = parts; *part; part++) {
            if (part > parts && !is_digit()) take(" /-.:");
            if (*part == 'y') year_digits = digits(year_width, year);
            else if (!digits(2, *part == 'd' ? day : month) && !(*part == 'm' && month_name(month))) return false;
        }
        static constexpr int BEFORE[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
        if ((year_digits != 2 && year_digits != 4) || month < 1 || month > 12 || day < 1) return false;
        if (year_digits == 2) {
            if ((has_short_year = !rules.year_cutoff)) return false;
            year = rules.year_cutoff + (year + 100 - rules.year_cutoff % 100) % 100;
        }
        // SAS's calendar has no leap day in 4000 and 8000.
        auto leap_days = [](i64 years) { return years / 4 - years / 100 + years / 400 - years / 4000; };
        const i64 leap = leap_days(year) - leap_days(year - 1);
        if (year < 1582 || day > BEFORE[month] - BEFORE[month - 1] + leap * (month == 2)) return false;
        value = double(365 * (year - 1960) + leap_days(year - 1) - leap_days(1959) + BEFORE[month - 1] + leap * (month > 2) + day - 1);
        return true;
    }

    // Adds the time of day to `value`.
    bool clock(i64 most_hours, double& value) {
        i64 hours, minutes, seconds = 0, fraction = 0, scale = 1;
        if (!digits(6, hours) || !take(":") || !digits(2, minutes) || (take(":") && !digits(2, seconds))) return false;
        for (size_t places = take(".") ? digits(6, fraction) : 0; places--;) scale *= 10;
        skip(" ");
        if (const bool is_late = take("Pp"); is_late || take("Aa")) {
            if (hours > 12 || !take("Mm")) return false;
            hours = hours % 12 + 12 * is_late;
        }
        value = double((i64(value) + 3600 * hours + 60 * minutes + seconds) * scale + fraction) / double(scale);
        return hours <= most_hours && minutes < 60 && seconds < 60;
    }

    bool datetime(Reading how, double& value) {
        if (!date(how == Reading::datetime ? Reading::dmy : Reading::ymd, value) || !take(" :/T")) return false;
        return clock(23, value *= DAY_SECONDS);
    }
};

class LineRows {
public:
    // `counts` has the empty, short and long lines, and then each field's invalid and rounded values.
    static constexpr size_t LINE_COUNTS = 3, FIELD_COUNTS = 2;

    // The text of all but the first two arguments must outlive it.
    LineRows(LineRules rules, std::vector<Informat> informats, const std::vector<Field>& fields, size_t row_size,
             const u8* keys, size_t keys_size, u64* counts)
        : rules(rules), informats(std::move(informats)), fields(fields), row_size(row_size), keys(keys), counts(counts) {
        bool is_valid = this->informats.size() == fields.size() && rules.needed <= INT32_MAX;
        for (size_t i = 0; is_valid && i < fields.size(); i++) {
            const Informat& own = this->informats[i];
            is_valid = u64(own.start) + own.width <= rules.needed && own.reading <= Reading::iso_datetime &&
                       own.first_key + u64(own.keys) * (8 + u64(own.width)) <= keys_size && own.decimals <= 32 &&
                       (own.reading <= Reading::trimmed_text ? fields[i].type == Type::text : fields[i].length == 8) &&
                       (i == 0 || fields[i].offset >= fields[i - 1].offset + fields[i - 1].length);
        }
        if (!is_valid) throw std::invalid_argument("bad informat");
    }

    // Rows from `first` up to `stop` go to the sink. Returns the number of all rows.
    u64 walk(const u8* at, size_t size, u64 first, u64 stop, RowSink& sink) {
        const size_t most = RUN_BYTES / std::max<size_t>(row_size, 1) + 1;
        std::vector<u8> run(most * row_size + SLACK), padded(rules.needed + SLACK);
        u64 rows = 0, waiting = 0;
        for (const u8* end = at + size; at < end;) {
            const u8* line = at;
            size_t length = next_line(at, end);
            const bool is_wanted = rows >= first && rows < stop, is_short = length < rules.needed;
            if (is_short && std::all_of(line, line + length, [](u8 byte) { return byte == ' ' || byte == 0x1A; })) {
                counts[0] += is_wanted;
                continue;
            }
            if (!is_wanted) {
                rows++;
                continue;
            }
            const u64 row = rows++ - first;
            if (is_short) line = pad(line, length, padded, row);
            else if (length > rules.needed && !rules.fixed_length) check_long(line, length, row);
            fill(line, rules.if_short == LineRules::miss ? length : SIZE_MAX, run.data() + waiting * row_size, row);
            if (++waiting == most) sink.add(run.data(), std::exchange(waiting, 0));
        }
        if (waiting) sink.add(run.data(), waiting);
        return rows;
    }

private:
    const LineRules rules;
    const std::vector<Informat> informats;
    const std::vector<Field>& fields;
    const size_t row_size;
    const u8* keys;
    u64* counts;

    size_t next_line(const u8*& at, const u8* end) const {
        size_t length = size_t(end - at);
        if (rules.fixed_length) return at += length = std::min<size_t>(length, rules.fixed_length), length;
        auto find_end = [&](const u8* from) {
            return static_cast<const u8*>(std::memchr(from, u8(rules.terminator), size_t(end - from)));
        };
        const u8 *line = at, *found = find_end(at);
        while (found && rules.terminator == LineRules::CRLF && (found == line || found[-1] != '\r')) found = find_end(found + 1);
        length = found ? size_t(found - at) : length;
        at += length + (found != nullptr);
        return length - (length && (line[length - 1] == '\r' || (!found && line[length - 1] == 0x1A)));
    }

    COLD const u8* pad(const u8* line, size_t length, std::vector<u8>& padded, u64 row) {
        if (rules.if_short == LineRules::refuse) throw BadLine{Defect::short_line, row, length};
        counts[1]++;
        std::fill(std::copy_n(line, length, padded.begin()), padded.end(), ' ');
        return padded.data();
    }

    // SAS ignores what lies past the last field. But a line may be long because its fields have
    // moved, as they do when its characters, and not its bytes, fit the layout.
    void check_long(const u8* line, size_t length, u64 row) {
        const u8 *rest = line + rules.needed, *end = line + length;
        u32 extra = 0;
        for (const u8* at = line; at < rest; at++) extra += (*at & 0xC0) == 0x80;
        const u8* last = end;
        while (last > rest && (last[-1] == ' ' || last[-1] == '\r')) last--;
        if (extra && (length > rules.longest || rest + extra == end || (last > rest && size_t(last - rest) <= extra)))
            throw BadLine{Defect::shifted_line, row, length};
        const bool has_return = rules.terminator != LineRules::CRLF && std::memchr(rest, '\r', size_t(last - rest));
        if (has_return || (length > 2 * size_t(rules.longest) && std::memchr(rest, 0, size_t(end - rest))))
            throw BadLine{Defect::damaged_line, row, length};
        if (length > rules.longest) counts[2] += std::any_of(line + rules.longest, end, [](u8 byte) { return byte > ' '; });
    }

    // Up to 8 digits after blanks, as most fields are, take no branch that depends on their number.
    static HOT bool parse_short(const u8* cell, size_t width, u64& bits) {
        constexpr u64 EACH = 0x0101010101010101;
        const size_t shift = 64 - 8 * width;
        u64 word = (load<u64>(cell) ^ EACH * '0') << shift;
        const u64 blanks = (word >> 4 & EACH) * 0xFF, before = blanks | ((u64(1) << shift) - 1);
        word ^= blanks & EACH * 0x10;
        if ((((word + EACH * 0x76) | word) & EACH * 0x80) | (word & blanks) | (before & (before + 1))) return false;
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
        bits = as_bits(double(u32(word * 10000 + (word >> 32)))) | (UNIX_MISSING & -u64(before == ~u64(0)));
        return true;
    }

    HOT bool find_key(const Informat& informat, const u8* cell, u64& bits) const {
        const u8* key = keys + informat.first_key;
        for (u32 n = informat.keys; n--; key += 8 + informat.width)
            if (informat.width && key[8] == *cell && std::equal(cell, cell + informat.width, key + 8)) return bits = load<u64>(key), true;
        return false;
    }

    // A field that ends after `whole` is missing. Each store may run over into the later fields.
    HOT void fill(const u8* line, size_t whole, u8* to, u64 row) {
        for (size_t i = 0; i < informats.size(); i++) {
            const Informat& own = informats[i];
            const u8* cell = line + own.start;
            const size_t width = own.start + own.width <= whole ? own.width : 0;
            u64 bits = UNIX_MISSING;
            if (own.reading <= Reading::trimmed_text) {
                copy_text(cell, width, own.reading == Reading::trimmed_text, to + fields[i].offset, fields[i].length);
                continue;
            }
            const bool is_short = own.reading == Reading::number && width <= 8 && !own.decimals;
            if (width && !find_key(own, cell, bits) && !(is_short && parse_short(cell, width, bits))) {
                FieldParser parser(cell, cell + width, rules);
                if (!parser.parse(own, bits)) {
                    if (parser.has_short_year) throw BadLine{Defect::short_year, row, i};
                    if (!own.is_lenient) throw BadLine{Defect::invalid_value, row, i};
                    counts[LINE_COUNTS + FIELD_COUNTS * i]++;
                    bits = UNIX_MISSING;
                }
                counts[LINE_COUNTS + FIELD_COUNTS * i + 1] += parser.is_rounded;
            }
            store(to + fields[i].offset, bits);
        }
    }

    // The informat $w. drops leading blanks, and reads a lone full stop as blank.
    static HOT void copy_text(const u8* cell, size_t width, bool is_trimmed, u8* to, size_t length) {
        const u8* end = cell + width;
        if (is_trimmed && width && (*cell == ' ' || *cell == '.')) {
            cell = std::find_if(cell, end, [](u8 byte) { return byte != ' '; });
            if (cell < end && *cell == '.' && std::all_of(cell + 1, end, [](u8 byte) { return byte == ' '; })) cell = end;
        }
        const size_t count = std::min(size_t(end - cell), length);
        if (count == length && count <= 16) return store(to, load<Block>(cell));
        std::memset(std::copy_n(cell, count, to), ' ', length - count);
    }
};

}  // namespace sascsv
