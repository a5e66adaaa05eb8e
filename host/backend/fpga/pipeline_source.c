/* Writes, for each program, processes around the fixed parts of device/hls/pipeline:
 *
 *     locate ─┬─ load ─────┬─ compute ─┬─────────┬─ store
 *             └─ generate ─┘           └─ fold ──┘
 *
 * For operand k the generated names are
 *   place<k>    its descriptor;
 *   data<k>     a block of its elements, or of the values to fold;
 *   words<k>    one vector of that;
 *   results<k>  what a block has folded to;
 *   block<k>    the block, for the process that generates or folds it. */
#include "backend/fpga/pipeline_source.h"

#include "backend/engine/commands.h"
#include "core/device_source.h"
#include "program/emit.h"

#include <inttypes.h>

/* For each word of its operands' elements, a program takes 16 block RAMs or more, and 32 KiB of the
 * stack in emulation. Parameters are registers. */
enum { MOST_WORDS = 32, MOST_PARAMETERS = 256 };

typedef enum {
    READ = 1 << 0,
    BROADCAST = 1 << 1,
    GENERATED = 1 << 2,
    WRITTEN = 1 << 3,
    FOLDED = 1 << 4,
    LOADED = READ | BROADCAST,
    CONSUMED = LOADED | GENERATED,
    PRODUCED = WRITTEN | FOLDED,
    EVERY = CONSUMED | PRODUCED,
} Use;

typedef struct {
    Text *source;
    const Program *program;
    size_t number;
    uint8_t uses[PROGRAM_MAX_OPERANDS]; /* 0 for an operand that no instruction touches */
} Writer;

static Writer writer_of(Text *source, const Program *program, size_t number)
{
    static const uint8_t by_role[] = {[ROLE_INPUT] = READ,
                                      [ROLE_BROADCAST] = BROADCAST,
                                      [ROLE_RANDOM] = GENERATED,
                                      [ROLE_OUTPUT] = WRITTEN,
                                      [ROLE_REDUCTION] = FOLDED};
    Writer writer = {.source = source, .program = program, .number = number};
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        if (step->op == OP_LOAD || step->op == OP_STORE || step->op == OP_REDUCE)
            writer.uses[step->immediate] = by_role[program->operands[step->immediate].role];
    }
    return writer;
}

/* On chip, narrow parts are a word wide. */
static unsigned part_words(const OperandType *operand)
{
    return (unsigned)type_size(operand->type) / 4;
}

static unsigned element_words(const OperandType *operand)
{
    return part_words(operand) * operand->parts;
}

static void write_field(const Writer *writer, char field, uint32_t k)
{
    static const char *const types[] = {"F32", "F64", "I32", "I64"};
    static const char *const folds[] = {"SUM", "PRODUCT", "MIN", "MAX"};
    static const char *const scopes[] = {"TILE", "ROW", "COLUMN"};
    const OperandType *operand = &writer->program->operands[k];
    Text *source = writer->source;
    const size_t size = operand_element_size(operand);
    switch (field) {
    case 'k': text_printf(source, "%u", k); break;
    case 's': text_printf(source, "%zu", size); break;
    case 'w': text_printf(source, "%u", element_words(operand)); break;
    case 'b': /* a bank for each beat that is touched in one cycle */
        if (size != 4)
            text_printf(
                source,
                "        HLS(array_partition variable = data%u type = cyclic factor = %zu)\n", k,
                size < 4 ? 4 / size : size / 4);
        break;
    case 'r':
        text_printf(source, "%u * %s", element_words(operand),
                    operand->scope == SCOPE_COLUMN ? "BLOCK_VECTORS"
                                                   : "ENGINE_TILE_ROWS / ENGINE_LANES");
        break;
    default:
        text_printf(source, "{ENGINE_%s, FOLD_%s, SCOPE_%s, %u, 0x%" PRIx64 "UL}",
                    types[operand->type], folds[operand->fold], scopes[operand->scope],
                    part_words(operand), fold_identity(operand->fold, operand->type));
    }
}

/* In a pattern, @n is the program's number and @p its count of parameters, at least 1. The other
 * fields are write_field's, of operand k. */
static void write_pattern(const Writer *writer, const char *pattern, uint32_t k)
{
    for (; *pattern; pattern++) {
        if (*pattern != '@')
            text_append_bytes(writer->source, pattern, 1);
        else if (*++pattern == 'n')
            text_printf(writer->source, "%zu", writer->number);
        else if (*pattern == 'p')
            text_printf(writer->source, "%" PRIu64, max_u64(writer->program->parameter_count, 1));
        else
            write_field(writer, *pattern, k);
    }
}

static void once(const Writer *writer, const char *pattern)
{
    write_pattern(writer, pattern, 0);
}

static void each(const Writer *writer, unsigned uses, const char *pattern)
{
    for (uint32_t k = 0; k < writer->program->operand_count; k++) {
        if (writer->uses[k] & uses)
            write_pattern(writer, pattern, k);
    }
}

static bool has(const Writer *writer, unsigned uses)
{
    for (uint32_t k = 0; k < writer->program->operand_count; k++) {
        if (writer->uses[k] & uses)
            return true;
    }
    return false;
}

/* The arguments that get_part and set_part start with. */
static void write_part(const Writer *writer, uint32_t k, unsigned part)
{
    const OperandType *operand = &writer->program->operands[k];
    write_pattern(writer, writer->uses[k] == BROADCAST ? "words@k, " : "words@k, lane * @w + ", k);
    text_printf(writer->source, "%u, %u", part * part_words(operand), part_words(operand));
}

static void emit_result(const Writer *writer, const Instruction *step)
{
    const uint32_t k = (uint32_t)step->immediate;
    const OperandType *operand = &writer->program->operands[k];
    for (unsigned part = 0; part < operand->parts; part++) {
        text_append(writer->source, "set_part(");
        write_part(writer, k, part);
        text_append(writer->source, ", ");
        if (step->op == OP_REDUCE)
            text_printf(writer->source, "column >= block.columns ? 0x%" PRIx64 "UL : ",
                        fold_identity(operand->fold, operand->type));
        text_printf(writer->source, "bits_%s(" VALUE_NAME "));\n", type_name(operand->type),
                    step->arguments[part], 0);
    }
}

static void emit_access(const Emitter *emitter, const Instruction *step, int copy)
{
    (void)copy;
    const char *type = type_name(step->type);
    switch (step->op) {
    case OP_PARAMETER:
        text_printf(emitter->source, "constant_%s(parameters[%" PRIu64 "])", type, step->immediate);
        break;
    case OP_ROW: text_append(emitter->source, "block.top + row"); break;
    case OP_COLUMN: text_append(emitter->source, "block.left + column"); break;
    case OP_LOAD:
        text_printf(emitter->source, "constant_%s(get_part(", type);
        write_part(emitter->context, (uint32_t)step->immediate, step->part);
        text_append(emitter->source, "))");
        break;
    default: emit_result(emitter->context, step);
    }
}

/* A channel has one reader, so each process gets its own copy of the block. */
static void write_locate(const Writer *w)
{
    once(w, "\nUNIT void locate_@n(Grid grid, uint64_t number, Block *to_compute, Block *to_store");
    if (has(w, LOADED))
        once(w, ", Block *to_load");
    each(w, GENERATED | FOLDED, ", Block *block@k");
    once(w, ")\n{\n    const Block block = block_of(&grid, number);\n"
            "    *to_compute = block;\n    *to_store = block;\n");
    if (has(w, LOADED))
        once(w, "    *to_load = block;\n");
    each(w, GENERATED | FOLDED, "    *block@k = block;\n");
    once(w, "}\n");
}

static void write_sources(const Writer *w)
{
    each(w, GENERATED,
         "\nUNIT void generate_@n_@k(Block block, Beat place, Beat data[@w * BLOCK_VECTORS])\n"
         "{\n    generate_rows(&place, &block, @s, data);\n}\n");
    if (!has(w, LOADED))
        return;
    once(w, "\nUNIT void load_@n(GLOBAL const Beat *memory, Block block");
    each(w, READ, ",\n    Beat place@k, Beat data@k[@w * BLOCK_VECTORS]");
    each(w, BROADCAST, ",\n    Beat place@k, Beat data@k[ENGINE_TILE_ROWS]");
    once(w, ")\n{\n");
    each(w, READ, "    load_rows(memory, &place@k, &block, @s, data@k);\n");
    each(w, BROADCAST, "    load_broadcast(memory, &place@k, &block, @s, data@k);\n");
    once(w, "}\n");
}

static void write_compute(Writer *w)
{
    once(w, "\nUNIT void compute_@n(Block block, const uint64_t parameters[@p]");
    each(w, READ | GENERATED, ",\n    const Beat data@k[@w * BLOCK_VECTORS]");
    each(w, BROADCAST, ",\n    const Beat data@k[ENGINE_TILE_ROWS]");
    each(w, PRODUCED, ",\n    Beat data@k[@w * BLOCK_VECTORS]");
    once(w, ")\n{\n"
            "    (void)parameters;\n"
            "    uint32_t row = 0, vector = 0;\n"
            "    LOOP(compute)\n"
            "    for (uint32_t i = 0; i < block.rows * block.row_vectors; i++) {\n"
            "        HLS(loop_tripcount max = BLOCK_VECTORS)\n"
            "        PIPELINE(1)\n");
    each(w, EVERY & ~BROADCAST, "        Beat words@k[@w];\n");
    each(w, BROADCAST, "        const Beat words@k[1] = {data@k[row]};\n");
    each(w, READ | GENERATED, "        copy_beats(words@k, 0, data@k, i * @w, @w);\n");
    once(w, "        ALL_LANES(lane) {\n"
            "const uint32_t column = vector * ENGINE_LANES + lane;\n(void)column;\n");
    emit_instructions(&(Emitter){.source = w->source,
                                 .program = w->program,
                                 .copies = 1,
                                 .emit_access = emit_access,
                                 .context = w});
    once(w, "        }\n");
    each(w, PRODUCED, "        copy_beats(data@k, i * @w, words@k, 0, @w);\n");
    once(w, "        vector = vector + 1 < block.row_vectors ? vector + 1 : 0;\n"
            "        row += vector == 0;\n"
            "    }\n"
            "    (void)row;\n}\n");
}

static void write_sinks(const Writer *w)
{
    each(w, FOLDED,
         "\nUNIT void fold_@n_@k(Block block, const Beat data[@w * BLOCK_VECTORS], "
         "Beat results[@r])\n"
         "{\n    const Folding how = @f;\n    fold_block(how, &block, data, results);\n}\n");
    once(w, "\nUNIT void store_@n(GLOBAL Beat *memory, Block block");
    each(w, WRITTEN, ",\n    Beat place@k, const Beat data@k[@w * BLOCK_VECTORS]");
    each(w, FOLDED, ",\n    Beat place@k, const Beat results@k[@r]");
    once(w, ")\n{\n");
    each(w, WRITTEN, "    store_rows(memory, &place@k, &block, @s, data@k);\n");
    each(w, FOLDED,
         "    const Folding how@k = @f;\n"
         "    store_results(memory, &place@k, &block, how@k, results@k);\n");
    once(w, "}\n");
}

static void write_channels(const Writer *w)
{
    once(w, has(w, LOADED) ? "        Block to_load, to_compute, to_store;\n"
                           : "        Block to_compute, to_store;\n");
    each(w, GENERATED | FOLDED, "        Block block@k;\n");
    each(w, EVERY & ~BROADCAST, "        Beat data@k[@w * BLOCK_VECTORS];\n@b");
    each(w, BROADCAST, "        Beat data@k[ENGINE_TILE_ROWS];\n");
    each(w, EVERY, "        HLS(aggregate variable = data@k)\n");
    each(w, FOLDED,
         "        Beat results@k[@r];\n"
         "        HLS(aggregate variable = results@k)\n");
    /* Outputs go past the folding processes, and so wait for one block more. */
    if (has(w, FOLDED))
        each(w, WRITTEN, "        HLS(stream variable = data@k type = pipo depth = 3)\n");
}

static void write_dataflow(const Writer *w)
{
    once(w, "\nUNIT void blocks_@n(GLOBAL Beat *arena, GLOBAL const Beat *factors, Grid grid, "
            "uint64_t count,\n    const uint64_t parameters[@p]");
    each(w, EVERY, ", Beat place@k");
    once(w, ")\n{\n    HLS(stable variable = parameters)\n");
    if (!has(w, LOADED))
        once(w, "    (void)factors;\n");
    once(w, "    LOOP(blocks)\n"
            "    for (uint64_t number = 0; number < count; number++) {\n"
            "        HLS(dataflow)\n");
    write_channels(w);
    once(w, "        locate_@n(grid, number, &to_compute, &to_store");
    if (has(w, LOADED))
        once(w, ", &to_load");
    each(w, GENERATED | FOLDED, ", &block@k");
    once(w, ");\n");
    if (has(w, LOADED)) {
        once(w, "        load_@n(factors, to_load");
        each(w, READ, ", place@k, data@k");
        each(w, BROADCAST, ", place@k, data@k");
        once(w, ");\n");
    }
    each(w, GENERATED, "        generate_@n_@k(block@k, place@k, data@k);\n");
    once(w, "        compute_@n(to_compute, parameters");
    each(w, READ | GENERATED, ", data@k");
    each(w, BROADCAST, ", data@k");
    each(w, PRODUCED, ", data@k");
    once(w, ");\n");
    each(w, FOLDED, "        fold_@n_@k(block@k, data@k, results@k);\n");
    once(w, "        store_@n(arena, to_store");
    each(w, WRITTEN, ", place@k, data@k");
    each(w, FOLDED, ", place@k, results@k");
    once(w, ");\n    }\n}\n");
}

#define LAUNCH_PARAMETERS                                                                          \
    "GLOBAL Beat *arena, GLOBAL const Beat *factors,\n"                                            \
    "    GLOBAL const Beat *commands, const Beat *launch"

static void write_launch(const Writer *w)
{
    once(w, "\nUNIT void launch_@n(" LAUNCH_PARAMETERS ")\n{\n"
            "    uint64_t parameters[@p] = {0};\n"
            "    HLS(array_partition variable = parameters type = complete)\n");
    if (w->program->parameter_count)
        once(w, "    for (uint32_t i = 0; i < @p; i++) {\n"
                "        const Beat beat = commands[launch->lane[LAUNCH_PARAMETERS_AT] + i / 8];\n"
                "        parameters[i] = beat_field64(&beat, i % 8 * 2);\n"
                "    }\n");
    each(w, EVERY,
         "    const Beat place@k = commands[launch->lane[LAUNCH_DESCRIPTORS_AT] + @k];\n");
    once(w, "    const Grid grid = grid_of(launch);\n"
            "    blocks_@n(arena, factors, grid, grid.blocks, parameters");
    each(w, EVERY, ", place@k");
    once(w, ");\n}\n");
}

static void write_choice(Text *source, const ProgramSet *programs)
{
    text_append(source, "\nINLINE bool run_program(uint64_t hash, " LAUNCH_PARAMETERS ")\n{\n   ");
    for (size_t i = 0; i < programs->count; i++)
        text_printf(source,
                    " if (hash == 0x%016" PRIx64 "UL)\n"
                    "        launch_%zu(arena, factors, commands, launch);\n    else",
                    program_hash(&programs->items[i], 0), i);
    text_append(source, "\n        return false;\n    return true;\n}\n\n");
}

static Status check_program(const Program *program)
{
    const Writer writer = writer_of(NULL, program, 0);
    unsigned words = 0;
    for (uint32_t k = 0; k < program->operand_count; k++) {
        const OperandType *operand = &program->operands[k];
        if (operand_has_scope(operand, SCOPE_BINS))
            return FAIL(STATUS_INVALID, "a pipeline cannot make a histogram, since 16 elements a "
                                        "cycle may fall into the same bin");
        if (operand->role == ROLE_INPUT && operand->row_index != NO_OPERAND)
            return FAIL(STATUS_INVALID, "a pipeline cannot gather rows");
        words += writer.uses[k] ? element_words(operand) : 0;
    }
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        if (program->instructions[i].op == OP_LOOKUP)
            return FAIL(STATUS_INVALID,
                        "a pipeline cannot look up a table for 16 elements a cycle");
    }
    if (words > MOST_WORDS)
        return FAIL(STATUS_INVALID,
                    "one pass reads, writes and reduces %u bytes for each element, and a pipeline "
                    "has room for %d",
                    4 * words, 4 * MOST_WORDS);
    if (program->parameter_count > MOST_PARAMETERS)
        return FAIL(STATUS_INVALID, "one pass has %u constants, and a pipeline has room for %d",
                    program->parameter_count, MOST_PARAMETERS);
    return STATUS_OK;
}

TileLimits pipeline_tiles(void)
{
    return ENGINE_TILE_LIMITS;
}

Status pipeline_check(const ProgramSet *programs)
{
    for (size_t i = 0; i < programs->count; i++)
        TRY(check_program(&programs->items[i]));
    return STATUS_OK;
}

Status pipeline_append_source(Text *source, const ProgramSet *programs)
{
    TRY(pipeline_check(programs));
    bool float64 = false;
    for (size_t i = 0; i < programs->count; i++)
        float64 |= program_uses_type(&programs->items[i], TYPE_F64);
    text_printf(source,
                "/* A pipeline for one formula, from offload emit --target hls. */\n"
                "#define ENGINE_FORMULA 0x%016" PRIx64 "UL\n#define PIPELINE_FLOAT64 %d\n\n",
                program_set_hash(programs), float64);
    device_source_append(source, "hls/pipeline/fold.h");
    for (size_t i = 0; i < programs->count; i++) {
        Writer writer = writer_of(source, &programs->items[i], i);
        write_locate(&writer);
        write_sources(&writer);
        write_compute(&writer);
        write_sinks(&writer);
        write_dataflow(&writer);
        write_launch(&writer);
    }
    write_choice(source, programs);
    device_source_append(source, "hls/pipeline/top.h");
    return text_status(source);
}
