/* Blocks come and go at random under small budgets, while the test counts the back end's buffers.
 */
#include "backend/registry.h"
#include "runtime/ring.h"
#include "suite.h"

#include <stdlib.h>
#include <string.h>

enum { OWNERS = 24, TURNS = 600 };
#define LARGEST_BYTES (600 * KIB)

static const Budgets budgets = {3 * MIB, 4 * MIB};

/* Its block holds `value` in every byte. */
typedef struct {
    Block block;
    unsigned char value;
    bool is_saved;
} Owner;

static struct {
    Pool *pool;
    Device *device;
    const Backend *real;
    Backend watched;
    Heap heap;
    RunCounters counters;
    Budgets live, most;
    Owner owners[OWNERS];
    unsigned char bytes[LARGEST_BYTES];
    int saves;
    bool is_full; /* the device refuses buffers */
} scene;

static Status count_allocation(Device *device, int queue, BufferKind kind, uint64_t bytes,
                               Buffer **buffer)
{
    if (scene.is_full)
        return FAIL(STATUS_FAILED, "the device is full");
    *(kind == BUFFER_DEVICE ? &scene.live.device : &scene.live.host) += bytes;
    scene.most = (Budgets){max_u64(scene.most.host, scene.live.host),
                           max_u64(scene.most.device, scene.live.device)};
    return scene.real->allocate(device, queue, kind, bytes, buffer);
}

static void count_free(Device *device, Buffer *buffer)
{
    *(buffer->host ? &scene.live.host : &scene.live.device) -= buffer->bytes;
    scene.real->free(device, buffer);
}

static void must(Status status)
{
    if (status != STATUS_OK)
        puts(error_last()->message);
    CU_ASSERT_EQUAL_FATAL(status, STATUS_OK);
}

static void open_scene(const char *name)
{
    memset(&scene, 0, sizeof scene);
    must(pool_create(1, &scene.pool));
    must(device_open(name, &(DeviceOptions){.pool = scene.pool}, &scene.device));
    scene.real = scene.device->backend;
    scene.watched = *scene.real;
    scene.watched.allocate = count_allocation;
    scene.watched.free = count_free;
    scene.device->backend = &scene.watched;
    heap_init(&scene.heap, scene.device,
              (Budgets){budgets.host, scene.device->borrows_host_memory ? 0 : budgets.device});
}

static void close_scene(void)
{
    for (int i = 0; i < OWNERS; i++)
        heap_free(&scene.heap, &scene.owners[i].block);
    heap_destroy(&scene.heap);
    CU_ASSERT(!scene.live.host && !scene.live.device);
    CU_ASSERT(scene.most.host <= budgets.host && scene.most.device <= budgets.device);
    scene.device->backend = scene.real;
    device_close(scene.device);
    pool_destroy(scene.pool);
}

static void check_contents(const Owner *owner)
{
    const uint64_t bytes = owner->block.bytes;
    memset(scene.bytes, ~owner->value, bytes);
    must(heap_copy(&scene.heap, owner->block.address, scene.bytes, bytes, false, &scene.counters));
    CU_ASSERT(scene.bytes[0] == owner->value && !memcmp(scene.bytes, scene.bytes + 1, bytes - 1));
}

static Status save(Block *block, RunCounters *counters)
{
    (void)counters;
    Owner *owner = (Owner *)block;
    check_contents(owner);
    owner->is_saved = true;
    scene.saves++;
    return STATUS_OK;
}

/* Leaves it pinned, if there is room. */
static void use(Owner *owner, uint64_t bytes)
{
    Block *block = &owner->block;
    if (!block->is_placed) {
        CU_ASSERT(owner->is_saved || !owner->value);
        *owner = (Owner){{.bytes = bytes, .save = save}, 0, false};
    }
    const bool has_room = block->is_placed || bytes <= heap_block_room(&scene.heap);
    must(heap_pin(&scene.heap, block, &scene.counters));
    CU_ASSERT_EQUAL(block->is_placed, has_room);
    if (block->is_placed && block->is_new) {
        owner->value = (unsigned char)(1 + owner - scene.owners);
        memset(scene.bytes, owner->value, bytes);
        must(heap_copy(&scene.heap, block->address, scene.bytes, bytes, true, &scene.counters));
    }
}

static uint64_t draw(uint64_t *state, uint64_t count)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 33) % count;
}

/* As a step does, with all the room that it is offered. */
static void take_scratch(Block scratch[2], bool wants_all)
{
    const uint64_t least = wants_all ? UINT64_MAX : 0;
    const Budgets room = heap_scratch_room(&scene.heap, (Budgets){least, least});
    const uint64_t bytes[] = {room.host, room.device};
    for (int i = 0; i < 2; i++) {
        heap_free(&scene.heap, &scratch[i]);
        if (bytes[i])
            must(heap_pin_scratch(&scene.heap, &scratch[i], bytes[i], 0, &scene.counters));
    }
    heap_unpin(&scratch[0]);
    heap_unpin(&scratch[1]);
}

static void use_at_random(const char *name)
{
    open_scene(name);
    Block scratch[] = {{.kind = BLOCK_STAGING}, {.kind = BLOCK_BUFFER}};
    uint64_t state = 1;
    for (int turn = 0; turn < TURNS; turn++) {
        const uint64_t first = draw(&state, OWNERS), count = draw(&state, 10);
        for (uint64_t i = first; i < first + count; i++)
            use(&scene.owners[i % OWNERS], 1 + draw(&state, LARGEST_BYTES));
        if (!draw(&state, 4))
            take_scratch(scratch, !draw(&state, 2));
        for (uint64_t i = first; i < first + count; i++) {
            if (scene.owners[i % OWNERS].block.pins)
                check_contents(&scene.owners[i % OWNERS]);
            heap_unpin(&scene.owners[i % OWNERS].block);
        }
    }
    CU_ASSERT(scene.saves > TURNS / 2);
    heap_free_scratch(&scene.heap);
    close_scene();
}

static void blocks_keep_their_contents_within_the_budgets(void)
{
    use_at_random("cpu");
    use_at_random("gpu:emu");
    use_at_random("fpga:emu");
}

static void the_least_recently_used_goes_first(void)
{
    open_scene("fpga:emu");
    const int order[] = {0, 1, 2, 3, 4, 0, 5};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        use(&scene.owners[order[i]], LARGEST_BYTES);
        heap_unpin(&scene.owners[order[i]].block);
    }
    for (int i = 0; i < 6; i++)
        CU_ASSERT_EQUAL(scene.owners[i].block.is_placed, i != 1);
    close_scene();
}

static void the_main_buffer_grows_on_the_device_while_both_fit(void)
{
    open_scene("gpu:emu");
    use(&scene.owners[0], LARGEST_BYTES);
    const uint64_t first_bytes = scene.heap.main->bytes;
    for (int i = 1; scene.heap.main->bytes == first_bytes; i++)
        use(&scene.owners[i], LARGEST_BYTES);
    CU_ASSERT_EQUAL(scene.counters.bytes_from_device, 0);
    check_contents(&scene.owners[0]);
    close_scene();
}

static void a_failure_to_grow_loses_nothing(void)
{
    const char *const names[] = {"gpu:emu", "fpga:emu"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        open_scene(names[i]);
        for (int k = 0; k < 2; k++)
            use(&scene.owners[k], LARGEST_BYTES);
        heap_unpin(&scene.owners[0].block);
        Block *third = &scene.owners[2].block;
        third->bytes = LARGEST_BYTES;
        scene.is_full = true;
        CU_ASSERT(heap_pin(&scene.heap, third, &scene.counters) != STATUS_OK && !third->is_placed);
        scene.is_full = false;
        for (int k = 0; k < 3; k++) { /* each is still there, or has been saved */
            use(&scene.owners[k], LARGEST_BYTES);
            check_contents(&scene.owners[k]);
        }
        close_scene();
    }
}

static Status ignore_piece(void *context, const Rectangle *piece, char *rows, uint64_t pitch)
{
    (void)context, (void)piece;
    memset(rows, 0, pitch);
    return STATUS_OK;
}

static Status save_through_staging(Block *block, RunCounters *counters)
{
    const BlockRows rows = {block->address, KIB, 1, KIB, 1};
    return heap_launch_and_download(&scene.heap, NULL, 0, &rows, (PieceVisitor){ignore_piece, NULL},
                                    counters);
}

static void saving_a_block_may_place_the_staging(void)
{
    for (int count = 1; count < OWNERS; count++) {
        open_scene("fpga:emu");
        for (int i = 0; i < count; i++) {
            Block *block = &scene.owners[i].block;
            *block = i ? (Block){BLOCK_PAGES, .bytes = KIB}
                       : (Block){.bytes = KIB, .save = save_through_staging};
            must(heap_pin(&scene.heap, block, &scene.counters));
            heap_unpin(block);
        }
        Block *all = &scene.owners[count].block;
        *all = (Block){BLOCK_BUFFER, .bytes = budgets.device};
        must(heap_pin(&scene.heap, all, &scene.counters));
        CU_ASSERT_FATAL(scene.heap.staging.is_placed &&
                        scene.heap.apart.count <= scene.heap.apart.capacity);
        close_scene();
    }
}

static bool reserves_intact(Ring *ring, const void *user, uint64_t host_bytes)
{
    const RingSize size = {1, host_bytes, MIB, budgets, .user = user};
    const Status status = ring_reserve(ring, &size, &scene.counters);
    CU_ASSERT_EQUAL(status != STATUS_OK, scene.is_full);
    ring_release(ring);
    return status == STATUS_OK && ring->slots->is_intact;
}

static void a_slot_is_intact_only_as_its_user_left_it(void)
{
    open_scene("fpga:emu");
    Ring ring;
    must(ring_create(&ring, &scene.heap));
    const char users[2] = {0};
    CU_ASSERT(!reserves_intact(&ring, &users[0], KIB));
    CU_ASSERT(reserves_intact(&ring, &users[0], KIB));
    CU_ASSERT(!reserves_intact(&ring, &users[0], 2 * KIB)); /* chunks now reach its residents */
    scene.is_full = true;
    CU_ASSERT(!reserves_intact(&ring, &users[1], MIB));
    scene.is_full = false;
    CU_ASSERT(!reserves_intact(&ring, &users[1], MIB));
    ring_destroy(&ring);
    close_scene();
}

int main(void)
{
    return RUN_TESTS(TEST(blocks_keep_their_contents_within_the_budgets),
                     TEST(the_least_recently_used_goes_first),
                     TEST(the_main_buffer_grows_on_the_device_while_both_fit),
                     TEST(a_failure_to_grow_loses_nothing),
                     TEST(a_slot_is_intact_only_as_its_user_left_it),
                     TEST(saving_a_block_may_place_the_staging));
}
