#include "runtime/command_list.h"

#include <stdlib.h>

#define WORDS_OF(type) (sizeof(type) / sizeof(uint64_t))

_Static_assert(sizeof(Gemm) % sizeof(uint64_t) == 0 && sizeof(Operand) % sizeof(uint64_t) == 0,
               "both lie among the words");

static void point_at_words(CommandList *list, size_t index)
{
    Launch *launch = &list->launches.items[index];
    const CommandArguments *arguments = &list->arguments.items[index];
    const uint64_t *words = list->words.items + arguments->first_word;
    if (launch->gemm) {
        launch->gemm = (const Gemm *)words;
        return;
    }
    launch->operands = (const Operand *)words;
    words += arguments->operand_count * WORDS_OF(Operand);
    launch->parameters = arguments->parameter_count ? words : NULL;
}

static Status reserve_words(CommandList *list, size_t more)
{
    const size_t capacity = list->words.capacity;
    if (!list_reserve(&list->words.items, &list->words.capacity, list->words.count + more + 1,
                      sizeof(uint64_t)))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; capacity != list->words.capacity && i < list->launches.count; i++)
        point_at_words(list, i);
    return STATUS_OK;
}

static void add_words(CommandList *list, const void *from, size_t count)
{
    uint64_t *to = list->words.items + list->words.count;
    if (from)
        memcpy(to, from, count * sizeof *to);
    else
        memset(to, 0, count * sizeof *to);
    list->words.count += count;
}

Status command_list_add(CommandList *list, const Launch *launch, uint32_t operand_count,
                        uint32_t parameter_count)
{
    const CommandArguments arguments = {list->words.count, operand_count, parameter_count};
    const size_t words = launch->gemm ? WORDS_OF(Gemm) : operand_count * WORDS_OF(Operand);
    TRY(reserve_words(list, words + parameter_count));
    list->arguments.count = list->launches.count;
    if (!LIST_PUSH(list->arguments, arguments) || !LIST_PUSH(list->launches, *launch))
        return FAIL_NO_MEMORY();
    add_words(list, launch->gemm ? (const void *)launch->gemm : launch->operands, words);
    add_words(list, launch->parameters, parameter_count);
    point_at_words(list, list->launches.count - 1);
    return STATUS_OK;
}

Status command_list_add_product(CommandList *list, const GemmForm *form, const Launch *launch,
                                GemmPlan *plan)
{
    Module *module;
    TRY(device_prepare_gemm(list->device, form, plan, &module));
    if (!LIST_PUSH(list->modules, module)) {
        list->device->backend->release(list->device, module);
        return FAIL_NO_MEMORY();
    }
    Launch prepared = *launch;
    prepared.module = module;
    return command_list_add(list, &prepared, 0, 0);
}

Status command_list_append(CommandList *list, const CommandList *from, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const CommandArguments *arguments = &from->arguments.items[i];
        TRY(command_list_add(list, &from->launches.items[i], arguments->operand_count,
                             arguments->parameter_count));
    }
    return STATUS_OK;
}

Status command_list_bind_field(CommandList *list, const uint64_t *field, size_t slot)
{
    const BoundField bound = {(size_t)(field - list->words.items), slot, *field};
    return LIST_ADD(list->fields, bound);
}

Status command_list_queue(const CommandList *list, size_t first, size_t end, Buffer *buffer,
                          Download download, RunCounters *counters)
{
    counters->bytes_from_device += download.bytes;
    const Launch *launches = first < end ? list->launches.items + first : NULL;
    return device_launch_and_read(list->device, 0, buffer, launches, end - first, download);
}

Status command_list_wait(const CommandList *list, Poll waiting, RunCounters *counters)
{
    Device *device = list->device;
    device->waiting = waiting;
    const Status status = device->backend->wait(device, 0, &counters->times);
    device->waiting = (Poll){0};
    return status;
}

void command_list_clear(CommandList *list)
{
    for (size_t i = 0; i < list->modules.count; i++)
        list->device->backend->release(list->device, list->modules.items[i]);
    list->launches.count = list->arguments.count = list->words.count = 0;
    list->fields.count = list->modules.count = 0;
}

void command_list_free(CommandList *list)
{
    command_list_clear(list);
    free(list->launches.items);
    free(list->arguments.items);
    free(list->words.items);
    free(list->fields.items);
    free(list->modules.items);
    *list = (CommandList){.device = list->device};
}
