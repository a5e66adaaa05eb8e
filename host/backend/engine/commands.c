#include "backend/engine/commands.h"

#include <inttypes.h>
#include <stdlib.h>

_Static_assert(sizeof(Beat) == DEVICE_ALIGNMENT && ENGINE_LANES == DEVICE_LANES,
               "operands are padded to whole beats");
_Static_assert(ENGINE_TILE_COLUMNS <= ENGINE_STRIP_BEATS * ENGINE_LANES &&
                   ENGINE_TILE_ROWS <= ENGINE_STRIP_BEATS * ENGINE_LANES,
               "a register holds a row of a tile, or a result for each of its rows");

typedef struct {
    Module base;
    ProductForm product; /* of a product, which has no programs */
    size_t count;
    Bytecode programs[];
} EngineModule;

Status engine_prepare(Device *device, const Program *programs, size_t count, Module **module)
{
    for (size_t i = 0; i < count; i++) {
        if (!device->has_float64 && program_uses_type(&programs[i], TYPE_F64))
            return FAIL(STATUS_INVALID,
                        "%s has an engine without float64; convert with float32() or complex64(), "
                        "or use --device cpu",
                        device->info.id);
    }
    EngineModule *made = calloc(1, sizeof *made + count * sizeof(Bytecode));
    Status status = made ? STATUS_OK : FAIL_NO_MEMORY();
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = bytecode_compile(&programs[i], &made->programs[made->count++]);
    if (status == STATUS_OK)
        *module = (Module *)made;
    else
        engine_release(device, (Module *)made);
    return status;
}

Status engine_prepare_gemm(const GemmSizes *sizes, const GemmForm *form, GemmPlan *plan,
                           Module **module)
{
    ProductForm product = {.form = *form};
    if (form->precision == PRECISION_FP64)
        *plan = float64_product_plan(form);
    else
        TRY(product_plan(sizes, form, plan, &product));
    TRY(engine_prepare(NULL, NULL, 0, module));
    (*module)->is_product = true;
    ((EngineModule *)*module)->product = product;
    return STATUS_OK;
}

void engine_release(Device *device, Module *module)
{
    (void)device;
    EngineModule *made = (EngineModule *)module;
    for (size_t i = 0; made && i < made->count; i++)
        bytecode_free(&made->programs[i]);
    free(made);
}

/* Adds zeroed beats, and says where they start. */
static Status extend(Commands *commands, size_t beats, uint32_t *at)
{
    const size_t count = commands->beats.count;
    if (count + beats > UINT32_MAX ||
        !list_reserve(&commands->beats.items, &commands->beats.capacity, count + beats,
                      sizeof(Beat)))
        return FAIL_NO_MEMORY();
    memset(commands->beats.items + count, 0, beats * sizeof(Beat));
    commands->beats.count += beats;
    *at = (uint32_t)count;
    return STATUS_OK;
}

static Status append_table(Commands *commands, const void *table, size_t bytes, uint32_t *at)
{
    TRY(extend(commands, divide_up(bytes, sizeof(Beat)), at));
    if (bytes)
        memcpy(commands->beats.items + *at, table, bytes);
    return STATUS_OK;
}

/* Launches of one program share its code. */
static Status place_code(Commands *commands, const Bytecode *bytecode, uint32_t *at)
{
    for (size_t i = 0; i < commands->placed.count; i++) {
        if (commands->placed.items[i].code == bytecode->code) {
            *at = commands->placed.items[i].at;
            return STATUS_OK;
        }
    }
    TRY(append_table(commands, bytecode->code, bytecode->length * sizeof(Beat), at));
    return LIST_PUSH(commands->placed, (PlacedCode){bytecode->code, *at}) ? STATUS_OK
                                                                          : FAIL_NO_MEMORY();
}

static Beat describe(const OperandType *type, const Operand *operand)
{
    const bool gathered = type->role == ROLE_INPUT && type->row_index != NO_OPERAND;
    Beat descriptor = {{
        [DESCRIPTOR_PART_SIZE] = type->part_size,
        [DESCRIPTOR_PARTS] = type->parts,
        [DESCRIPTOR_ROW_INDEX] = gathered ? (uint32_t)type->row_index : ENGINE_NONE,
    }};
    beat_set_field64(&descriptor, DESCRIPTOR_ADDRESS, operand->address);
    beat_set_field64(&descriptor, DESCRIPTOR_ROW_STRIDE, operand->row_stride);
    beat_set_field64(&descriptor, DESCRIPTOR_DOWN_STRIDE, operand->down_stride);
    beat_set_field64(&descriptor, DESCRIPTOR_ACROSS_STRIDE, operand->across_stride);
    for (int k = 0; k < 2 && type->role == ROLE_RANDOM; k++) {
        descriptor.lane[DESCRIPTOR_KEY + k] = operand->stream.key[k];
        descriptor.lane[DESCRIPTOR_COUNTER + k] = operand->stream.counter[k];
    }
    return descriptor;
}

/* On-chip memories are sized for these limits. */
static Status check_tiles(const Launch *launch)
{
    const uint64_t rows = min_u64(launch->rows, launch->tile_rows);
    const uint64_t columns = min_u64(launch->columns, launch->tile_columns);
    if (rows && columns && launch->row_limit && launch->column_limit && rows <= ENGINE_TILE_ROWS &&
        columns <= (rows == 1 ? ENGINE_FLAT_COLUMNS : ENGINE_TILE_COLUMNS))
        return STATUS_OK;
    return FAIL(STATUS_FAILED,
                "internal error: the engine cannot run a tile of %" PRIu64 " by %" PRIu64, rows,
                columns);
}

static Status encode_bytecode(Commands *commands, const Launch *launch, const Bytecode *bytecode)
{
    TRY(check_tiles(launch));
    const size_t parameter_bytes = bytecode->parameter_count * sizeof(uint64_t);
    Beat record = {{
        [LAUNCH_TILE_ROWS] = launch->tile_rows,
        [LAUNCH_TILE_COLUMNS] = launch->tile_columns,
        [LAUNCH_ROW_LIMIT] = launch->row_limit,
        [LAUNCH_COLUMN_LIMIT] = launch->column_limit,
        [LAUNCH_CODE_LENGTH] = bytecode->length,
        [LAUNCH_DESCRIPTOR_COUNT] = bytecode->operand_count,
        [LAUNCH_PARAMETER_BEATS] = (uint32_t)divide_up(parameter_bytes, sizeof(Beat)),
    }};
    beat_set_field64(&record, LAUNCH_ROWS, launch->rows);
    beat_set_field64(&record, LAUNCH_COLUMNS, launch->columns);
    TRY(place_code(commands, bytecode, &record.lane[LAUNCH_CODE_AT]));
    TRY(append_table(commands, launch->parameters, parameter_bytes,
                     &record.lane[LAUNCH_PARAMETERS_AT]));
    TRY(extend(commands, bytecode->operand_count, &record.lane[LAUNCH_DESCRIPTORS_AT]));
    Beat *descriptors = commands->beats.items + record.lane[LAUNCH_DESCRIPTORS_AT];
    for (uint32_t k = 0; k < bytecode->operand_count; k++)
        descriptors[k] = describe(&bytecode->operands[k], &launch->operands[k]);
    commands->beats.items[++commands->records] = record;
    const uint64_t slot_beats = (uint64_t)bytecode->spill_slots * ENGINE_SLOT_BEATS;
    commands->scratch_bytes =
        max_u64(commands->scratch_bytes, (ENGINE_FIRST_SLOT_AT + slot_beats) * sizeof(Beat));
    return STATUS_OK;
}

/* The result lasts until the next call. */
static Status find_recipe(Commands *commands, Recipe recipe, const Bytecode **bytecode)
{
    size_t i = 0;
    while (i < commands->known.count &&
           memcmp(&commands->known.items[i].recipe, &recipe, sizeof recipe) != 0)
        i++;
    if (i == commands->known.count) {
        KnownRecipe made = {.recipe = recipe};
        TRY(recipe_compile(recipe, &made.bytecode));
        if (!LIST_PUSH(commands->known, made)) {
            bytecode_free(&made.bytecode);
            return FAIL_NO_MEMORY();
        }
    }
    *bytecode = &commands->known.items[i].bytecode;
    return STATUS_OK;
}

static Status encode_lowered(void *commands, Recipe recipe, const Launch *launch)
{
    const Bytecode *bytecode;
    TRY(find_recipe(commands, recipe, &bytecode));
    return encode_bytecode(commands, launch, bytecode);
}

static Status encode_product(Commands *commands, const ProductForm *product, const Gemm *gemm)
{
    const Bytecode *epilogue;
    TRY(find_recipe(commands, (Recipe){.epilogue = epilogue_form(&product->form, gemm)},
                    &epilogue));
    ProductLaunch made;
    product_encode(product, gemm, epilogue, &made);
    uint32_t table_at;
    TRY(append_table(commands, made.table, sizeof made.table, &table_at));
    TRY(encode_bytecode(commands, &made.tiles, epilogue));
    commands->beats.items[commands->records].lane[LAUNCH_KIND] = KIND_PRODUCT;
    commands->beats.items[commands->records].lane[LAUNCH_PRODUCT_AT] = table_at;
    return STATUS_OK;
}

/* `other_at` is the copy's place among the commands or in the scratch memory. */
static Status encode_copy(Commands *commands, uint32_t kind, const ArenaCopy *copy,
                          uint64_t other_at)
{
    const uint64_t at = copy->offset / sizeof(Beat), beats = divide_up(copy->bytes, sizeof(Beat));
    if (copy->offset % sizeof(Beat) || max_u64(at, other_at) + beats > UINT32_MAX)
        return FAIL(STATUS_FAILED,
                    "internal error: the engine cannot copy %" PRIu64 " bytes at %" PRIu64,
                    copy->bytes, copy->offset);
    commands->beats.items[++commands->records] = (Beat){{
        [COPY_FROM] = (uint32_t)(kind == KIND_COPY_IN ? other_at : at),
        [COPY_TO] = (uint32_t)(kind == KIND_COPY_IN ? at : other_at),
        [COPY_BEATS] = (uint32_t)beats,
        [LAUNCH_KIND] = kind,
    }};
    return STATUS_OK;
}

static Status encode_launch(Commands *commands, const Launch *launch, LaunchSink *sink)
{
    const EngineModule *module = (const EngineModule *)launch->module;
    if (!launch->gemm)
        return encode_bytecode(
            commands, launch,
            bytecode_for_launch(&module->programs[launch->program], launch->parameters));
    if (module->product.form.precision == PRECISION_FP64)
        return float64_product_lower(sink, &module->product.form, launch->gemm);
    return encode_product(commands, &module->product, launch->gemm);
}

/* Records come before all tables, so their number must be known first. */
static size_t count_records(const Launch *launches, size_t count, const ArenaCopies *copies)
{
    LaunchSink counter = {0};
    if (copies->within)
        copy_lower(&counter, copies->within);
    for (size_t i = 0; i < count; i++) {
        const GemmForm *form = &((const EngineModule *)launches[i].module)->product.form;
        if (form->precision == PRECISION_FP64)
            float64_product_lower(&counter, form, launches[i].gemm);
        else
            counter.count++;
    }
    return copies->in_count + counter.count + copies->out_count;
}

Status commands_encode_with_copies(Commands *commands, const Launch *launches, size_t count,
                                   const ArenaCopies *copies, uint32_t sequence)
{
    const size_t records = count_records(launches, count, copies);
    commands->beats.count = commands->placed.count = commands->records = 0;
    commands->scratch_bytes = 0;
    uint32_t at;
    TRY(extend(commands, 1 + records, &at));
    commands->beats.items[at] = (Beat){{
        [HEADER_VERSION] = ENGINE_INTERFACE_VERSION,
        [HEADER_SEQUENCE] = sequence,
        [HEADER_LAUNCH_COUNT] = (uint32_t)records,
    }};
    for (size_t i = 0; i < copies->in_count; i++) {
        TRY(append_table(commands, copies->in[i].data, copies->in[i].bytes, &at));
        TRY(encode_copy(commands, KIND_COPY_IN, &copies->in[i], at));
    }
    LaunchSink sink = {encode_lowered, .context = commands};
    if (copies->within)
        TRY(copy_lower(&sink, copies->within));
    for (size_t i = 0; i < count; i++)
        TRY(encode_launch(commands, &launches[i], &sink));
    uint64_t scratch_at = COPIES_OUT_AT;
    for (size_t i = 0; i < copies->out_count; i++) {
        TRY(encode_copy(commands, KIND_COPY_OUT, &copies->out[i], scratch_at));
        scratch_at += divide_up(copies->out[i].bytes, sizeof(Beat));
    }
    commands->scratch_bytes = max_u64(commands->scratch_bytes, scratch_at * sizeof(Beat));
    return STATUS_OK;
}

Status commands_encode(Commands *commands, const Launch *launches, size_t count, uint32_t sequence)
{
    return commands_encode_with_copies(commands, launches, count, &(ArenaCopies){0}, sequence);
}

void commands_free(Commands *commands)
{
    free(commands->beats.items);
    free(commands->placed.items);
    for (size_t i = 0; i < commands->known.count; i++)
        bytecode_free(&commands->known.items[i].bytecode);
    free(commands->known.items);
    *commands = (Commands){0};
}

#define BAD_COMMANDS "internal error, or damaged commands: the engine refused "
#define BUS_ADVICE "; see that the bitstream is the one for this board, and reset the card"

Status outcome_check(uint32_t outcome, uint32_t launch, uint32_t position)
{
    switch (outcome) {
    case OUTCOME_DONE: return STATUS_OK;
    case OUTCOME_OTHER_VERSION:
        return FAIL(STATUS_FAILED, BAD_COMMANDS "a header that is not of interface version %d",
                    ENGINE_INTERFACE_VERSION);
    case OUTCOME_BAD_LAUNCH:
        return FAIL(STATUS_FAILED, BAD_COMMANDS "the kind or the sizes of launch %" PRIu32, launch);
    case OUTCOME_BAD_OPERAND:
        return FAIL(STATUS_FAILED, BAD_COMMANDS "an operand of launch %" PRIu32, launch);
    case OUTCOME_BAD_INSTRUCTION:
        return FAIL(STATUS_FAILED, BAD_COMMANDS "instruction %" PRIu32 " of launch %" PRIu32,
                    position, launch);
    case OUTCOME_NO_PRODUCTS:
        return FAIL(STATUS_FAILED,
                    "launch %" PRIu32 " is a matrix product, and this design has no array for "
                    "products; use --device fpga:emu or --device cpu",
                    launch);
    case OUTCOME_READ_ERROR:
    case OUTCOME_WRITE_ERROR:
        return FAIL(STATUS_FAILED,
                    "the engine's memory answered a %s with a bus error in launch %" PRIu32
                    ", so its results were not used" BUS_ADVICE,
                    outcome == OUTCOME_READ_ERROR ? "read" : "write", launch);
    default:
        return FAIL(STATUS_FAILED,
                    "the engine stopped with the unknown outcome %" PRIu32
                    ", so its results were not used",
                    outcome);
    }
}

Status completion_check(const Beat *completion, uint32_t sequence, uint64_t design)
{
    const uint32_t *field = completion->lane;
    const uint32_t version = field[COMPLETION_VERSION], outcome = field[COMPLETION_OUTCOME];
    const uint64_t found = beat_field64(completion, COMPLETION_DESIGN);
    /* An engine that could not read the header does not know the sequence number. */
    const bool reports_failure = version == ENGINE_INTERFACE_VERSION && outcome != OUTCOME_DONE;
    if (field[COMPLETION_SEQUENCE] != sequence && !reports_failure)
        return FAIL(STATUS_FAILED,
                    "the engine did not finish: launch %" PRIu32 " left no completion word, so its "
                    "results were not used",
                    sequence);
    if (version != ENGINE_INTERFACE_VERSION)
        return FAIL(STATUS_FAILED,
                    "the engine has interface version %" PRIu32 ", and this offload needs %d; "
                    "build the engine again from this version's source",
                    version, ENGINE_INTERFACE_VERSION);
    if (found != design)
        return FAIL(STATUS_FAILED,
                    "design %016" PRIx64 " answered in place of %016" PRIx64 ", which was loaded; "
                    "see whether another program is using the device",
                    found, design);
    return outcome_check(outcome, field[COMPLETION_LAUNCH], field[COMPLETION_POSITION]);
}
