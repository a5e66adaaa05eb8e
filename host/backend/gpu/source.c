/* Fills in device/opencl/kernel.cl. For operand k the generated names are
 *   place<k>    where its part of the tile lies; see PLACE and START in tile.cl;
 *   row<k>      where the current row starts, and stride<k> how far the next is from it;
 *   words<k>    the elements of each step, as they lie in memory;
 *   none<k>     what its fold starts from;
 *   total<k>    what this work-item has folded, or its bins;
 *   partial<k>  what it has folded of the current rows. */
#include "backend/gpu/source.h"

#include "core/device_source.h"
#include "program/emit.h"

#include <inttypes.h>

static const char *const fold_names[] = {"FOLD_SUM", "FOLD_PRODUCT", "FOLD_MIN", "FOLD_MAX"};

typedef struct {
    Text *source;
    const Program *program;
    size_t number;
    const KernelPlan *plan;
    bool rare_lanes_take_turns;
    bool *fetched; /* for each operand, whether its words<k> are filled */
    /* The operand in hand, and the names that statements about it are made of. */
    const OperandType *operand;
    uint32_t k;
    const char *type, *fold;
} Writer;

static Writer with_operand(Writer writer, uint32_t k)
{
    writer.operand = &writer.program->operands[k];
    writer.k = k;
    writer.type = type_name(writer.operand->type);
    writer.fold = writer.operand->role == ROLE_REDUCTION ? fold_names[writer.operand->fold] : "";
    return writer;
}

static bool is_narrow(const OperandType *operand)
{
    return operand->part_size < 4;
}

static bool has_local_bins(const Writer *w)
{
    return w->plan->uses[w->k] == USE_LOCAL_BINS;
}

static bool is_fetched_first(const Writer *w)
{
    return w->plan->uses[w->k] == USE_FETCHED_FIRST;
}

static bool has_own_bins(const Writer *w)
{
    return operand_has_scope(w->operand, SCOPE_BINS) && !has_local_bins(w);
}

static void declare_bins(const Writer *w)
{
    const uint32_t bins = w->operand->bins;
    if (has_local_bins(w)) {
        text_printf(w->source, "local uint total%u[%u];\nclear_counts_%s(total%u, %u);\n", w->k,
                    bins * w->operand->part_size / 4, w->type, w->k, bins);
    } else {
        text_printf(w->source,
                    "Bin_%s total%u[OWN_BINS(%u)];\nclear_bins_%s(total%u, %u, scratch);\n",
                    w->type, w->k, bins, w->type, w->k, bins);
    }
}

/* How many of the steps have words of their own. */
static const char *fetched_steps(const Writer *w)
{
    return is_fetched_first(w) && operand_repeats_down(w->operand) ? "steps_across" : "steps";
}

static void declare_words(const Writer *w)
{
    text_printf(w->source, "vu32 words%u[%s][%u];\n", w->k, fetched_steps(w),
                gpu_word_vectors(w->operand));
}

static void declare_totals(const Writer *w, const char *name, uint32_t count)
{
    text_printf(w->source, "Total_%s %s%u[] = {", w->type, name, w->k);
    for (uint32_t i = 0; i < count; i++)
        text_printf(w->source, "empty_total_%s(none%u),", w->type, w->k);
    text_append(w->source, "};\n");
}

static void before_tile(const Writer *w)
{
    text_printf(w->source, "const Place place%u = find_place(record, %u, &tile, memory, shared);\n",
                w->k, w->k);
    if (is_fetched_first(w))
        declare_words(w);
    if (w->operand->role != ROLE_REDUCTION)
        return;
    if (w->operand->scope == SCOPE_BINS) {
        declare_bins(w);
    } else {
        text_printf(w->source, "const v%s none%u = constant_%s(0x%" PRIx64 "UL);\n", w->type, w->k,
                    w->type, fold_identity(w->operand->fold, w->operand->type));
        if (w->operand->scope == SCOPE_COLUMN)
            text_printf(w->source, "v%s total%u = none%u;\n", w->type, w->k, w->k);
        else if (w->operand->scope == SCOPE_TILE)
            declare_totals(w, "total", 1);
    }
}

static void append_row_to_read(const Writer *w, const char *row)
{
    const int32_t index = w->operand->row_index;
    if (w->operand->role != ROLE_INPUT || index == NO_OPERAND) {
        text_append(w->source, row);
        return;
    }
    const unsigned size = w->program->operands[index].part_size;
    text_printf(w->source, "*(global const %s *)(START(%d) + PLACE(%d, stride) * %s)",
                size == 4 ? "int" : (size == 2 ? "ushort" : "uchar"), index, index, row);
}

static void before_row(const Writer *w)
{
    if (operand_has_scope(w->operand, SCOPE_TILE)) {
        declare_totals(w, "partial", 1);
    } else if (operand_has_scope(w->operand, SCOPE_ROW)) {
        declare_totals(w, "partial", w->plan->folds_columns ? w->plan->steps : 1);
    } else if (w->operand->role != ROLE_REDUCTION && w->operand->role != ROLE_RANDOM &&
               !is_fetched_first(w)) {
        text_printf(w->source,
                    "const ulong stride%u = PLACE(%u, stride);\n"
                    "global uchar *row%u = START(%u) + stride%u * ",
                    w->k, w->k, w->k, w->k, w->k);
        append_row_to_read(w, "readable_row");
        text_append(w->source, ";\n");
    }
}

static void before_vector(const Writer *w)
{
    const Role role = w->operand->role;
    if ((role == ROLE_INPUT || role == ROLE_RANDOM) && !is_fetched_first(w))
        declare_words(w);
    if (has_own_bins(w))
        text_printf(w->source, "v%s weights%u = 0;\nvi32 bins%u = -1;\n", w->type, w->k, w->k);
}

static void resume_columns(const Writer *w)
{
    if (operand_has_scope(w->operand, SCOPE_COLUMN))
        text_printf(w->source, "total%u = row ? load_%s(START(%u), here.column) : none%u;\n", w->k,
                    w->type, w->k, w->k);
}

static void leave_columns(const Writer *w)
{
    if (operand_has_scope(w->operand, SCOPE_COLUMN))
        text_printf(w->source, "store_%s(START(%u), here.column, total%u);\n", w->type, w->k, w->k);
}

/* The expression for where the current step's row starts. */
static void append_row(const Writer *w)
{
    if (is_fetched_first(w))
        text_append(w->source, "row_start");
    else
        text_printf(w->source, "row%u + stride%u * (at.row - row)", w->k, w->k);
}

/* An expression that fills the current step's words. */
static void append_read(const Writer *w)
{
    const uint32_t vectors = gpu_word_vectors(w->operand);
    if (w->operand->role == ROLE_RANDOM) {
        text_printf(w->source,
                    "generate_words(words%u[step], %u, PLACE(%u, key), PLACE(%u, counter), "
                    "PLACE(%u, address) + PLACE(%u, stride) * at.row",
                    w->k, vectors, w->k, w->k, w->k, w->k);
    } else {
        if (is_narrow(w->operand))
            text_printf(w->source, "read_narrow_%d(words%u[step], ", w->operand->part_size, w->k);
        else
            text_printf(w->source, "read_words(words%u[step], %u, ", w->k, vectors);
        append_row(w);
    }
    text_append(w->source, ", at.column)");
}

/* Words that a fetch might leave as they are would keep their registers while they are used. */
static void forget(const Writer *w)
{
    if (is_fetched_first(w))
        text_printf(w->source, "FORGET(words%u, %s, %u)\n", w->k, fetched_steps(w),
                    gpu_word_vectors(w->operand));
}

static void fetch(const Writer *w)
{
    if (!is_fetched_first(w))
        return;
    text_printf(w->source, "FETCH(%u, %s, ", w->k, fetched_steps(w));
    append_row_to_read(w, "next.row");
    text_append(w->source, ", ");
    append_read(w);
    text_append(w->source, ")\n");
}

static void after_vector(const Writer *w)
{
    if (!has_own_bins(w))
        return;
    text_printf(w->source, "fill_bins_%s(total%u, %u, weights%u, bins%u, scratch);\n", w->type,
                w->k, w->operand->bins, w->k, w->k);
}

/* A tile's total is folded from its rows', which keeps chains of additions short. */
static void after_row(const Writer *w)
{
    if (operand_has_scope(w->operand, SCOPE_TILE)) {
        text_printf(w->source, "total%u[0] = join_%s(%s, total%u[0], partial%u[0]);\n", w->k,
                    w->type, w->fold, w->k, w->k);
    } else if (operand_has_scope(w->operand, SCOPE_ROW)) {
        text_printf(w->source,
                    "finish_rows_%s(%s, partial%u, steps_down, START(%u), scratch, &tile, row);\n",
                    w->type, w->fold, w->k, w->k);
    }
}

static void after_tile(const Writer *w)
{
    if (operand_has_scope(w->operand, SCOPE_TILE)) {
        text_printf(w->source, "finish_tile_%s(%s, total%u, START(%u), scratch);\n", w->type,
                    w->fold, w->k, w->k);
    } else if (operand_has_scope(w->operand, SCOPE_COLUMN)) {
        text_printf(w->source, "finish_columns_%s(%s, total%u, START(%u), scratch, &tile);\n",
                    w->type, w->fold, w->k, w->k);
    } else if (has_local_bins(w)) {
        text_printf(w->source, "finish_counts_%s(total%u, %u, START(%u));\n", w->type, w->k,
                    w->operand->bins, w->k);
    } else if (has_own_bins(w)) {
        text_printf(w->source, "finish_bins_%s(total%u, %u, START(%u), scratch);\n", w->type, w->k,
                    w->operand->bins, w->k);
    }
}

/* The first load of an operand fetches the words of both parts, if they are not there yet. */
static void emit_load(const Writer *w, int part)
{
    const OperandType *operand = w->operand;
    if (operand->role == ROLE_BROADCAST) {
        if (is_narrow(operand))
            text_printf(w->source, "broadcast_narrow_%d(", operand->part_size);
        else
            text_printf(w->source, "broadcast_%s(", w->type);
        append_row(w);
        text_printf(w->source, ", %d)", part);
        return;
    }
    text_append(w->source, "(");
    if (!w->fetched[w->k] && !is_fetched_first(w)) {
        append_read(w);
        text_append(w->source, ", ");
    }
    w->fetched[w->k] = true;
    text_printf(w->source, "part_%s(words%u[step %% %s], %d, %d))", w->type, w->k, fetched_steps(w),
                operand->parts, part);
}

static void emit_gather(const Writer *w, const Instruction *step)
{
    if (is_narrow(w->operand))
        text_printf(w->source, "gather_narrow_%d(", w->operand->part_size);
    else
        text_printf(w->source, "gather_%s(", w->type);
    text_printf(w->source, "row%u, " VALUE_NAME " * %d + %d)", w->k, step->arguments[0], 0,
                w->operand->parts, step->part);
}

static void emit_store(const Writer *w, const Value *values)
{
    if (is_narrow(w->operand))
        text_printf(w->source, "store_narrow_%d(", w->operand->part_size);
    else
        text_printf(w->source, "store_%s%s(", w->operand->parts == 2 ? "pairs_" : "", w->type);
    append_row(w);
    text_append(w->source, ", at.column");
    for (int part = 0; part < w->operand->parts; part++)
        text_printf(w->source, ", " VALUE_NAME, values[part], 0);
    text_append(w->source, ");\n");
}

static void emit_reduce(const Writer *w, const Value *values)
{
    if (has_local_bins(w)) {
        text_printf(w->source,
                    "count_in_bins_%s(total%u, %u, " VALUE_NAME ", " VALUE_NAME " | ~inside);\n",
                    w->type, w->k, w->operand->bins, values[0], 0, values[1], 0);
    } else if (has_own_bins(w)) {
        text_printf(w->source, "weights%u = " VALUE_NAME ";\nbins%u = " VALUE_NAME " | ~inside;\n",
                    w->k, values[0], 0, w->k, values[1], 0);
    } else if (w->operand->scope == SCOPE_COLUMN) {
        text_printf(w->source, "total%u = fold_%s(%s, total%u, " VALUE_NAME ");\n", w->k, w->type,
                    w->fold, w->k, values[0], 0);
    } else {
        const char *which = w->operand->scope == SCOPE_ROW ? "[step % steps_down]" : "[0]";
        text_printf(w->source,
                    "partial%u%s = take_%s(%s, partial%u%s, " VALUE_NAME ", inside, none%u);\n",
                    w->k, which, w->type, w->fold, w->k, which, values[0], 0, w->k);
    }
}

static void emit_access(const Emitter *emitter, const Instruction *step, int copy)
{
    const char *type = type_name(step->type);
    Writer w = *(const Writer *)emitter->context;
    if (step->op >= OP_LOAD)
        w = with_operand(w, (uint32_t)step->immediate);
    switch (step->op) {
    case OP_PARAMETER:
        text_printf(emitter->source, "constant_%s(parameters[%" PRIu64 "])", type, step->immediate);
        break;
    case OP_LOOKUP:
        text_printf(emitter->source,
                    "lookup_%s(parameters + %" PRIu64 ", %" PRIu64 ", " VALUE_NAME ")", type,
                    step->immediate, emitter->program->parameter_count - 1 - step->immediate,
                    step->arguments[0], copy);
        break;
    case OP_ROW: text_append(emitter->source, "(vi32)((int)at.row)"); break;
    case OP_COLUMN: text_append(emitter->source, "columns"); break;
    case OP_LOAD:
        if (w.operand->role == ROLE_TABLE)
            emit_gather(&w, step);
        else
            emit_load(&w, step->part);
        break;
    case OP_STORE: emit_store(&w, step->arguments); break;
    default: emit_reduce(&w, step->arguments);
    }
}

static void write_name(const Writer *w)
{
    text_printf(w->source, GPU_KERNEL_NAME, w->number);
}

static void write_constants(const Writer *w)
{
    const Program *program = w->program;
    const KernelPlan *plan = w->plan;
    text_printf(w->source,
                "enum { operand_count = %u, record_words = %" PRIu64 " };\n"
                "enum { steps = %u, folds_rows = %d, folds_columns = %d, scratch_vectors = %u };\n",
                program->operand_count,
                gpu_record_words(program->operand_count, program->parameter_count), plan->steps,
                plan->folds_rows, plan->folds_columns, plan->scratch_vectors);
}

static void write_instructions(const Writer *w)
{
    emit_instructions(&(Emitter){.source = w->source,
                                 .program = w->program,
                                 .copies = 1,
                                 .rare_lanes_take_turns = w->rare_lanes_take_turns,
                                 .emit_access = emit_access,
                                 .context = (void *)w});
}

/* In the order of the frame. Each is written once, or for each operand that the program uses. */
static const struct {
    const char *marker;
    void (*write)(const Writer *w);
    enum { FOR_EACH_OPERAND, ONCE } how_often;
} gaps[] = {
    {"/*@name*/", write_name, ONCE},
    {"/*@constants*/", write_constants, ONCE},
    {"/*@before_tile*/", before_tile, FOR_EACH_OPERAND},
    {"/*@fetch*/", fetch, FOR_EACH_OPERAND},
    {"/*@before_row*/", before_row, FOR_EACH_OPERAND},
    {"/*@before_vector*/", before_vector, FOR_EACH_OPERAND},
    {"/*@resume_columns*/", resume_columns, FOR_EACH_OPERAND},
    {"/*@instructions*/", write_instructions, ONCE},
    {"/*@leave_columns*/", leave_columns, FOR_EACH_OPERAND},
    {"/*@forget*/", forget, FOR_EACH_OPERAND},
    {"/*@fetch*/", fetch, FOR_EACH_OPERAND},
    {"/*@after_vector*/", after_vector, FOR_EACH_OPERAND},
    {"/*@after_row*/", after_row, FOR_EACH_OPERAND},
    {"/*@after_tile*/", after_tile, FOR_EACH_OPERAND},
};

static void append_kernel(Text *source, const char *frame, const Program *program, size_t number,
                          KernelShape shape)
{
    KernelPlan plan;
    gpu_plan_kernel(program, shape, &plan);
    bool fetched[PROGRAM_MAX_OPERANDS] = {false};
    const Writer writer = {source,
                           program,
                           number,
                           &plan,
                           shape.rare_lanes_take_turns && shape.lanes == 4,
                           .fetched = fetched};
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        const char *gap = strstr(frame, gaps[i].marker);
        if (!gap) {
            text_printf(source, "\n#error kernel.cl lacks its gap number %zu\n", i);
            return;
        }
        text_append_bytes(source, frame, (size_t)(gap - frame));
        frame = gap + strlen(gaps[i].marker);
        if (gaps[i].how_often == ONCE)
            gaps[i].write(&writer);
        for (uint32_t k = 0; gaps[i].how_often != ONCE && k < program->operand_count; k++) {
            const Writer for_operand = with_operand(writer, k);
            if (plan.uses[k] != USE_NONE)
                gaps[i].write(&for_operand);
        }
    }
    text_append(source, frame);
}

void gpu_append_source(Text *source, const Program *programs, size_t count, KernelShape shape)
{
    bool uses_float64 = false;
    for (size_t i = 0; i < count; i++)
        uses_float64 |= program_uses_type(&programs[i], TYPE_F64);
    text_printf(source, "#define LANES %u\n#define GROUP_SIZE %u\n#define USES_F64 %d\n",
                shape.lanes, shape.group_size, uses_float64);
    for (size_t fold = 0; fold < COUNT_OF(fold_names); fold++)
        text_printf(source, "#define %s %zu\n", fold_names[fold], fold);
    device_source_append(source, "opencl/prelude.cl");

    SCOPED_TEXT frame = {0};
    device_source_append(&frame, "opencl/kernel.cl");
    source->failed |= frame.failed;
    for (size_t i = 0; i < count; i++)
        append_kernel(source, text_string(&frame), &programs[i], i, shape);
}
