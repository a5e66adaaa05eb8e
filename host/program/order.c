/* Puts a builder's instructions in the order that program.h promises. */
#include "program/builder.h"

#include <stdlib.h>

/* A block is named by the index of its OP_SELECT_RARE. */
#define TOP_BLOCK INT32_MAX
#define UNUSED ((Value)-1)

typedef struct {
    Value block;    /* the innermost block that holds every use */
    Value position; /* in the program; NO_VALUE until placed */
    Value visited;  /* the block whose walk last came through */
} Placement;

typedef struct {
    Value value;
    int next_argument;
} Frame;

typedef struct {
    const Instruction *source;
    Placement *placements;
    LIST(Frame) stack; /* explicit, since a chain may be as long as the program */
    Program *program;
} Ordering;

static bool is_effect(const Instruction *step)
{
    return step->op == OP_STORE || step->op == OP_REDUCE;
}

/* An enclosing block always has the larger index. */
static Value common_block(const Placement *placements, Value a, Value b)
{
    while (a != b) {
        if (a < b)
            a = placements[a].block;
        else
            b = placements[b].block;
    }
    return a;
}

static void assign_blocks(const Instruction *source, size_t count, Placement *placements)
{
    for (size_t i = 0; i < count; i++)
        placements[i] = (Placement){is_effect(&source[i]) ? TOP_BLOCK : UNUSED, NO_VALUE, UNUSED};
    for (Value i = (Value)count - 1; i >= 0; i--) {
        if (placements[i].block == UNUSED)
            continue;
        if (source[i].op == OP_LOAD || source[i].op == OP_LOOKUP)
            placements[i].block = TOP_BLOCK;
        for (int k = 0; k < 3 && source[i].arguments[k] != NO_VALUE; k++) {
            const Value use = source[i].op == OP_SELECT_RARE && k == 1 ? i : placements[i].block;
            Value *block = &placements[source[i].arguments[k]].block;
            *block = *block == UNUSED ? use : common_block(placements, *block, use);
        }
    }
}

static Value append(Ordering *ordering, Instruction step)
{
    for (int k = 0; k < 3 && step.arguments[k] != NO_VALUE; k++)
        step.arguments[k] = ordering->placements[step.arguments[k]].position;
    ordering->program->instructions[ordering->program->instruction_count] = step;
    return (Value)ordering->program->instruction_count++;
}

static bool place_tree(Ordering *ordering, Value root, Value block);

/* Everything that the instruction needs from outside its own block is in place. */
static bool place(Ordering *ordering, Value value)
{
    Instruction step = ordering->source[value];
    if (step.op == OP_SELECT_RARE && ordering->placements[step.arguments[1]].block != value)
        step.op = OP_SELECT;
    if (step.op == OP_SELECT_RARE) {
        const Instruction opening = {.op = OP_RARE_BLOCK,
                                     .type = (uint8_t)type_integer(step.type),
                                     .arguments = {step.arguments[0], NO_VALUE, NO_VALUE}};
        const Value opened = append(ordering, opening);
        if (!place_tree(ordering, step.arguments[1], value))
            return false;
        ordering->program->instructions[opened].immediate = ordering->program->instruction_count;
    }
    ordering->placements[value].position = append(ordering, step);
    return true;
}

static bool visit(Ordering *ordering, Value value, Value block)
{
    Placement *placement = &ordering->placements[value];
    if (placement->position != NO_VALUE || placement->visited == block)
        return true;
    placement->visited = block;
    return LIST_PUSH(ordering->stack, (Frame){value, 0});
}

/* Places what `root` needs of `block`, depth first. The walk passes through inner blocks without
 * placing them, so that their needs are met before they open. */
static bool place_tree(Ordering *ordering, Value root, Value block)
{
    const size_t bottom = ordering->stack.count;
    bool ok = visit(ordering, root, block);
    while (ok && ordering->stack.count > bottom) {
        Frame *frame = &ordering->stack.items[ordering->stack.count - 1];
        const Value value = frame->value;
        const Value *arguments = ordering->source[value].arguments;
        if (frame->next_argument < 3 && arguments[frame->next_argument] != NO_VALUE) {
            ok = visit(ordering, arguments[frame->next_argument++], block);
            continue;
        }
        ordering->stack.count--;
        if (ordering->placements[value].block == block && ordering->source[value].op != OP_STORE)
            ok = place(ordering, value);
    }
    return ok;
}

Status order_instructions(const Instruction *instructions, size_t count, Program *program)
{
    Ordering ordering = {.source = instructions, .program = program};
    ordering.placements = calloc(count + 1, sizeof *ordering.placements);
    /* At most every instruction opens a block. */
    program->instructions = calloc(2 * count + 1, sizeof *program->instructions);
    bool ok = ordering.placements && program->instructions;
    if (ok)
        assign_blocks(instructions, count, ordering.placements);
    for (size_t i = 0; ok && i < count; i++)
        ok = !is_effect(&instructions[i]) || place_tree(&ordering, (Value)i, TOP_BLOCK);
    for (size_t i = 0; ok && i < count; i++)
        ok = instructions[i].op != OP_STORE || place(&ordering, (Value)i);
    free(ordering.placements);
    free(ordering.stack.items);
    if (ok)
        return STATUS_OK;
    program_free(program);
    return FAIL_NO_MEMORY();
}
