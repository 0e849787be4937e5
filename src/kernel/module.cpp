// sascsv._kernel: checks the arguments, releases the GIL and runs a loop. See _kernel.pyi.
#include "python.h"

#include <deque>
#include <typeinfo>

#include "arrow.h"
#include "csv.h"
#include "lines.h"
#include "padding.h"
#include "parse.h"
#include "row_group.h"
#include "stored_chunk.h"
#include "transport.h"

namespace sascsv {
namespace {

PyObject* page_error;

Object item(PyObject* sequence, size_t index) { return own(PySequence_GetItem(sequence, Py_ssize_t(index))); }

std::vector<Field> read_fields(PyObject* packed) {
    View view(packed);
    std::vector<Field> fields(view.size() / sizeof(Field));
    for (size_t i = 0; i < fields.size(); i++) {
        fields[i] = load<Field>(view.data() + i * sizeof(Field));
        require(fields[i].is_valid(), "bad field");
    }
    return fields;
}

Tally* tallies_in(const View& view, size_t count) {
    require(view.size() == count * sizeof(Tally), "need three counters per field");
    return reinterpret_cast<Tally*>(view.data());
}

// The Python side's `Chunk`: some pages, what to take from them, and two ways to call back.
class Chunk final : public PageSource, public TextDecoder {
    PyObject* chunk;
    Object attribute(const char* name) const { return own(PyObject_GetAttrString(chunk, name)); }
    u64 integer(const char* name) const {
        u64 value = PyLong_AsUnsignedLongLong(attribute(name).get());
        if (PyErr_Occurred()) throw PythonError();
        return value;
    }

    View pages{attribute("pages").get()}, characters{attribute("characters").get()};
    u64 first_page = integer("first_page"), page_count = integer("page_count");
    u64 first_row = integer("first_row"), stop_row = integer("stop_row");
    std::vector<Field> texts = read_fields(attribute("texts").get());
    std::optional<TransportRows> transport;
    std::optional<View> keys, findings;
    std::optional<LineRows> lines;

    void prepare_lines() {
        View rules(attribute("line_rules").get()), packed(attribute("informats").get());
        std::vector<Informat> informats(packed.size() / sizeof(Informat));
        for (size_t i = 0; i < informats.size(); i++) informats[i] = load<Informat>(packed.data() + i * sizeof(Informat));
        keys.emplace(attribute("keys").get());
        findings.emplace(attribute("findings").get(), PyBUF_WRITABLE);
        require(rules.size() == sizeof(LineRules) && layout.page_size == 1 &&
                    findings->size() == 8 * (LineRows::LINE_COUNTS + LineRows::FIELD_COUNTS * fields.size()), "bad layout");
        lines.emplace(load<LineRules>(rules.data()), std::move(informats), fields, layout.row_size, keys->data(),
                      keys->size(), reinterpret_cast<u64*>(findings->data()));
    }

public:
    Layout layout;
    std::vector<Field> fields = read_fields(attribute("fields").get());

    explicit Chunk(PyObject* chunk) : chunk(chunk) {
        View packed(attribute("layout").get());
        require(packed.size() == sizeof layout, "bad layout");
        layout = load<Layout>(packed.data());
        require(layout.is_valid(), "bad layout");
        require(pages.size() >= SLACK && page_count <= (pages.size() - SLACK) / layout.page_size,
                "the pages need slack after them");
        for (const Field& field : fields) require(field.fits(layout.row_size), "bad field");
        for (const Field& text : texts) require(text.length && text.fits(layout.row_size), "bad field");
        require(characters.size() == 0 || characters.size() == 4 * TABLE_ENTRIES, "bad character table");
        table = characters.size() ? characters.data() : nullptr;
        keeps_ascii = integer("keeps_ascii");
        if (layout.compression == Compression::lines) prepare_lines();
        if (layout.compression != Compression::transport) return;
        require(layout.page_size == layout.row_size && !layout.big_endian, "bad layout");
        transport.emplace(layout, fields);
    }

    // Returns the walker's counts and the survey's.
    Object walk(RowSink& sink) {
        PaddingSurvey survey(texts, layout.row_size, sink);
        PageWalker walker(layout, *this, survey, first_row, stop_row);
        try {
            WithoutGil released;
            if (transport) transport->walk(pages.data(), walker.live = page_count, survey);
            else if (lines) walker.live = lines->walk(pages.data(), page_count, first_row, stop_row, sink);
            else walker.walk(pages.data(), first_page, page_count);
        } catch (const BadLine& bad) {
            own(PyObject_CallMethod(chunk, "refuse", "inn", int(bad.defect), Py_ssize_t(bad.row), Py_ssize_t(bad.place)));
        }
        using ull = unsigned long long;
        return own(Py_BuildValue("KKKKKK", ull(walker.live), ull(walker.deleted), ull(walker.moved),
                                 ull(survey.nul_rows), ull(survey.blank_ends), ull(survey.nul_ends)));
    }

    void fetch(u64 page, u8* to, size_t size) override {
        WithGil gil;
        View bytes(own(PyObject_CallMethod(chunk, "fetch_page", "n", Py_ssize_t(page))).get());
        require(bytes.size() >= size, "fetch_page gave too few bytes");
        std::memcpy(to, bytes.data(), size);
    }

    u8* decode_unusual(u8* to, const u8* cell, size_t length, size_t column, u64 row) override {
        WithGil gil;
        View text(own(PyObject_CallMethod(chunk, "decode_cell", "y#nn", cell, Py_ssize_t(length),
                                          Py_ssize_t(column), Py_ssize_t(row))).get());
        require(text.size() <= GROWTH * length, "decode_cell gave too many bytes");
        std::memcpy(to, text.data(), text.size());
        return to + text.size();
    }
};

Object encoded(const SideLetters& letters) {
    const char* data = letters.out.used ? reinterpret_cast<const char*>(letters.out.start) : "";
    return own(Py_BuildValue("y#n", data, Py_ssize_t(letters.out.used), Py_ssize_t(letters.end)));
}

Object pages_to_csv(PyObject* args) {
    PyObject *source, *counters, *array;
    char delimiter;
    int keep_letters;
    if (!PyArg_ParseTuple(args, "OcpOO", &source, &delimiter, &keep_letters, &counters, &array))
        throw PythonError();
    Chunk chunk(source);
    View tallies(counters, PyBUF_WRITABLE);
    PythonOutput out(array);
    Tally* own_tallies = tallies_in(tallies, chunk.fields.size());
    SideLetters letters(own_tallies);
    RowsToCsv sink(chunk.layout, chunk.fields, {u8(delimiter), keep_letters ? nullptr : &letters}, chunk,
                   own_tallies, out);
    Object counts = chunk.walk(sink);
    return own(Py_BuildValue("OnO", counts.get(), Py_ssize_t(out.used), encoded(letters).get()));
}

Object pages_to_columns(PyObject* args) {
    PyObject *source, *arrays;
    if (!PyArg_ParseTuple(args, "OO!", &source, &PyTuple_Type, &arrays)) throw PythonError();
    Chunk chunk(source);
    std::deque<PythonOutput> outputs;
    std::vector<RowsToColumns::Column> columns;
    for (const Field& field : chunk.fields) {
        Output& values = outputs.emplace_back(item(arrays, outputs.size()).get());
        Output& offsets = outputs.emplace_back(item(arrays, outputs.size()).get());
        columns.push_back({field, &values, &offsets});
    }
    RowsToColumns sink(chunk.layout, std::move(columns), chunk);
    return chunk.walk(sink);
}

// Takes values and offsets, two buffers for each column, and keeps them alive in `views`.
ArrowColumn next_column(PyObject* buffers, std::deque<View>& views, Type type, Py_ssize_t rows) {
    View& values = views.emplace_back(item(buffers, views.size()).get());
    View& offsets = views.emplace_back(item(buffers, views.size()).get());
    require(type == Type::text ? offsets.size() / 4 > size_t(rows) : values.size() / 8 >= size_t(rows),
            "a column is shorter than the row count");
    return {values.data(), values.size(), offsets.data()};
}

Object arrow_to_csv(PyObject* args) {
    PyObject *packed, *buffers, *counters, *array;
    Py_ssize_t rows;
    char delimiter;
    int keep_letters;
    if (!PyArg_ParseTuple(args, "OOncpOO", &packed, &buffers, &rows, &delimiter, &keep_letters, &counters, &array))
        throw PythonError();
    std::vector<Field> fields = read_fields(packed);
    std::deque<View> views;
    std::vector<ArrowColumn> columns;
    for (const Field& field : fields) columns.push_back(next_column(buffers, views, field.type, rows));
    View tallies(counters, PyBUF_WRITABLE);
    PythonOutput out(array);
    Tally* own_tallies = tallies_in(tallies, fields.size());
    SideLetters letters(own_tallies);
    {
        WithoutGil released;
        columns_to_csv(fields, columns, size_t(rows), {u8(delimiter), keep_letters ? nullptr : &letters},
                       own_tallies, out);
    }
    return own(Py_BuildValue("nO", Py_ssize_t(out.used), encoded(letters).get()));
}

Object arrow_to_transport(PyObject* args) {
    PyObject *packed, *buffers, *array;
    Py_ssize_t rows, row_size;
    if (!PyArg_ParseTuple(args, "OOnnO", &packed, &buffers, &rows, &row_size, &array)) throw PythonError();
    View out(array, PyBUF_WRITABLE);
    require(row_size > 0 && size_t(rows) <= out.size() / size_t(row_size), "the output is too small");
    std::vector<Field> fields = read_fields(packed);
    std::deque<View> views;
    std::vector<ArrowColumn> columns;
    for (const Field& field : fields) {
        require(field.fits(u64(row_size)) && (field.type == Type::text || field.length == 8), "bad field");
        columns.push_back(next_column(buffers, views, field.type, rows));
    }
    {
        WithoutGil released;
        columns_to_transport(fields, columns, size_t(rows), size_t(row_size), out.data());
    }
    return own(Py_BuildValue(""));
}

template <class T> T& unwrapped(PyObject* capsule) {
    void* object = PyCapsule_GetPointer(capsule, typeid(T).name());
    if (!object) throw PythonError();
    return *static_cast<T*>(object);
}

template <class T> Object wrapped(std::unique_ptr<T> object) {
    return own(PyCapsule_New(object.release(), typeid(T).name(), [](PyObject* self) { delete &unwrapped<T>(self); }));
}

Object new_row_group(PyObject* args) {
    const char *types, *as_numbers;
    Py_ssize_t count, flags;
    int keep_letters;
    if (!PyArg_ParseTuple(args, "y#y#p", &types, &count, &as_numbers, &flags, &keep_letters)) throw PythonError();
    auto group = std::make_unique<RowGroup>();
    for (Py_ssize_t i = 0; i < count; i++) {
        require(i < flags && Type(types[i]) <= Type::text, "bad column");
        group->emplace_back(Type(types[i]), as_numbers[i], keep_letters);
    }
    return wrapped(std::move(group));
}

Object pages_to_row_group(PyObject* args) {
    PyObject *source, *capsule, *counters;
    if (!PyArg_ParseTuple(args, "OOO", &source, &capsule, &counters)) throw PythonError();
    Chunk chunk(source);
    RowGroup& group = unwrapped<RowGroup>(capsule);
    require(std::equal(group.begin(), group.end(), chunk.fields.begin(), chunk.fields.end(),
                       [](const ParquetColumn& column, const Field& field) { return column.type == field.type; }),
            "the row group has other columns");
    View tallies(counters, PyBUF_WRITABLE);
    RowsToRowGroup sink(chunk.layout, chunk.fields, chunk, tallies_in(tallies, group.size()), group);
    return chunk.walk(sink);
}

Object pages_to_tallies(PyObject* args) {
    PyObject *source, *counters;
    if (!PyArg_ParseTuple(args, "OO", &source, &counters)) throw PythonError();
    Chunk chunk(source);
    View tallies(counters, PyBUF_WRITABLE);
    RowsToTallies sink(chunk.layout, chunk.fields, tallies_in(tallies, chunk.fields.size()));
    return chunk.walk(sink);
}

Object arrow_to_row_group(PyObject* args) {
    PyObject *buffers, *capsule, *counters;
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(args, "OnOO", &buffers, &rows, &capsule, &counters)) throw PythonError();
    RowGroup& group = unwrapped<RowGroup>(capsule);
    std::deque<View> views;
    std::vector<ArrowColumn> columns;
    for (const ParquetColumn& column : group) columns.push_back(next_column(buffers, views, column.type, rows));
    View counts(counters, PyBUF_WRITABLE);
    Tally* tallies = tallies_in(counts, group.size());
    {
        WithoutGil released;
        for (size_t i = 0; i < group.size(); i++) column_to_row_group(columns[i], size_t(rows), tallies[i], group[i]);
    }
    return own(Py_BuildValue(""));
}

Object pages_of(ColumnChunk& chunk, Type type) {
    using ssize = Py_ssize_t;
    Object pages = own(PyList_New(0));
    OwnedOutput page;
    size_t nulls = 0;
    std::pair<Text, Text> ends{"", ""};
    while (size_t rows = chunk.next_page_rows()) {
        {
            WithoutGil released;
            nulls += chunk.write_page(page);
            if (chunk.values.used && !chunk.next_page_rows()) ends = chunk.extremes(type);
        }
        Object entry = own(Py_BuildValue("ny#", ssize(rows), page.start, ssize(page.used)));
        if (PyList_Append(pages.get(), entry.get()) != 0) throw PythonError();
    }
    const size_t entries = chunk.is_plain ? 0 : chunk.entries;
    const auto [least, most] = ends;
    return own(Py_BuildValue("ny#Ony#y#", ssize(entries), entries ? chunk.values.start : page.start,
                             ssize(entries ? chunk.values.used : 0), pages.get(), ssize(nulls), least.data(),
                             ssize(least.size()), most.data(), ssize(most.size())));
}

Object take_pages(PyObject* args) {
    PyObject* capsule;
    Py_ssize_t index;
    if (!PyArg_ParseTuple(args, "On", &capsule, &index)) throw PythonError();
    ParquetColumn& column = unwrapped<RowGroup>(capsule).at(size_t(index));
    require(column.chunk.rows(), "the row group is empty");
    Object letters = own(Py_BuildValue(""));
    if (column.letters.rows()) {
        column.letters.pad_to(column.chunk.rows());
        letters = pages_of(column.letters, Type::text);
    }
    Object values = pages_of(column.chunk, column.written_as);
    column.clear();
    return own(Py_BuildValue("OO", values.get(), letters.get()));
}

Object new_value_set(PyObject* args) {
    unsigned type;
    if (!PyArg_ParseTuple(args, "I", &type)) throw PythonError();
    return wrapped(std::make_unique<ValueSet>(width_of(Type(type))));
}

Object add_values(PyObject* args) {
    PyObject *capsule, *plain;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &plain)) throw PythonError();
    ValueSet& set = unwrapped<ValueSet>(capsule);
    View view(plain);
    {
        WithoutGil released;
        StoredChunk values;
        values.start(set.width, view.data(), view.size());
        for (size_t id = 1; id <= values.value_count(); id++) set.add(values.value(id));
    }
    return own(Py_BuildValue(""));
}

Object values_of(PyObject* args) {
    PyObject* capsule;
    if (!PyArg_ParseTuple(args, "O", &capsule)) throw PythonError();
    const ValueSet& set = unwrapped<ValueSet>(capsule);
    const void* data = set.data.empty() ? static_cast<const void*>("") : set.data.data();
    return own(Py_BuildValue("y#y#", data, Py_ssize_t(set.data.size()), set.offsets.data(),
                             Py_ssize_t(4 * set.offsets.size())));
}

// Takes the Python side's `StoredChunk`. The result lasts until this thread's next call.
StoredChunk& read_chunk(PyObject* described, size_t rows, Type& type) {
    static thread_local StoredChunk chunk;
    PyObject *dictionary, *pages, *page;
    if (!PyArg_ParseTuple(described, "IOO!", &type, &dictionary, &PyList_Type, &pages)) throw PythonError();
    require(type <= Type::text, "bad column");
    View entries(dictionary);
    chunk.start(width_of(type), entries.data(), entries.size());
    for (Py_ssize_t i = 0, count; i < PyList_Size(pages); i++) {
        if (!PyArg_ParseTuple(PyList_GetItem(pages, i), "nO", &count, &page)) throw PythonError();
        View view(page);
        if (size_t(count) > rows - chunk.rows()) throw DamagedChunk();
        WithoutGil released;
        chunk.add_page(size_t(count), view.data(), view.size());
    }
    if (chunk.rows() != rows) throw DamagedChunk();
    return chunk;
}

Object mark_rows(PyObject* args) {
    PyObject *described, *capsule, *bytes;
    if (!PyArg_ParseTuple(args, "OOO", &described, &capsule, &bytes)) throw PythonError();
    const ValueSet& wanted = unwrapped<ValueSet>(capsule);
    View mask(bytes, PyBUF_WRITABLE);
    Type type;
    StoredChunk& chunk = read_chunk(described, mask.size(), type);
    require(width_of(type) == wanted.width, "the set has another type");
    {
        WithoutGil released;
        chunk.mark(wanted, mask.data());
    }
    return own(Py_BuildValue(""));
}

Object copy_rows(PyObject* args) {
    PyObject *described, *numbers;
    Py_ssize_t total;
    if (!PyArg_ParseTuple(args, "OnO", &described, &total, &numbers)) throw PythonError();
    View rows(numbers);
    require(rows.size() >= 4, "there is no row to copy");
    Type type;
    StoredChunk& chunk = read_chunk(described, size_t(total), type);
    ColumnChunk copy(width_of(type));
    {
        WithoutGil released;
        chunk.copy(reinterpret_cast<const u32*>(rows.data()), rows.size() / 4, copy);
    }
    return pages_of(copy, type);
}

Object numbers_to_arrow(PyObject* args) {
    PyObject *numbers, *valid_bits, *letter_bytes, *values;
    unsigned type;
    if (!PyArg_ParseTuple(args, "OIOOO", &numbers, &type, &valid_bits, &letter_bytes, &values)) throw PythonError();
    View stored(numbers), valid(valid_bits, PyBUF_WRITABLE), letters(letter_bytes, PyBUF_WRITABLE),
        typed(values, PyBUF_WRITABLE);
    size_t count = stored.size() / 8, width = Type(type) == Type::number ? 0 : Type(type) == Type::date ? 4 : 8;
    require(Type(type) < Type::text && valid.size() >= (count + 7) / 8 && letters.size() >= count &&
                typed.size() >= width * count, "an output buffer is too small");
    Tally tally;
    {
        WithoutGil released;
        tally = type_numbers(stored.data(), count, Type(type), valid.data(), letters.data(), typed.data());
    }
    return own(Py_BuildValue("nnn", Py_ssize_t(tally.special_missing), Py_ssize_t(tally.kept_as_number),
                             Py_ssize_t(tally.rounded)));
}

Object parse_numbers(PyObject* args) {
    PyObject *values, *offsets, *numbers;
    char mark;
    int lossless;
    if (!PyArg_ParseTuple(args, "OOcpO", &values, &offsets, &mark, &lossless, &numbers)) throw PythonError();
    View text(values), ends(offsets), out(numbers, PyBUF_WRITABLE);
    size_t rows = out.size() / 8, parsed;
    require(ends.size() / 4 > rows, "a column is shorter than the row count");
    NumberParser parser{u8(mark), bool(lossless)};
    {
        WithoutGil released;
        parsed = parser.parse({text.data(), text.size(), ends.data()}, rows, out.data());
    }
    return own(Py_BuildValue("nIII", Py_ssize_t(parsed), parser.decimals, parser.padded_decimals,
                             parser.clear_marks));
}

template <Object (*function)(PyObject*)> PyObject* guarded(PyObject*, PyObject* args) {
    try {
        return function(args).release();
    } catch (const PythonError&) {
    } catch (const DamagedPage& error) {
        PyErr_SetString(page_error, error.what());
    } catch (const DamagedChunk&) {
        PyErr_SetString(page_error, "a Parquet page is damaged");
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    } catch (const std::exception& error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    }
    return nullptr;
}

PyMethodDef methods[] = {
    {"pages_to_csv", guarded<pages_to_csv>, METH_VARARGS, nullptr},
    {"pages_to_columns", guarded<pages_to_columns>, METH_VARARGS, nullptr},
    {"pages_to_tallies", guarded<pages_to_tallies>, METH_VARARGS, nullptr},
    {"arrow_to_csv", guarded<arrow_to_csv>, METH_VARARGS, nullptr},
    {"arrow_to_transport", guarded<arrow_to_transport>, METH_VARARGS, nullptr},
    {"new_row_group", guarded<new_row_group>, METH_VARARGS, nullptr},
    {"pages_to_row_group", guarded<pages_to_row_group>, METH_VARARGS, nullptr},
    {"arrow_to_row_group", guarded<arrow_to_row_group>, METH_VARARGS, nullptr},
    {"take_pages", guarded<take_pages>, METH_VARARGS, nullptr},
    {"new_value_set", guarded<new_value_set>, METH_VARARGS, nullptr},
    {"add_values", guarded<add_values>, METH_VARARGS, nullptr},
    {"values_of", guarded<values_of>, METH_VARARGS, nullptr},
    {"mark_rows", guarded<mark_rows>, METH_VARARGS, nullptr},
    {"copy_rows", guarded<copy_rows>, METH_VARARGS, nullptr},
    {"numbers_to_arrow", guarded<numbers_to_arrow>, METH_VARARGS, nullptr},
    {"parse_numbers", guarded<parse_numbers>, METH_VARARGS, nullptr},
    {},
};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_kernel", nullptr, -1, methods, nullptr, nullptr, nullptr, nullptr};

}  // namespace
}  // namespace sascsv

PyMODINIT_FUNC PyInit__kernel() {
    using namespace sascsv;
    PyObject* module = PyModule_Create(&definition);
    page_error = PyErr_NewException("sascsv._kernel.PageError", nullptr, nullptr);
    if (!module || !page_error || PyModule_AddObjectRef(module, "PageError", page_error) != 0 ||
        PyModule_AddIntConstant(module, "SLACK", SLACK) != 0)
        return nullptr;
    return module;
}
