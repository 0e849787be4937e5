// Unaligned loads and stores, and tests on 16 bytes at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the kernel needs a little-endian CPU");

#define HOT inline __attribute__((always_inline))
#define COLD inline __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

namespace sascsv {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using std::size_t;

// The loops move whole blocks, so every buffer has this many spare bytes after its content.
constexpr size_t SLACK = 64;

template <class T> HOT T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T> HOT void store(void* to, T value) { std::memcpy(to, &value, sizeof value); }

HOT double as_double(u64 bits) { return load<double>(&bits); }
HOT u64 as_bits(double value) { return load<u64>(&value); }

// Compiles to SSE2 or NEON, which every x86-64 or Arm64 node has: one build runs anywhere.
using Block = i8 __attribute__((vector_size(16)));

// Bit i is the top bit of byte i.
HOT u32 top_bits(Block block) {
#ifdef __SSE2__
    return u32(_mm_movemask_epi8(__m128i(block)));
#else
    auto gather = [](u64 half) { return u32((half & 0x8080808080808080) * 0x2040810204081 >> 56); };
    const u8* bytes = reinterpret_cast<const u8*>(&block);
    return gather(load<u64>(bytes)) | gather(load<u64>(bytes + 8)) << 8;
#endif
}

HOT u32 first_bits(size_t count) { return (u32(1) << count) - 1; }

// Memory that the caller owns and can enlarge.
class Output {
public:
    u8* start = nullptr;
    size_t used = 0;

    u8* reserve(size_t more) {
        if (used + more + SLACK > capacity) grow(used + more + SLACK);
        return start + used;
    }

protected:
    size_t capacity = 0;
    virtual void grow(size_t at_least) = 0;
    ~Output() = default;
};

class OwnedOutput final : public Output {
public:
    OwnedOutput() = default;
    OwnedOutput(const OwnedOutput&) = delete;
    ~OwnedOutput() { std::free(start); }

private:
    void grow(size_t at_least) override {
        void* grown = std::realloc(start, at_least + capacity);
        if (!grown) throw std::bad_alloc();
        start = static_cast<u8*>(grown);
        capacity += at_least;
    }
};

}  // namespace sascsv
