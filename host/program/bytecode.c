#include "program/bytecode_passes.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A uniform input is min(u * scale + offset, limit). The engine's load can do the scaling. The
 * clamp guards against rounding up to the end of the range, and for most ranges, such as [0, 1) and
 * [-1, 1), it never acts. The range is in the parameters, so only a launch can tell. */

typedef struct {
    bool is_scaled;
    uint32_t scale, offset; /* numbers of parameters */
} Scaling;

static const Instruction *argument(const Program *program, const Instruction *step, int which)
{
    return &program->instructions[step->arguments[which]];
}

/* A bit cast only gives its argument another name. */
static void pass_on_first_argument(Instruction *step)
{
    step->op = OP_BITCAST;
    step->arguments[1] = step->arguments[2] = NO_VALUE;
}

static bool is_uniform_load(const Program *fused, const Instruction *step)
{
    return step->op == OP_LOAD && loads_uniform(fused, step);
}

/* How this instruction scales its argument `which`, if it does. */
static Scaling scaling_by(const Program *fused, const Instruction *step, int which)
{
    if (which != 0 || step->op != OP_MULTIPLY_ADD)
        return (Scaling){0};
    const Instruction *scale = argument(fused, step, 1), *offset = argument(fused, step, 2);
    return (Scaling){scale->op == OP_PARAMETER && offset->op == OP_PARAMETER,
                     (uint32_t)scale->immediate, (uint32_t)offset->immediate};
}

/* Takes the multiply-adds out of a fused program wherever all that is loaded of an operand goes
 * through the same one, and says so in that operand's entry. The entries start zeroed. */
static void scalings_remove(Program *fused, Scaling *scalings)
{
    Instruction *const end = fused->instructions + fused->instruction_count;
    bool seen[PROGRAM_MAX_OPERANDS] = {false};
    for (const Instruction *step = fused->instructions; step < end; step++) {
        for (int k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++) {
            const Instruction *load = argument(fused, step, k);
            if (!is_uniform_load(fused, load))
                continue;
            const Scaling use = scaling_by(fused, step, k);
            Scaling *all = &scalings[load->immediate];
            if (!seen[load->immediate])
                *all = use;
            all->is_scaled &= use.is_scaled && use.scale == all->scale && use.offset == all->offset;
            seen[load->immediate] = true;
        }
    }
    for (Instruction *step = fused->instructions; step < end; step++) {
        const Instruction *load = step->op == OP_MULTIPLY_ADD ? argument(fused, step, 0) : NULL;
        if (load && is_uniform_load(fused, load) && scalings[load->immediate].is_scaled)
            pass_on_first_argument(step);
    }
}

static bool is_clamp(const Program *fused, const Scaling *scalings, const Instruction *step,
                     Clamp *clamp)
{
    if (step->op != OP_MIN || argument(fused, step, 0)->op != OP_BITCAST)
        return false;
    const Instruction *load = argument(fused, argument(fused, step, 0), 0);
    const Instruction *limit = argument(fused, step, 1);
    if (!is_uniform_load(fused, load) || load->type != step->type || limit->op != OP_PARAMETER)
        return false;
    const Scaling *scaling = &scalings[load->immediate];
    *clamp = (Clamp){step->type, scaling->scale, scaling->offset, (uint32_t)limit->immediate};
    return scaling->is_scaled;
}

/* Takes the clamps of those operands out too, and adds them to the list. */
static Status clamps_remove(Program *fused, const Scaling *scalings, Clamps *clamps)
{
    for (uint32_t i = 0; i < fused->instruction_count; i++) {
        Instruction *step = &fused->instructions[i];
        Clamp clamp;
        if (!is_clamp(fused, scalings, step, &clamp))
            continue;
        if (!LIST_PUSH(*clamps, clamp))
            return FAIL_NO_MEMORY();
        pass_on_first_argument(step);
    }
    return STATUS_OK;
}

/* Whether the clamp would change no bit of any value, with or without flushing. Rounding keeps the
 * order of values, so the largest u decides. A value that equals the limit has its bits, unless
 * both count as zero. */
static bool changes_nothing(const Clamp *clamp, const uint64_t *parameters)
{
    const Type type = clamp->type;
    const double least_normal = type == TYPE_F32 ? FLT_MIN : DBL_MIN;
    const double largest_u = 1 - (type == TYPE_F32 ? 0x1p-24 : 0x1p-53);
    const uint64_t scale = parameters[clamp->scale], offset = parameters[clamp->offset];
    const double low = bits_to_double(type, offset);
    const double limit = bits_to_double(type, parameters[clamp->limit]);
    const double largest =
        bits_to_double(type, evaluate_op(OP_MULTIPLY_ADD, type, type,
                                         bits_from_double(type, largest_u), scale, offset));
    return bits_to_double(type, scale) >= 0 && (low == 0 || fabs(low) >= least_normal) &&
           isfinite(limit) && fabs(limit) >= least_normal && largest <= limit;
}

/* The code itself. */

_Static_assert(PROGRAM_MAX_OPERANDS <= ENGINE_MAX_OPERANDS &&
                   PROGRAM_MAX_PARAMETERS <= ENGINE_MAX_PARAMETERS &&
                   PROGRAM_MAX_BINS <= ENGINE_MAX_BINS,
               "the engine's tables must hold any program");

/* A spill or a fill waits for memory for about as long as this many instructions take. */
#define TRANSFER_COST 12

typedef struct {
    const Program *program;
    const Scaling *scalings; /* of its uniform loads, by operand */
    Home *homes;
    uint32_t *starts; /* where the code of each of the program's instructions begins */
    LIST(Beat) code;
    uint64_t cost;
    bool out_of_memory;
} Writer;

static const uint32_t engine_types[TYPE_COUNT] = {
    [TYPE_F32] = ENGINE_F32,
    [TYPE_F64] = ENGINE_F64,
    [TYPE_I32] = ENGINE_I32,
    [TYPE_I64] = ENGINE_I64,
};

static const uint32_t operations[FUSED_OP_COUNT] = {
    [OP_ADD] = ALU_ADD,
    [OP_SUBTRACT] = ALU_SUBTRACT,
    [OP_MULTIPLY] = ALU_MULTIPLY,
    [OP_DIVIDE] = ALU_DIVIDE,
    [OP_SQRT] = ALU_SQRT,
    [OP_MULTIPLY_ADD] = ALU_MULTIPLY_ADD,
    [OP_MULTIPLY_SUBTRACT] = ALU_MULTIPLY_SUBTRACT,
    [OP_MIN] = ALU_MIN,
    [OP_MAX] = ALU_MAX,
    [OP_LESS] = ALU_LESS,
    [OP_LESS_EQUAL] = ALU_LESS_EQUAL,
    [OP_EQUAL] = ALU_EQUAL,
    [OP_NOT_EQUAL] = ALU_NOT_EQUAL,
    [OP_AND] = ALU_AND,
    [OP_OR] = ALU_OR,
    [OP_XOR] = ALU_XOR,
    [OP_SHIFT_LEFT] = ALU_SHIFT_LEFT,
    [OP_SHIFT_RIGHT] = ALU_SHIFT_RIGHT,
    [OP_SHIFT_RIGHT_SIGNED] = ALU_SHIFT_RIGHT_SIGNED,
    [OP_SELECT] = ALU_SELECT,
    [OP_SELECT_RARE] = ALU_SELECT,
};

static Beat new_instruction(uint32_t step, Type type, uint32_t index)
{
    return (Beat){{[CODE_STEP] = step,
                   [CODE_TYPE] = engine_types[type],
                   [CODE_TARGET] = ENGINE_NONE,
                   [CODE_SECOND_TARGET] = ENGINE_NONE,
                   [CODE_INDEX] = index}};
}

static void append(Writer *writer, Beat instruction)
{
    const uint32_t step = instruction.lane[CODE_STEP];
    writer->cost += step == STEP_SPILL || step == STEP_FILL ? TRANSFER_COST : 1;
    if (!LIST_PUSH(writer->code, instruction))
        writer->out_of_memory = true;
}

/* Spills or fills, if the value's home is a slot. */
static void transfer(Writer *writer, uint32_t step, Value value, uint32_t transit)
{
    if (writer->homes[value].kind != HOME_SLOT)
        return;
    Beat instruction = new_instruction(step, writer->program->instructions[value].type,
                                       writer->homes[value].number);
    instruction.lane[CODE_TARGET] = transit;
    append(writer, instruction);
}

static uint32_t register_of(const Writer *writer, Value value, uint32_t transit)
{
    return writer->homes[value].kind == HOME_SLOT ? transit : writer->homes[value].number;
}

static void set_source(Beat *instruction, uint32_t which, uint32_t form, uint64_t value)
{
    const uint32_t field = CODE_SOURCES + which * CODE_LANES_PER_SOURCE;
    instruction->lane[field] = form;
    beat_set_field64(instruction, field + 1, value);
}

/* Source k of a spilled value comes through register k. */
static void bring_sources(Writer *writer, const Instruction *step, Beat *instruction)
{
    for (uint32_t k = 0; k < 3 && step->arguments[k] != NO_VALUE; k++) {
        const Value owner = writer->homes[step->arguments[k]].owner;
        const Instruction *source = &writer->program->instructions[owner];
        if (source->op == OP_CONSTANT) {
            set_source(instruction, k, FORM_LITERAL, source->immediate);
        } else if (source->op == OP_PARAMETER) {
            set_source(instruction, k, FORM_PARAMETER, source->immediate);
        } else {
            transfer(writer, STEP_FILL, owner, k);
            set_source(instruction, k, FORM_REGISTER, register_of(writer, owner, k));
        }
    }
}

/* Appends the instruction, with whatever brings its sources in and takes its results out. */
static void emit(Writer *writer, const Instruction *step, Beat instruction, Value first_result,
                 Value second_result)
{
    const Value results[2] = {first_result, second_result};
    bring_sources(writer, step, &instruction);
    for (uint32_t k = 0; k < 2; k++) {
        if (results[k] != NO_VALUE)
            instruction.lane[CODE_TARGET + k] = register_of(writer, results[k], k);
    }
    append(writer, instruction);
    for (uint32_t k = 0; k < 2; k++) {
        if (results[k] != NO_VALUE)
            transfer(writer, STEP_SPILL, results[k], k);
    }
}

static void emit_arithmetic(Writer *writer, const Instruction *step, Value value)
{
    /* For a select this is the mask's type, an integer as wide as the result. */
    const Type type = writer->program->instructions[step->arguments[0]].type;
    Beat instruction = new_instruction(STEP_COMPUTE, type, 0);
    instruction.lane[CODE_OPERATION] =
        step->op == OP_CONVERT ? ALU_TO_F32 + engine_types[step->type] : operations[step->op];
    emit(writer, step, instruction, value, NO_VALUE);
}

/* A transit register does not keep its value. */
static bool stays_in_registers(const Writer *writer, const Home *load)
{
    bool stays = load->stays;
    for (int k = 0; k < 2; k++)
        stays &= load->parts[k] == NO_VALUE || writer->homes[load->parts[k]].kind == HOME_REGISTER;
    return stays;
}

static uint32_t load_step(const Writer *writer, const Instruction *step, const Home *home)
{
    switch (writer->program->operands[step->immediate].role) {
    case ROLE_SUMS: return STEP_LOAD_SUMS;
    case ROLE_BROADCAST: return STEP_LOAD_BROADCAST;
    case ROLE_RANDOM:
        return loads_uniform(writer->program, step) ? STEP_LOAD_UNIFORM : STEP_LOAD_RANDOM;
    default: return stays_in_registers(writer, home) ? STEP_LOAD_PER_TILE : STEP_LOAD;
    }
}

static void emit_load(Writer *writer, const Instruction *step, const Home *home)
{
    const Value *parts = home->parts;
    if (parts[0] == NO_VALUE && parts[1] == NO_VALUE)
        return;
    const uint32_t load = load_step(writer, step, home);
    Beat instruction = new_instruction(load, step->type, (uint32_t)step->immediate);
    const Scaling *scaling = &writer->scalings[step->immediate];
    if (load == STEP_LOAD_UNIFORM && scaling->is_scaled) {
        set_source(&instruction, 0, FORM_PARAMETER, scaling->scale);
        set_source(&instruction, 2, FORM_PARAMETER, scaling->offset);
    }
    emit(writer, step, instruction, parts[0], parts[1]);
}

static uint32_t fold_operation(Fold fold, Type type)
{
    switch (fold) {
    case FOLD_SUM: return ALU_ADD;
    case FOLD_PRODUCT: return ALU_MULTIPLY;
    case FOLD_MIN: return type_is_float(type) ? ALU_MIN_OR_NAN : ALU_MIN;
    default: return type_is_float(type) ? ALU_MAX_OR_NAN : ALU_MAX;
    }
}

static void emit_reduction(Writer *writer, const Instruction *step, Value value)
{
    static const uint32_t steps[] = {
        [SCOPE_TILE] = STEP_REDUCE_TILE,
        [SCOPE_ROW] = STEP_REDUCE_ROWS,
        [SCOPE_COLUMN] = STEP_REDUCE_COLUMNS,
        [SCOPE_BINS] = STEP_REDUCE_BINS,
    };
    const uint32_t transit = 2; /* source c is a literal */
    const OperandType *operand = &writer->program->operands[step->immediate];
    const Fold fold = operand->scope == SCOPE_BINS ? FOLD_SUM : operand->fold;
    Beat instruction =
        new_instruction(steps[operand->scope], step->type, (uint32_t)step->immediate);
    instruction.lane[CODE_OPERATION] = fold_operation(fold, step->type);
    instruction.lane[CODE_BINS] = operand->bins;
    if (operand->scope != SCOPE_BINS)
        instruction.lane[CODE_TARGET] = register_of(writer, value, transit);
    set_source(&instruction, 2, FORM_LITERAL, fold_identity(fold, step->type));
    transfer(writer, STEP_FILL, value, transit);
    emit(writer, step, instruction, NO_VALUE, NO_VALUE);
    transfer(writer, STEP_SPILL, value, transit);
}

static void emit_step(Writer *writer, const Instruction *step, uint32_t engine_step, Value result)
{
    emit(writer, step, new_instruction(engine_step, step->type, (uint32_t)step->immediate), result,
         NO_VALUE);
}

static void translate(Writer *writer, Value value)
{
    const Instruction *step = &writer->program->instructions[value];
    switch (step->op) {
    case OP_CONSTANT:
    case OP_PARAMETER:
    case OP_BITCAST: break;
    case OP_LOOKUP: emit_step(writer, step, STEP_LOOKUP, value); break;
    case OP_ROW: emit_step(writer, step, STEP_ROW, value); break;
    case OP_COLUMN: emit_step(writer, step, STEP_COLUMN, value); break;
    case OP_LOAD: emit_load(writer, step, &writer->homes[value]); break;
    case OP_RARE_BLOCK: emit_step(writer, step, STEP_SKIP, NO_VALUE); break;
    case OP_STORE: emit_step(writer, step, STEP_STORE, NO_VALUE); break;
    case OP_REDUCE: emit_reduction(writer, step, value); break;
    default: emit_arithmetic(writer, step, value);
    }
}

static Status write_code(Writer *writer)
{
    const Value sums = bytecode_find_sums(writer->program);
    if (sums != NO_VALUE)
        translate(writer, sums);
    for (uint32_t i = 0; i < writer->program->instruction_count; i++) {
        writer->starts[i] = (uint32_t)writer->code.count;
        if ((Value)i != sums)
            translate(writer, (Value)i);
    }
    /* A skip lands on the block's select, which then takes nothing from the value it lacks. */
    for (size_t i = 0; i < writer->code.count; i++) {
        uint32_t *field = writer->code.items[i].lane;
        if (field[CODE_STEP] == STEP_SKIP)
            field[CODE_INDEX] = writer->starts[field[CODE_INDEX]];
    }
    return writer->out_of_memory ? FAIL_NO_MEMORY() : STATUS_OK;
}

/* Free the bytecode whether or not this succeeds. */
static Status translate_program(const Program *program, const Scaling *scalings, Bytecode *bytecode)
{
    *bytecode = (Bytecode){
        .operands = calloc(program->operand_count + 1, sizeof(OperandType)),
        .operand_count = program->operand_count,
        .parameter_count = program->parameter_count,
    };
    Writer writer = {
        .program = program,
        .scalings = scalings,
        .homes = calloc(program->instruction_count + 1, sizeof(Home)),
        .starts = calloc(program->instruction_count + 1, sizeof(uint32_t)),
    };
    Status status = bytecode->operands && writer.homes && writer.starts
                        ? bytecode_find_homes(program, writer.homes, &bytecode->spill_slots)
                        : FAIL_NO_MEMORY();
    if (status == STATUS_OK)
        status = write_code(&writer);
    free(writer.homes);
    free(writer.starts);
    bytecode->cost = writer.cost;
    bytecode->code = writer.code.items;
    bytecode->length = (uint32_t)writer.code.count;
    if (status == STATUS_OK && program->operand_count)
        memcpy(bytecode->operands, program->operands, program->operand_count * sizeof(OperandType));
    return status;
}

/* A fused product holds two factors, in place of one result, until its sum is computed. Where that
 * spills more than fusing saves, the program is better as it was. */
static Status keep_cheaper(const Program *unfused, const Scaling *scalings, Bytecode *bytecode)
{
    Bytecode other;
    const Status status = translate_program(unfused, scalings, &other);
    if (status == STATUS_OK && other.cost < bytecode->cost) {
        const Bytecode fused = *bytecode;
        *bytecode = other;
        other = fused;
    }
    bytecode_free(&other);
    return status;
}

static Status add_unclamped(Program *fused, const Scaling *scalings, Bytecode *bytecode)
{
    TRY(clamps_remove(fused, scalings, &bytecode->clamps));
    if (!bytecode->clamps.count)
        return STATUS_OK;
    bytecode->unclamped = calloc(1, sizeof *bytecode->unclamped);
    return bytecode->unclamped ? translate_program(fused, scalings, bytecode->unclamped)
                               : FAIL_NO_MEMORY();
}

Status bytecode_compile(const Program *program, Bytecode *bytecode)
{
    *bytecode = (Bytecode){0};
    Program fused;
    TRY(bytecode_fuse(program, &fused));
    Scaling scalings[PROGRAM_MAX_OPERANDS] = {{0}};
    scalings_remove(&fused, scalings);
    Status status = translate_program(&fused, scalings, bytecode);
    if (status == STATUS_OK && bytecode->spill_slots)
        status = keep_cheaper(program, scalings, bytecode);
    if (status == STATUS_OK)
        status = add_unclamped(&fused, scalings, bytecode);
    free(fused.instructions);
    if (status != STATUS_OK)
        bytecode_free(bytecode);
    return status;
}

void bytecode_free(Bytecode *bytecode)
{
    if (bytecode->unclamped)
        bytecode_free(bytecode->unclamped);
    free(bytecode->unclamped);
    free(bytecode->clamps.items);
    free(bytecode->code);
    free(bytecode->operands);
    *bytecode = (Bytecode){0};
}

const Bytecode *bytecode_for_launch(const Bytecode *bytecode, const uint64_t *parameters)
{
    bool is_better = bytecode->unclamped && bytecode->unclamped->cost < bytecode->cost;
    for (size_t i = 0; is_better && i < bytecode->clamps.count; i++)
        is_better = changes_nothing(&bytecode->clamps.items[i], parameters);
    return is_better ? bytecode->unclamped : bytecode;
}
