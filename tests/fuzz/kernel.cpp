// libFuzzer targets for the kernel, chosen with -DTARGET=pages, parquet, rle or rdc.
// Every buffer is as small as the kernel's contract allows, so that the sanitizers see a slip.
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <optional>
#include <set>

#include "csv.h"
#include "row_group.h"

using namespace sascsv;
using Bytes = std::vector<u8>;

static Bytes with_slack(const u8* data, size_t size) {
    Bytes bytes(size + SLACK, 0xA5);
    std::copy(data, data + size, bytes.begin());
    return bytes;
}

// The decompressors again, a byte at a time. `at` throws where the input is not valid.
static Bytes plain_rle(const Bytes& in) {
    Bytes out;
    for (size_t i = 0; i < in.size();) {
        size_t kind = in[i] >> 4, low = in[i] & 15u;
        i++;
        auto longer = [&] { return 256 * low + in.at(i++); };
        auto copy = [&](size_t count) { while (count--) out.push_back(in.at(i++)); };
        auto fill = [&](size_t count, int byte) { out.insert(out.end(), count, byte < 0 ? in.at(i++) : u8(byte)); };
        const int bytes[] = {-1, '@', ' ', 0};
        if (kind < 2) copy(64 + 4096 * kind + longer());
        else if (kind == 2) copy(96 + low);
        else if (kind == 3) throw std::out_of_range("no such command");
        else if (kind < 8) fill(17 + (kind == 4) + longer(), bytes[kind - 4]);
        else if (kind < 12) copy(1 + 16 * (kind - 8) + low);
        else fill(2 + (kind == 12) + low, bytes[kind - 12]);
    }
    return out;
}

static Bytes plain_rdc(const Bytes& in) {
    Bytes out;
    for (size_t i = 0; i + 2 < in.size();) {
        unsigned control = unsigned(in[i] << 8 | in[i + 1]);
        i += 2;
        for (unsigned bit = 0x8000; bit && i < in.size(); bit >>= 1) {
            if (!(control & bit)) {
                out.push_back(in[i++]);
                continue;
            }
            size_t kind = in[i] >> 4, low = in[i] & 15u, next = in.at(i + 1), far = low + 16 * next;
            i += 2;
            if (kind == 0) out.insert(out.end(), 3 + low, u8(next));
            else if (kind == 1) out.insert(out.end(), 19 + far, in.at(i++));
            else for (size_t n = kind == 2 ? 16u + in.at(i++) : kind; n--;) out.push_back(out.at(out.size() - far - 3));
        }
    }
    return out;
}

template <auto fast, auto plain> static void compare(const u8* data, size_t length) {
    std::optional<Bytes> expected;
    try {
        expected = plain(Bytes(data, data + length));
    } catch (const std::out_of_range&) {
    }
    const Bytes in = with_slack(data, length);
    size_t right = expected ? expected->size() : 300;
    for (size_t size : {right, right + 1, right / 2}) {
        Bytes out(size + SLACK);
        bool whole = fast(in.data(), length, out.data(), size);
        if (whole != (expected && size == right)) std::abort();
        if (whole && !std::equal(expected->begin(), expected->end(), out.begin())) std::abort();
    }
}

// Two rows in step give what each gives alone.
static void compare_pair(const u8* data, size_t length) {
    const size_t lengths[2] = {length, length / 2};
    Bytes in[2], alone[2], paired[2];
    bool whole = true;
    for (int i : {0, 1}) {
        in[i] = with_slack(data, lengths[i]);
        try {
            alone[i] = plain_rle(Bytes(data, data + lengths[i]));
        } catch (const std::out_of_range&) {
            whole = false;
        }
        paired[i].resize(alone[i].size() + SLACK);
    }
    auto row = [&](int i) { return RleRow(in[i].data(), lengths[i], paired[i].data(), alone[i].size()); };
    if (RleRow::finish_both(row(0), row(1)) != whole) std::abort();
    for (int i : {0, 1})
        if (whole && !std::equal(alone[i].begin(), alone[i].end(), paired[i].begin())) std::abort();
}

void rle(const u8* data, size_t size) {
    compare<unpack_rle, plain_rle>(data, size);
    compare_pair(data, size);
}
void rdc(const u8* data, size_t size) { compare<unpack_rdc, plain_rdc>(data, size); }

struct TightOutput final : Output {
    void grow(size_t at_least) override {
        if (at_least > 1 << 23) throw std::length_error("enough");
        start = static_cast<u8*>(std::realloc(start, capacity = at_least));
    }
    ~TightOutput() { std::free(start); }
};

struct File final : PageSource, TextDecoder {
    Bytes pages;
    void fetch(u64 page, u8* to, size_t size) override { std::memcpy(to, &pages[(page - 1) * size], size); }
    u8* decode_unusual(u8* to, const u8*, size_t length, size_t, u64) override {
        return std::fill_n(to, GROWTH * length, '"');
    }
};

// The input is a struct Layout, FIELDS struct Fields, and the pages.
void pages(const u8* data, size_t size) {
    constexpr size_t FIELDS = 7, START = sizeof(Layout) + FIELDS * sizeof(Field);
    if (size < START) return;
    Layout layout = load<Layout>(data);
    if (!layout.is_valid() || layout.row_size > 1 << 16) return;
    layout.page_count = (size - START) / layout.page_size;
    std::vector<Field> fields;
    for (size_t i = 0; i < FIELDS; i++) {
        Field field = load<Field>(data + sizeof(Layout) + i * sizeof(Field));
        if (field.is_valid() && field.fits(layout.row_size)) fields.push_back(field);
    }
    File file;
    file.pages = with_slack(data + START, layout.page_count * layout.page_size);
    // Odd page masks get a single-byte encoding, and the others UTF-8.
    static const std::vector<u32> table = [] {
        std::vector<u32> entries(TextDecoder::TABLE_ENTRIES);
        for (u32 byte = 0; byte < 0xF0; byte++) entries[byte] = byte < 0x80 ? 1 << 24 | byte : 0x03AC82E2;
        return entries;
    }();
    if (layout.page_mask & 1) file.table = reinterpret_cast<const u8*>(table.data());

    auto walk = [&](RowSink&& sink) {
        try {
            PageWalker(layout, file, sink, 1, 2000).walk(file.pages.data(), 1, layout.page_count);
        } catch (const DamagedPage&) {
        } catch (const std::length_error&) {
        }
    };
    TightOutput csv, buffers[2 * FIELDS];
    Tally tallies[FIELDS] = {};
    SideLetters letters(tallies);
    walk(RowsToCsv(layout, fields, {',', &letters}, file, tallies, csv));
    std::vector<RowsToColumns::Column> columns;
    for (size_t i = 0; i < fields.size(); i++) columns.push_back({fields[i], &buffers[2 * i], &buffers[2 * i + 1]});
    walk(RowsToColumns(layout, columns, file));
    RowGroup group;
    for (const Field& field : fields) group.emplace_back(field.type, layout.page_mask & 2, true);
    walk(RowsToRowGroup(layout, fields, file, tallies, group));
}

// One of Parquet's runs, or lists of packed bits, read a bit at a time.
static std::vector<u32> plain_numbers(const Bytes& page, size_t& at, size_t count, size_t width) {
    size_t header = 0;
    for (size_t shift = 0; header |= size_t(page.at(at) & 0x7F) << shift, page.at(at++) & 0x80;) shift += 7;
    if (header >> 1 != (header & 1 ? (count + 7) / 8 : count)) std::abort();
    std::vector<u32> numbers(count);
    for (size_t i = 0; i < count * width; i++) {
        size_t bit = header & 1 ? i : i % width;
        numbers[i / width] |= u32(page.at(at + bit / 8) >> bit % 8 & 1) << i % width;
    }
    at += header & 1 ? (header >> 1) * width : (width + 7) / 8;
    return numbers;
}

// The values of a chunk's pages. Null is empty.
static std::vector<std::string> plain_values(ColumnChunk& chunk, bool is_text) {
    auto listed = [=](const Bytes& bytes, size_t at) {
        std::vector<std::string> values;
        for (size_t size; at < bytes.size(); at += size) {
            size = is_text ? load<u32>(&bytes.at((at += 4) - 4)) : 8;
            values.emplace_back(&bytes.at(at), &bytes.at(at + size - 1) + 1);
        }
        return values;
    };
    const Bytes dictionary(chunk.values.start, chunk.values.start + (chunk.is_plain ? 0 : chunk.values.used));
    std::vector<std::string> all;
    while (size_t rows = chunk.next_page_rows()) {
        TightOutput out;
        const size_t present = rows - chunk.write_page(out);
        const Bytes page(out.start, out.start + out.used);
        size_t at = 4, next = 0;
        const std::vector<u32> levels = plain_numbers(page, at, rows, 1);
        if (at != 4 + load<u32>(page.data())) std::abort();
        std::vector<std::string> values;
        if (chunk.is_plain) {
            values = listed(page, at);
        } else if (present) {
            const auto entries = listed(dictionary, 0);
            if (is_text && std::set(entries.begin(), entries.end()).size() < entries.size()) std::abort();
            const size_t width = page.at(at++);
            for (u32 id : plain_numbers(page, at, present, width)) values.push_back(entries.at(id));
        }
        for (u32 level : levels) all.push_back(level ? values.at(next++) : "");
        if (next != values.size()) std::abort();
    }
    return all;
}

// Each 10 bytes of input are a cell, a number of rows, and how often the cell counts up in them.
void parquet(const u8* data, size_t size) {
    Bytes rows;
    for (size_t at = 0; at + 10 <= size && rows.size() < 1 << 20; at += 10)
        for (u64 i = 0; i <= u64(data[at + 8]) * data[at + 8] / 2; i++) {
            u64 step = i * data[at + 9] / 128, cell = load<u64>(data + at);
            for (int byte = 0; byte < 3; byte++) cell ^= (step >> 6 * byte & 63) << 8 * byte;
            rows.resize(rows.size() + 8);
            store(&rows[rows.size() - 8], cell);
        }
    const size_t count = rows.size() / 16;
    if (count == 0) return;
    rows.resize(rows.size() + SLACK);
    Layout layout{};
    layout.row_size = 16;
    const std::vector<Field> fields{{Type::number, 0, 8, 0}, {Type::text, 8, 4, 0}, {Type::text, 0, 11, 0}};
    File file;
    Tally tallies[3] = {};
    RowGroup group;
    for (const Field& field : fields) group.emplace_back(field.type, false, true);
    RowsToRowGroup sink(layout, fields, file, tallies, group);
    for (size_t row = 0; row < count; row += 300) sink.add(&rows[16 * row], std::min<size_t>(300, count - row));
    for (size_t i = 0; i < fields.size(); i++) {
        const auto values = plain_values(group[i].chunk, i > 0);
        for (size_t row = 0; row < count; row++) {
            const u8* cell = &rows[16 * row + fields[i].offset];
            u8 text[128], *end = std::copy_n(cell, is_missing(load<u64>(cell)) ? 0 : 8, text);
            if (i > 0) end = file.decode(text, cell, trimmed_length(cell, fields[i].length), i, row);
            if (values.at(row) != text_at(text, size_t(end - text))) std::abort();
        }
    }
}

#ifdef TARGET
extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    TARGET(data, size);
    return 0;
}
#else
// Without libFuzzer: gives the named files to every target.
int main(int count, char** names) {
    for (int i = 1; i < count; i++) {
        std::ifstream file(names[i], std::ios::binary);
        Bytes data(std::istreambuf_iterator<char>(file), {});
        for (auto target : {pages, parquet, rle, rdc}) target(data.data(), data.size());
    }
}
#endif
