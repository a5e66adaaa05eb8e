/* A kernel goes along each row in steps of 64 bytes of its widest type, whatever the vector width,
 * so each element meets the same accumulator lane on every processor. A step is `copies` vectors.
 * What is left of a row takes a second, masked loop.
 *
 * A short kernel that reduces columns spends its time on their accumulators, which are in memory.
 * It takes the whole steps of several rows at once, and touches the accumulators once for them all.
 *
 * Arithmetic that a whole row shares is done for a group of rows at once, with a row to a lane.
 *
 * Names in the generated code, for operand k and row r of such a block: o<k>_<r> is the row,
 * next<k>_<r> the one that is gathered a block later,
 * b<k>_<r>_<part> a broadcast value, run<k>_<r>_<copy> the accumulator of a segment of the row,
 * total<k>[r] that of the row or tile, and down<k>_<copy> that of the block's columns. */
#include "backend/cpu/internal.h"

#include "core/device_source.h"
#include "program/emit.h"
#include "program/hoist.h"

#include <inttypes.h>

enum { STEP_BYTES = 64, LONGEST_BLOCKED_PROGRAM = 32 };
enum { MANY_LOADS = 6, LONGEST_BROAD_PROGRAM = 64, LONGEST_DOUBLED_PROGRAM = 1024 };
/* More rows fit the registers where one vector is a whole step. */
enum { BLOCK_ROWS = 4, WIDE_VECTOR_BLOCK_ROWS = 8 };

typedef struct {
    Text *source;
    const Program *program;
    const Program *whole; /* with what its rows share, which `program` may only load */
    int lanes, copies;
    int rows, row;  /* that the loop in hand takes at once; the one being written */
    int first_copy; /* of the step, that the emitter knows as 0 */
    bool in_tail;
    bool crossed; /* whole steps hold their lanes as loops.h describes */
} Writer;

static const char *const fold_names[] = {"add", "multiply", "least", "greatest"};

static bool accumulates_in_lanes(const OperandType *operand)
{
    return operand_has_scope(operand, SCOPE_TILE) || operand_has_scope(operand, SCOPE_ROW);
}

static void write_identity(const Writer *writer, const OperandType *operand)
{
    text_printf(writer->source, "constant_%s(0x%" PRIx64 "UL)", type_name(operand->type),
                fold_identity(operand->fold, operand->type));
}

static const char *access_form(const OperandType *operand)
{
    static const char *const narrow_forms[] = {"", "_u8", "_u16"};
    return operand->parts == 2 ? "_pair" : narrow_forms[operand->part_size % 4];
}

static const char *load_ending(const OperandType *operand, const Instruction *step)
{
    return operand->parts == 1 ? ")" : step->part ? ", ODD)" : ", EVEN)";
}

/* Starts an access, as in "load_pair(WHOLE, vf32, address". */
static void write_access(const Writer *writer, const char *verb, uint32_t k, int copy)
{
    const OperandType *operand = &writer->program->operands[k];
    text_printf(writer->source, "%s%s(%s, v%s, o%u_%d + (column + %d) * %zu", verb,
                access_form(operand),
                writer->in_tail   ? "PART"
                : writer->crossed ? "CROSSED"
                                  : "WHOLE",
                type_name(operand->type), k, operand->role == ROLE_REDUCTION ? 0 : writer->row,
                (writer->first_copy + copy) * writer->lanes, operand_element_size(operand));
}

static void write_gather(const Writer *writer, const Instruction *step, int copy)
{
    const uint32_t k = (uint32_t)step->immediate;
    const OperandType *operand = &writer->program->operands[k];
    const char *type = type_name(operand->type);
    const Value places = step->arguments[0];
    if (operand_is_read_in_runs(operand))
        text_printf(writer->source,
                    "is_run(" VALUE_NAME ") ? load%s(WHOLE, v%s, o%u_%d + (i64)" VALUE_NAME
                    "[0] * %zu%s : ",
                    places, copy, access_form(operand), type, k, writer->row, places, copy,
                    operand_element_size(operand), load_ending(operand, step));
    text_printf(writer->source, "gather(%s, u%d, %d, o%u_%d + %d, " VALUE_NAME ")", type,
                8 * operand->part_size, operand->parts, k, writer->row,
                step->part * operand->part_size, places, copy);
}

static void write_load(const Writer *writer, const Instruction *step, int copy)
{
    const uint32_t k = (uint32_t)step->immediate;
    const OperandType *operand = &writer->program->operands[k];
    if (operand->role == ROLE_BROADCAST) {
        text_printf(writer->source, "b%u_%d_%d", k, writer->row, step->part);
        return;
    }
    if (operand->role == ROLE_TABLE) {
        write_gather(writer, step, copy);
        return;
    }
    write_access(writer, "load", k, copy);
    text_append(writer->source, load_ending(operand, step));
}

static void write_store(const Writer *writer, const Instruction *step, int copy)
{
    write_access(writer, "store", (uint32_t)step->immediate, copy);
    for (int k = 0; k < 2 && step->arguments[k] != NO_VALUE; k++)
        text_printf(writer->source, ", " VALUE_NAME, step->arguments[k], copy);
    text_append(writer->source, ");\n");
}

static void write_column_fold(const Writer *writer, uint32_t k, Value value, int copy)
{
    const OperandType *operand = &writer->program->operands[k];
    const char *type = type_name(operand->type), *fold = fold_names[operand->fold];
    const int place = writer->first_copy + copy;
    if (writer->row == 0)
        text_printf(writer->source, "down%u_%d = " VALUE_NAME ";\n", k, place, value, copy);
    else
        text_printf(writer->source, "down%u_%d = %s_%s(down%u_%d, " VALUE_NAME ");\n", k, place,
                    fold, type, k, place, value, copy);
    if (writer->row + 1 < writer->rows)
        return;
    write_access(writer, "fold_into", k, copy);
    text_printf(writer->source, ", %s_%s, down%u_%d);\n", fold, type, k, place);
}

/* Each row of a block has its own accumulator for itself, and they share one for the tile. */
static int accumulator_row(const OperandType *operand, int row)
{
    return operand->scope == SCOPE_ROW ? row : 0;
}

static const char *first_total(const OperandType *operand)
{
    return operand->scope == SCOPE_ROW ? "row % BLOCK" : "0";
}

static void write_reduce(const Writer *writer, const Instruction *step, int copy)
{
    Text *source = writer->source;
    const uint32_t k = (uint32_t)step->immediate;
    const OperandType *operand = &writer->program->operands[k];
    const char *type = type_name(operand->type), *fold = fold_names[operand->fold];
    const Value value = step->arguments[0];
    if (operand->scope == SCOPE_BINS) {
        text_printf(source, "add_to_bins(%s, %u, " VALUE_NAME ", " VALUE_NAME ", %s);\n", type, k,
                    value, copy, step->arguments[1], copy, writer->in_tail ? "count" : "LANES");
    } else if (operand->scope == SCOPE_COLUMN) {
        write_column_fold(writer, k, value, copy);
    } else if (writer->in_tail) {
        text_printf(source, "accumulate(%s_%s, total%u[%s][copy], first_lanes_%s(" VALUE_NAME ", ",
                    fold, type, k, first_total(operand), type, value, copy);
        write_identity(writer, operand);
        text_append(source, "));\n");
    } else {
        text_printf(source, "accumulate(%s_%s, run%u_%d_%d, " VALUE_NAME ");\n", fold, type, k,
                    accumulator_row(operand, writer->row), writer->first_copy + copy, value, copy);
    }
}

static void emit_access(const Emitter *emitter, const Instruction *step, int copy)
{
    const Writer *writer = emitter->context;
    switch (step->op) {
    case OP_PARAMETER:
        text_printf(writer->source, "p%" PRIu64 "_%s", step->immediate, type_name(step->type));
        break;
    case OP_LOOKUP:
        text_printf(writer->source, "lookup(%s, parameters + %" PRIu64 ", " VALUE_NAME ")",
                    type_name(step->type), step->immediate, step->arguments[0], copy);
        break;
    case OP_ROW: text_printf(writer->source, "constant_i32(row + %d)", writer->row); break;
    case OP_COLUMN:
        text_printf(writer->source, "constant_i32(column) + (vi32){EACH(LANE_PLUS, %d)}",
                    (writer->first_copy + copy) * writer->lanes);
        break;
    case OP_LOAD: write_load(writer, step, copy); break;
    case OP_STORE: write_store(writer, step, copy); break;
    default: write_reduce(writer, step, copy);
    }
}

static void emit_row_access(const Emitter *emitter, const Instruction *step, int copy)
{
    const Writer *writer = emitter->context;
    const char *type = type_name(step->type);
    const uint32_t k = (uint32_t)step->immediate;
    if (step->op == OP_LOAD)
        text_printf(writer->source, "load_down(%s, u%d, %u, %d)", type,
                    8 * writer->whole->operands[k].part_size, k, step->part);
    else if (step->op == OP_STORE)
        text_printf(writer->source, "UNALIGNED(v%s, shared%u + in_group) = " VALUE_NAME ";\n", type,
                    k, step->arguments[0], copy);
    else
        emit_access(emitter, step, copy);
}

static void write_prefetches(const Writer *writer)
{
    for (uint32_t k = 0; k < writer->program->operand_count; k++) {
        const OperandType *operand = &writer->program->operands[k];
        const size_t size = operand_element_size(operand);
        if (operand->role == ROLE_INPUT && operand->row_index != NO_OPERAND)
            text_printf(writer->source, "prefetch(next%u_%d + column * %zu, STEP * %zu);\n", k,
                        writer->row, size, size);
        else if (operand->role == ROLE_INPUT)
            text_printf(writer->source, "prefetch(o%u_%d + column * %zu + ahead%u, STEP * %zu);\n",
                        k, writer->row, size, k, size);
    }
}

/* Taking a step's vectors side by side hides the latency of a long chain, but these programs have
 * work enough to overlap without that, and would run out of registers. */
static bool is_broad(const Writer *writer)
{
    const Program *program = writer->program;
    int loads = 0;
    for (uint32_t i = 0; i < program->instruction_count; i++)
        loads += program->instructions[i].op == OP_LOAD;
    return writer->rows > 1 ||
           (loads >= MANY_LOADS && program->instruction_count <= LONGEST_BROAD_PROGRAM);
}

static void write_body(Writer *writer, bool in_tail)
{
    const int copies = in_tail ? 1 : writer->copies;
    const int at_once = is_broad(writer) ? 1 : copies;
    writer->in_tail = in_tail;
    for (uint32_t k = 0; k < writer->program->operand_count; k++) {
        const OperandType *operand = &writer->program->operands[k];
        for (int copy = 0; copy < copies && operand_has_scope(operand, SCOPE_COLUMN); copy++)
            text_printf(writer->source, "v%s down%u_%d;\n", type_name(operand->type), k, copy);
    }
    for (writer->row = 0; writer->row < writer->rows; writer->row++) {
        if (!in_tail)
            write_prefetches(writer);
        for (writer->first_copy = 0; writer->first_copy < copies; writer->first_copy += at_once) {
            text_append(writer->source, "{\n");
            emit_instructions(
                &(Emitter){writer->source, writer->program, at_once, emit_access, writer, false});
            text_append(writer->source, "}\n");
        }
    }
}

static void write_totals_reset(const Writer *writer, Scope scope)
{
    for (uint32_t k = 0; k < writer->program->operand_count; k++) {
        if (!operand_has_scope(&writer->program->operands[k], scope))
            continue;
        text_printf(writer->source, "reset(total%u, ", k);
        write_identity(writer, &writer->program->operands[k]);
        text_append(writer->source, ");\n");
    }
}

static void write_results(const Writer *writer, Scope scope)
{
    for (uint32_t k = 0; k < writer->program->operand_count; k++) {
        const OperandType *operand = &writer->program->operands[k];
        const char *type = type_name(operand->type);
        if (!operand_has_scope(operand, scope))
            continue;
        if (scope == SCOPE_BINS)
            text_printf(writer->source, "end_bins(%s, %u);\n", type, k);
        else
            text_printf(writer->source, "((%s *)o%u_0)[%s] = fold_lanes(%s, %s_%s, total%u[%s]);\n",
                        type, k, scope == SCOPE_ROW ? "row" : "0", type, fold_names[operand->fold],
                        type, k, first_total(operand));
    }
}

static void write_reduction_start(const Writer *writer, uint32_t k)
{
    const OperandType *operand = &writer->program->operands[k];
    const char *type = type_name(operand->type);
    text_printf(writer->source, "char *const o%u_0 = operands[%u].data;\n", k, k);
    if (accumulates_in_lanes(operand)) {
        text_printf(writer->source, "v%s total%u[%s][COPIES];\n", type, k,
                    operand->scope == SCOPE_ROW ? "BLOCK" : "1");
        return;
    }
    text_printf(writer->source, "fill(v%s, o%u_0, ", type, k);
    write_identity(writer, operand);
    if (operand->scope == SCOPE_BINS)
        text_printf(writer->source, ", %d);\nbegin_bins(%s, %u, %d);\n", operand->bins, type, k,
                    operand->bins);
    else
        text_append(writer->source, ", columns);\n");
}

static void write_tile_start(const Writer *writer)
{
    const Program *program = writer->whole;
    for (uint32_t k = program->operand_count; k < writer->program->operand_count; k++)
        text_printf(writer->source, "u%d shared%u[ROW_GROUP];\n",
                    8 * writer->program->operands[k].part_size, k);
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const Instruction *step = &program->instructions[i];
        const char *type = type_name(step->type);
        if (step->op == OP_PARAMETER)
            text_printf(writer->source,
                        "const v%s p%" PRIu64 "_%s = constant_%s(parameters[%" PRIu64 "]);\n", type,
                        step->immediate, type, type, step->immediate);
    }
    for (uint32_t k = 0; k < program->operand_count; k++) {
        if (program->operands[k].role == ROLE_REDUCTION)
            write_reduction_start(writer, k);
        else if (program->operands[k].role == ROLE_INPUT &&
                 program->operands[k].row_index == NO_OPERAND)
            text_printf(writer->source, "const i64 ahead%u = prefetch_distance(%u);\n", k, k);
    }
    write_totals_reset(writer, SCOPE_TILE);
}

static void write_row_start(const Writer *writer, int row)
{
    Text *source = writer->source;
    for (uint32_t k = 0; k < writer->program->operand_count; k++) {
        const OperandType *operand = &writer->program->operands[k];
        if (operand->role == ROLE_REDUCTION)
            continue;
        text_printf(source, "char *const o%u_%d = ", k, row);
        if (k >= writer->whole->operand_count)
            text_printf(source, "(char *)&shared%u[(row + %d) %% ROW_GROUP];\n", k, row);
        else if (operand->row_index == NO_OPERAND)
            text_printf(source, "row_of(%u, row + %d);\n", k, row);
        else
            text_printf(source,
                        "row_of(%u, *(i32 *)row_of(%d, row + %d));\n"
                        "const char *const next%u_%d = row_of(%u, *(i32 *)row_of(%d, "
                        "LESSER(row + %d + BLOCK, rows - 1)));\n",
                        k, operand->row_index, row, k, row, k, operand->row_index, row);
        const char *type = type_name(operand->type);
        for (int part = 0; part < operand->parts && operand->role == ROLE_BROADCAST; part++)
            text_printf(source, "const v%s b%u_%d_%d = constant_%s(((u%d *)o%u_%d)[%d]);\n", type,
                        k, row, part, type, 8 * operand->part_size, k, row, part);
    }
}

/* Declares the segment's accumulators, or adds them to the totals. */
static void write_runs(const Writer *writer, bool declare)
{
    for (uint32_t k = 0; k < writer->program->operand_count; k++) {
        const OperandType *operand = &writer->program->operands[k];
        const char *type = type_name(operand->type);
        const int count = (accumulator_row(operand, writer->rows - 1) + 1) * writer->copies;
        for (int i = 0; i < count && accumulates_in_lanes(operand); i++) {
            const int row = i / writer->copies, copy = i % writer->copies;
            if (declare) {
                text_printf(writer->source, "v%s run%u_%d_%d = ", type, k, row, copy);
                write_identity(writer, operand);
                text_append(writer->source, ";\n");
            } else {
                text_printf(writer->source,
                            "accumulate(%s_%s, total%u[%s + %d][%d], %s(run%u_%d_%d));\n",
                            fold_names[operand->fold], type, k, first_total(operand), row, copy,
                            writer->crossed ? "uncross" : "", k, row, copy);
            }
        }
    }
}

/* Adding segments up apart keeps the chain of roundings short. */
static void write_whole_steps(Writer *writer, int rows)
{
    writer->rows = rows;
    for (int row = 0; row < rows; row++)
        write_row_start(writer, row);
    text_append(writer->source, "FOR_EACH_SEGMENT {\n");
    write_runs(writer, true);
    text_append(writer->source, "FOR_EACH_STEP {\n");
    write_body(writer, false);
    text_append(writer->source, "}\n");
    write_runs(writer, false);
    text_append(writer->source, "}\n");
}

static int block_rows(const Program *program, int vector_bytes)
{
    const int rows = vector_bytes == STEP_BYTES ? WIDE_VECTOR_BLOCK_ROWS : BLOCK_ROWS;
    for (uint32_t k = 0; k < program->operand_count; k++) {
        if (operand_has_scope(&program->operands[k], SCOPE_COLUMN))
            return program->instruction_count <= LONGEST_BLOCKED_PROGRAM ? rows : 1;
    }
    return 1;
}

/* Whether it only folds rows of pairs, in whole vectors, and so is blind to the order of lanes. */
static bool can_cross(const Program *program, size_t lane_bytes)
{
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        if (program->instructions[i].op == OP_COLUMN)
            return false;
    }
    for (uint32_t k = 0; k < program->operand_count; k++) {
        const OperandType *operand = &program->operands[k];
        const bool reads_pairs =
            (operand->role == ROLE_INPUT || operand->role == ROLE_RANDOM) && operand->parts == 2;
        if (operand->role != ROLE_BROADCAST &&
            (operand->part_size != lane_bytes || !(reads_pairs || accumulates_in_lanes(operand))))
            return false;
    }
    return true;
}

/* A long chain waits on itself where a step is one vector. Without reductions, a step of two
 * changes no bit. */
static int copies_for(const Program *program, int vector_bytes)
{
    bool doubles = vector_bytes == STEP_BYTES &&
                   program->instruction_count > LONGEST_BROAD_PROGRAM &&
                   program->instruction_count <= LONGEST_DOUBLED_PROGRAM;
    for (uint32_t k = 0; k < program->operand_count; k++)
        doubles &= program->operands[k].role != ROLE_REDUCTION;
    return doubles ? 2 : STEP_BYTES / vector_bytes;
}

static void write_kernel(Text *source, const Program *whole, const Program *per_row,
                         const Program *program, size_t index, int vector_bytes)
{
    const bool wide = program_uses_type(whole, TYPE_F64) || program_uses_type(whole, TYPE_I64);
    const int block = block_rows(program, vector_bytes);
    Writer writer = {.source = source,
                     .program = program,
                     .whole = whole,
                     .lanes = vector_bytes / (wide ? 8 : 4),
                     .copies = copies_for(program, vector_bytes),
                     .crossed = vector_bytes == 32 && can_cross(program, wide ? 8 : 4)};
    text_printf(source,
                "#undef LANES\n#define LANES %d\n#undef STEP\n#define STEP %d\n"
                "void " CPU_KERNEL_NAME "(const Tile *tile)\n{\nBEGIN_TILE(%d)\n",
                writer.lanes, writer.lanes * writer.copies, index, block);
    write_tile_start(&writer);
    text_append(source, "FOR_EACH_ROW {\n");
    if (per_row->instruction_count) {
        text_append(source, "FOR_EACH_VECTOR_OF_ROWS {\n");
        emit_instructions(&(Emitter){source, per_row, 1, emit_row_access, &writer, false});
        text_append(source, "}\n");
    }
    text_append(source, "AT_START_OF_BLOCK {\n");
    write_totals_reset(&writer, SCOPE_ROW);
    text_append(source, "}\n");
    if (block > 1) {
        text_append(source, "IN_WHOLE_BLOCK AT_START_OF_BLOCK {\n");
        write_whole_steps(&writer, block);
        text_append(source, "}\nIN_WHOLE_BLOCK column = whole_steps_end;\n");
    }
    write_whole_steps(&writer, 1);
    text_append(source, "FOR_EACH_TAIL_VECTOR {\n");
    write_body(&writer, true);
    text_append(source, "}\n");
    write_results(&writer, SCOPE_ROW);
    text_append(source, "}\n");
    write_results(&writer, SCOPE_TILE);
    write_results(&writer, SCOPE_BINS);
    text_append(source, "END_TILE\n}\n");
}

void cpu_source_write(Text *source, const Program *programs, size_t count, Simd simd)
{
    const int vector_bytes = simd == SIMD_AVX512 ? 64 : simd == SIMD_AVX2 ? 32 : 16;
    text_printf(source, "#define COPIES %d\n", STEP_BYTES / vector_bytes);
    device_source_append(source, "cpu/loops.h");
    for (size_t i = 0; i < count && !source->failed; i++) {
        Program per_row, rest;
        source->failed = program_hoist_rows(&programs[i], &per_row, &rest) != STATUS_OK;
        if (!source->failed)
            write_kernel(source, &programs[i], &per_row,
                         rest.instruction_count ? &rest : &programs[i], i, vector_bytes);
        program_free(&per_row);
        program_free(&rest);
    }
}
