/* A schedule as text, for `offload plan --steps` and for tests. */
#include "schedule/schedule.h"

#include <inttypes.h>

#define LONGEST_QUOTE 60

typedef struct {
    const Schedule *schedule;
    const size_t *values;
    Text *text;
} Writer;

static void write_array(const Writer *writer, size_t array)
{
    const Schedule *schedule = writer->schedule;
    if (array < schedule->input_count)
        text_append(writer->text, schedule->inputs[array].name);
    else if (array < schedule_first_temporary(schedule))
        text_append(
            writer->text,
            graph_value(schedule->graph, writer->values[array - schedule->input_count])->name);
    else if (!schedule->graph)
        text_append(writer->text, schedule->temporaries.items[array].name);
    else
        text_printf(writer->text, "%%%zu", array - schedule_first_temporary(schedule) + 1);
}

/* A list that starts with `verb` at its first item. */
static void write_item(const Writer *writer, const char **verb, size_t array)
{
    text_printf(writer->text, "%s%s ", *verb ? "; " : ",", *verb ? *verb : "");
    write_array(writer, array);
    *verb = NULL;
}

/* Whether an earlier port of the pass has the same array. */
static bool is_repeat(const Pass *pass, const Port *port)
{
    for (const Port *other = pass->ports.items; other < port; other++) {
        if (other->array == port->array && other->is_for_host == port->is_for_host &&
            (other->type.role == ROLE_TABLE) == (port->type.role == ROLE_TABLE))
            return true;
    }
    return false;
}

static void write_ports(const Writer *writer, const Pass *pass, bool outputs)
{
    const char *verb = outputs ? "writes" : "reads";
    for (size_t i = 0; i < pass->ports.count; i++) {
        const Port *port = &pass->ports.items[i];
        if (port->type.role != ROLE_REDUCTION && port->type.role != ROLE_TABLE &&
            (port->type.role == ROLE_OUTPUT) == outputs && !port->scatter && !is_repeat(pass, port))
            write_item(writer, &verb, port->array);
    }
    for (size_t i = 0; !outputs && i < pass->scalars.sources.count; i++)
        write_item(writer, &verb, pass->scalars.sources.items[i].array);
}

static bool host_looks_up(const Pass *pass, const Port *table)
{
    return table > pass->ports.items && table->is_for_host && table[-1].is_for_host &&
           table[-1].type.role == ROLE_OUTPUT && !table[-1].scatter;
}

static void write_tables(const Writer *writer, const Pass *pass, bool for_host)
{
    const char *verb = for_host ? "the host looks up in" : "looks up in";
    for (size_t i = 0; i < pass->ports.count; i++) {
        const Port *port = &pass->ports.items[i];
        if (port->type.role == ROLE_TABLE && host_looks_up(pass, port) == for_host &&
            !is_repeat(pass, port))
            write_item(writer, &verb, port->array);
    }
}

static void write_pass(const Writer *writer, const Pass *pass)
{
    const Layout *layout = &pass->layout;
    text_printf(writer->text, "pass over %" PRIu64 " x %" PRIu64 " in %zu stage%s", layout->rows,
                layout->columns, pass->stages.count, pass->stages.count == 1 ? "" : "s");
    write_ports(writer, pass, false);
    write_tables(writer, pass, false);
    write_tables(writer, pass, true);
    write_ports(writer, pass, true);
    const char *scatters = "the host scatters into";
    for (const Port *port = pass->ports.items; port < pass->ports.items + pass->ports.count;
         port++) {
        if (port->scatter && !is_repeat(pass, port))
            write_item(writer, &scatters, port->array);
    }
    const char *verb = "reduces to";
    for (size_t i = 0; i < pass->merges.count; i++) {
        if (!pass->merges.items[i].first_bin)
            write_item(writer, &verb, pass->merges.items[i].array);
    }
}

static void write_product(const Writer *writer, const ProductStep *product)
{
    const GemmForm *form = &product->form;
    const Shape *shape = &product->parts[PART_C].map.shape;
    const uint64_t count = shape_extent(shape, (1U << (shape->rank - 2)) - 1);
    if (count > 1)
        text_printf(writer->text, "%" PRIu64 " times the ", count);
    text_printf(writer->text, "product %" PRIu64 " x %" PRIu64 " x %" PRIu64 " in %s", form->m,
                form->n, form->k, precision_names[form->precision]);
    const char *reads = "reads", *writes = "writes";
    for (Part part = 0; part < (form->bias ? PART_C : PART_BIAS); part++) {
        write_item(writer, &reads, product->parts[part].array);
        if (part == PART_A ? form->transpose_a : part == PART_B && form->transpose_b)
            text_append(writer->text, " transposed");
    }
    if (form->epilogue == EPILOGUE_DIFFERENTIATE)
        write_item(writer, &reads, product->saved.array);
    write_item(writer, &writes, product->parts[PART_C].array);
    if (form->epilogue == EPILOGUE_ACTIVATE_AND_SAVE)
        write_item(writer, &writes, product->saved.array);
}

static void write_routine(const Writer *writer, const RoutineStep *step)
{
    const char *reads = "reads", *writes = "writes";
    text_printf(writer->text, "%s of %" PRIu64 " lines of %" PRIu64, step->routine->name,
                shape_size(&step->from.map.shape) / step->form.length, step->form.length);
    write_item(writer, &reads, step->from.array);
    write_item(writer, &writes, step->to.array);
}

static void write_operands(const Writer *writer, const ProgramStep *step, bool outputs)
{
    const Program *program = &writer->schedule->programs.items[step->program];
    const char *verb = outputs ? "writes" : "reads";
    size_t latest = SIZE_MAX;
    for (uint32_t i = 0; i < program->operand_count; i++) {
        const Role role = program->operands[i].role;
        if ((role == ROLE_OUTPUT || role == ROLE_REDUCTION) != outputs ||
            step->operands[i].array == latest)
            continue;
        latest = step->operands[i].array;
        write_item(writer, &verb, latest);
    }
}

static void write_program(const Writer *writer, const ProgramStep *step, Follows follows)
{
    text_printf(writer->text, "program over %" PRIu64 " x %" PRIu64 "%s", step->rows, step->columns,
                follows == FOLLOWS_TILE ? ", fused with the step before" : "");
    write_operands(writer, step, false);
    write_operands(writer, step, true);
}

static void write_host_step(const Writer *writer)
{
    const Schedule *schedule = writer->schedule;
    const char *reads = "reads", *writes = "writes";
    text_printf(writer->text, "step %zu: host", schedule->steps.count + 1);
    for (size_t i = 0; i < schedule->results.sources.count; i++)
        write_item(writer, &reads, schedule->results.sources.items[i].array);
    for (size_t i = 0; i < schedule->scalar_outputs.count; i++)
        write_item(writer, &writes, schedule->scalar_outputs.items[i].array);
    text_append(writer->text, schedule->scalar_outputs.count ? "" : "; checks them");
    text_append(writer->text, "\n");
}

/* On one line, and cut short between characters. */
static void write_source(const Writer *writer, NodeId origin)
{
    const Graph *graph = writer->schedule->graph;
    const Span span = graph_node(graph, origin)->span;
    const char *text = graph->source->text;
    text_append(writer->text, span.end > span.start ? ": " : "");
    for (uint32_t i = span.start; i < span.end; i++) {
        if (i - span.start >= LONGEST_QUOTE && utf8_length(text + i)) {
            text_append(writer->text, "...");
            return;
        }
        text_append_bytes(writer->text, (unsigned char)text[i] < ' ' ? " " : text + i, 1);
    }
}

static void write_temporary(const Writer *writer, size_t index)
{
    static const char *const kinds[] = {
        [TEMPORARY_REDUCED] = "reduced", [TEMPORARY_STORED] = "stored",
        [TEMPORARY_INDICES] = "counted", [TEMPORARY_STATE] = "lasting",
        [TEMPORARY_TABLE] = "lasting",   [TEMPORARY_BOUND] = "kept"};
    const Schedule *schedule = writer->schedule;
    const Temporary *temporary = &schedule->temporaries.items[index];
    if (temporary->first_step >= schedule->steps.count && !schedule->graph)
        return;
    write_array(writer, schedule_first_temporary(schedule) + index);
    text_printf(writer->text, ": %s %s, %s, steps %zu to %zu", dtype_name(temporary->dtype),
                shape_text(&temporary->shape).text, kinds[temporary->kind],
                temporary->first_step + 1, temporary->last_step + 1);
    if (temporary->room != index)
        text_printf(writer->text, ", in the memory of %%%zu", temporary->room + 1);
    if (schedule->graph)
        write_source(writer, temporary->origin);
    text_append(writer->text, "\n");
}

void schedule_describe(const Schedule *schedule, const size_t *values, Text *lines)
{
    const Writer writer = {schedule, values, lines};
    for (size_t i = 0; i < schedule->steps.count; i++) {
        const ScheduleStep *step = &schedule->steps.items[i];
        text_printf(lines, "step %zu: ", i + 1);
        if (step->label.name)
            text_printf(lines, "%s%s%.0zu, ", step->label.name, step->label.number ? " " : "",
                        step->label.number);
        if (step->kind == STEP_PROGRAM)
            write_program(&writer, &schedule->program_steps.items[step->index],
                          step->label.follows);
        else if (step->kind == STEP_PASS)
            write_pass(&writer, &schedule->passes.items[step->index]);
        else if (step->kind == STEP_ROUTINE)
            write_routine(&writer, &schedule->routines.items[step->index]);
        else
            write_product(&writer, &schedule->products.items[step->index]);
        text_append(lines, "\n");
    }
    if (schedule->scalar_outputs.count || schedule->results.sources.count)
        write_host_step(&writer);
    for (size_t i = 0; i < schedule->temporaries.count; i++)
        write_temporary(&writer, i);
}
