// SAS's two row compressions. Each returns false unless the input gives exactly `size` bytes.
// Both may read and write up to SLACK bytes past the ends.
#pragma once

#include "bytes.h"

namespace sascsv {

HOT void copy_blocks(u8* to, const u8* from, size_t count) {
    size_t done = 0;
    do std::memcpy(to + done, from + done, 32);
    while ((done += 32) < count);
}

HOT void fill_blocks(u8* to, u8 byte, size_t count) {
    size_t done = 0;
    do std::memset(to + done, byte, 32);
    while ((done += 32) < count);
}

// What each RLE command byte means. A table, because commands follow no pattern that the
// CPU could predict.
struct RleCommands {
    struct Command {
        u16 count;      // before the operand is added
        u8 operand;     // 0xFF if the next byte adds to the count
        u8 header;      // bytes before the literal data or the next command
        i8 copies;      // -1: literal data follows
        u8 fill_given;  // 0xFF if the header's last byte is the one to repeat
        u8 fill;
        u8 short_size;  // its bytes in all, if it has no operand and gives at most 32; or else 0
    } of[256] = {};
    u8 repeated[256][32] = {};

    constexpr RleCommands() {
        constexpr u16 base[16] = {64, 4160, 96, 0, 18, 17, 17, 17, 1, 17, 33, 49, 3, 2, 2, 2};
        constexpr u8 fills[4] = {0, '@', ' ', 0};
        for (int byte = 0; byte < 256; byte++) {
            int kind = byte >> 4, low = byte & 15;
            bool is_long = kind < 8 && kind != 2, given = kind == 4 || kind == 12, copies = !(kind & 4);
            int count = base[kind] + (is_long ? 256 * low : low), header = 1 + is_long + given;
            of[byte] = {u16(count), u8(is_long ? 0xFF : 0), u8(header), i8(-copies), u8(given ? 0xFF : 0),
                        fills[kind & 3], u8(is_long || count > 32 ? 0 : header + copies * count)};
            for (u8& each : repeated[byte]) each = u8(byte);
        }
    }
};

// One row's place in its input and its output. A short command may pass either end, within the slack.
class RleRow {
public:
    RleRow(const u8* in, size_t length, u8* out, size_t size) : in(in), in_end(in + length), out(out), out_end(out + size) {}

    HOT bool finish() {
        while (has_more()) {
            const Command& command = commands.of[*in];
            if (LIKELY(command.short_size)) put(command, fetch(command));
            else if (!step_long(command)) return false;
        }
        return in == in_end && out == out_end;
    }

    // Each command waits for the one before it, so the CPU has room for a second row beside the first.
    static bool finish_both(RleRow a, RleRow b) {
        while (a.has_more() && b.has_more()) {
            const Command &x = commands.of[*a.in], &y = commands.of[*b.in];
            if (LIKELY(x.short_size && y.short_size)) {
                const Bytes first = a.fetch(x), second = b.fetch(y);
                a.put(x, first);
                b.put(y, second);
            } else if (!(x.short_size ? b.step_long(y) : a.step_long(x))) {
                return false;
            }
        }
        return a.finish() && b.finish();
    }

private:
    using Command = RleCommands::Command;
    struct Bytes { Block low, high; };
    static constexpr RleCommands commands{};

    const u8 *in, *in_end;
    u8 *out, *out_end;

    HOT bool has_more() const { return in < in_end && out < out_end; }

    // A fill is a copy from the table. A mask chooses, since the compiler would make a branch of it.
    HOT Bytes fetch(const Command& command) const {
        const uintptr_t fill = uintptr_t(commands.repeated[command.fill | (in[1] & command.fill_given)]);
        auto from = reinterpret_cast<const u8*>(fill ^ ((fill ^ uintptr_t(in + 1)) & uintptr_t(command.copies)));
        return {load<Block>(from), load<Block>(from + 16)};
    }

    HOT void put(const Command& command, Bytes bytes) {
        const size_t size = command.short_size, count = command.count;
        store(out, bytes.low);
        store(out + 16, bytes.high);
        in += size;
        out += count;
    }

    HOT bool step_long(const Command& command) {
        const size_t count = command.count + (in[1] & command.operand);
        const size_t size = command.header + (count & size_t(command.copies));
        if (*in >> 4 == 3 || size > size_t(in_end - in) || count > size_t(out_end - out)) return false;
        if (command.copies) copy_blocks(out, in + command.header, count);
        else fill_blocks(out, u8(command.fill | (in[command.header - 1] & command.fill_given)), count);
        in += size;
        out += count;
        return true;
    }
};

inline bool unpack_rle(const u8* in, size_t length, u8* out, size_t size) {
    return RleRow(in, length, out, size).finish();
}

inline bool unpack_rdc(const u8* in, size_t length, u8* out, size_t size) {
    size_t read = 0, written = 0;
    while (read + 2 < length) {
        // One bit per item, from the top; the extra bit marks the group's end.
        u32 control = u32(in[read]) << 24 | u32(in[read + 1]) << 16 | 0x8000;
        read += 2;
        while (true) {
            size_t literals = size_t(__builtin_clz(control));
            control = control << literals << 1;
            if (literals > length - read) literals = length - read;
            if (literals > size - written) return false;
            store(out + written, load<Block>(in + read));
            read += literals;
            written += literals;
            if (control == 0 || read == length) break;

            size_t kind = in[read] >> 4, low = in[read] & 15u, next = in[read + 1];
            size_t third = in[read + 2], far = low + 16 * next;
            size_t count = kind == 0 ? 3 + low : kind == 1 ? 19 + far : kind == 2 ? 16 + third : kind;
            read += 2 + (kind == 1 || kind == 2);
            if (read > length || count > size - written) return false;
            u8* to = out + written;
            if (kind < 2) {
                fill_blocks(to, u8(kind ? third : next), count);
            } else {
                if (far + 3 > written) return false;
                const u8* from = to - (far + 3);
                if (count <= 16 && count <= far + 3) store(to, load<Block>(from));
                else if (far + 3 >= 32) copy_blocks(to, from, count);
                else for (size_t i = 0; i < count; i++) to[i] = from[i];
            }
            written += count;
        }
    }
    return written == size;
}

}  // namespace sascsv
