/* How the members on one host divide its devices, cores and memory. */
#include "session/cluster.h"

#include "backend/kinds.h"
#include "backend/registry.h"
#include "core/machine.h"
#include "core/process.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LISTED = 64 };

typedef struct {
    char names[MAX_LISTED][LONGEST_DEVICE_NAME];
    int count;
} Listed;

static Status read_list(const char *devices, Listed *listed)
{
    snprintf(listed->names[0], LONGEST_DEVICE_NAME, "%s", devices);
    listed->count = 1;
    if (!strchr(devices, ','))
        return STATUS_OK;
    listed->count = 0;
    for (const char *rest = devices; rest; listed->count++) {
        if (listed->count == MAX_LISTED)
            return FAIL(STATUS_INVALID, "at most %d devices can share a job; name fewer",
                        MAX_LISTED);
        TRY(device_take_name(devices, &rest, listed->names[listed->count], LONGEST_DEVICE_NAME));
    }
    return STATUS_OK;
}

static bool is_cpu(const char *name)
{
    return is_host_device(name) || strcmp(name, "auto") == 0;
}

/* The ranks on this host that are alike in some way, and this one's place among them. */
typedef struct {
    int own, count;
} Peers;

/* NULL where any rank on the host will do. */
typedef bool Likeness(const RankInfo *a, const RankInfo *b);

static bool with_same_list(const RankInfo *a, const RankInfo *b)
{
    return a->device_option == b->device_option;
}

static bool with_common_cores(const RankInfo *a, const RankInfo *b)
{
    cpu_set_t common;
    CPU_AND(&common, &a->cores, &b->cores);
    return CPU_COUNT(&common) > 0;
}

static const RankInfo *find_peer(const offload_cluster *cluster, int rank, Likeness *alike)
{
    const RankInfo *other = cluster->ranks ? &cluster->rank_infos[rank] : &cluster->own;
    return other->host == cluster->own.host && (!alike || alike(other, &cluster->own)) ? other
                                                                                       : NULL;
}

static Peers count_peers(const offload_cluster *cluster, Likeness *alike)
{
    const RankPlace place = ranks_place(cluster->ranks);
    Peers peers = {.count = 1};
    for (int rank = 0; rank < place.count; rank++) {
        if (rank != place.rank && find_peer(cluster, rank, alike)) {
            peers.own += rank < place.rank;
            peers.count++;
        }
    }
    return peers;
}

/* Peers take the list's entries in turn, and go round it again if it is the shorter. */
static int members_of(Peers peers, const Listed *listed)
{
    return peers.own < listed->count ? (listed->count - peers.own - 1) / peers.count + 1 : 1;
}

static const char *entry_of(Peers peers, const Listed *listed, int member)
{
    return listed->names[(peers.own + member * peers.count) % listed->count];
}

int members_in_process(const offload_cluster *cluster, const char *devices)
{
    Listed listed;
    if (read_list(devices, &listed) != STATUS_OK)
        return 1;
    return members_of(count_peers(cluster, with_same_list), &listed);
}

/* What the members that see the same hardware ask of it, in order. */
typedef struct {
    char device[LONGEST_DEVICE_NAME];
    bool in_this_process, is_own;
} Claim;

typedef LIST(Claim) Claims;

static Status gather_claims(const offload_cluster *cluster, const Listed *listed, int own_member,
                            Claims *claims)
{
    const RankPlace place = ranks_place(cluster->ranks);
    Peers peers = {.count = count_peers(cluster, with_same_list).count};
    for (int rank = 0; rank < place.count; rank++) {
        const RankInfo *peer = find_peer(cluster, rank, with_same_list);
        if (!peer)
            continue;
        const bool competes = peer->visible_hardware == cluster->own.visible_hardware;
        for (int member = 0; competes && member < members_of(peers, listed); member++) {
            Claim claim = {.in_this_process = rank == place.rank,
                           .is_own = rank == place.rank && member == own_member};
            memcpy(claim.device, entry_of(peers, listed, member), sizeof claim.device);
            TRY(LIST_ADD(*claims, claim));
        }
        peers.own++;
    }
    return STATUS_OK;
}

/* The usable devices with ids such as "gpu:0", of the family that `name` starts with. Returns how
 * many there are, and gives the one that is `wanted`. */
static int find_numbered(const DeviceList *present, const offload_options *options,
                         const char *name, int wanted, const DeviceInfo **found)
{
    const size_t family = strcspn(name, ":");
    int count = 0;
    for (size_t i = 0; i < present->count; i++) {
        const DeviceInfo *info = &present->items[i];
        /* The list knows only of the bitstreams that are found by themselves. */
        const bool usable = info->available || options->bitstream;
        if (usable && strncmp(info->id, name, family) == 0 && info->id[family] == ':' &&
            isdigit((unsigned char)info->id[family + 1]) && count++ == wanted)
            *found = info;
    }
    return count;
}

/* Claims on a family take its devices in turn. With `may_be_hidden`, a number means the only one
 * that the launcher has left in view. */
static void resolve(const Claims *claims, size_t index, const DeviceList *present,
                    const offload_options *options, bool may_be_hidden, char *device)
{
    const char *name = claims->items[index].device, *selector = strchr(name, ':');
    const DeviceInfo *found = NULL;
    const int count = find_numbered(present, options, name, 0, &found);
    int turn = 0;
    for (size_t i = 0; i < index; i++)
        turn += strcmp(claims->items[i].device, name) == 0;
    if (!selector && count > 1)
        find_numbered(present, options, name, turn % count, &found);
    else if (!selector || !may_be_hidden || count != 1 ||
             selector[1 + strspn(selector + 1, "0123456789")])
        found = NULL;
    snprintf(device, LONGEST_DEVICE_NAME, "%s", found ? found->id : name);
}

static void take_device(const Claims *claims, const DeviceList *present, bool may_be_hidden,
                        MemberResources *resources)
{
    offload_options *options = &resources->options;
    for (size_t i = 0; i < claims->count; i++) {
        if (claims->items[i].is_own)
            resolve(claims, i, present, options, may_be_hidden, resources->device);
    }
    uint64_t in_this_process = 0;
    for (size_t i = 0; i < claims->count; i++) {
        char device[LONGEST_DEVICE_NAME];
        resolve(claims, i, present, options, may_be_hidden, device);
        if (strcmp(device, resources->device) == 0) {
            options->device_sharers++;
            in_this_process += claims->items[i].in_this_process;
        }
    }
    options->device_memory = divide_up(options->device_memory, max_u64(in_this_process, 1));
}

/* The first member to come here loads the drivers, which change the environment as they start, so
 * it is done before there are other members' threads to read it. */
static Status choose_device(const offload_cluster *cluster, const Listed *listed, int member,
                            MemberResources *resources)
{
    const Peers peers = count_peers(cluster, with_same_list);
    bool needs_drivers = false;
    for (int i = 0; i < members_of(peers, listed); i++)
        needs_drivers |= !is_cpu(entry_of(peers, listed, i));
    Claims claims = {0};
    DeviceList present = {0};
    Status status = gather_claims(cluster, listed, member, &claims);
    if (status == STATUS_OK && needs_drivers)
        status = device_list(&present);
    if (status == STATUS_OK)
        take_device(&claims, &present, peers.count > 1 && listed->count > 1, resources);
    free(claims.items);
    free(present.items);
    return status;
}

/* The first ones get what is left over, and nobody gets nothing. */
static uint64_t share_of(uint64_t total, Peers among)
{
    const uint64_t count = (uint64_t)among.count;
    return max_u64(total / count + ((uint64_t)among.own < total % count), 1);
}

/* Beside a cpu member, one that only feeds a device gets half of an equal share. */
static uint64_t threads_of(uint64_t threads, Peers peers, const Listed *listed, int member)
{
    const int members = members_of(peers, listed);
    Peers cpus = {0};
    for (int i = 0; i < members; i++) {
        cpus.count += is_cpu(entry_of(peers, listed, i));
        cpus.own += i < member && is_cpu(entry_of(peers, listed, i));
    }
    if (cpus.count == 0)
        return share_of(threads, (Peers){member, members});
    const uint64_t to_feed = max_u64(threads / (uint64_t)members / 2, 1);
    if (!is_cpu(entry_of(peers, listed, member)))
        return to_feed;
    return share_of(threads - min_u64(threads, to_feed * (uint64_t)(members - cpus.count)), cpus);
}

Status resources_of_member(const offload_cluster *cluster, const char *devices,
                           const offload_options *options, int member, MemberResources *resources)
{
    Listed listed;
    TRY(read_list(devices, &listed));
    const Peers peers = count_peers(cluster, with_same_list);
    const int members = members_of(peers, &listed);
    const uint64_t threads = options->threads ? options->threads
                                              : share_of((uint64_t)machine_cores(),
                                                         count_peers(cluster, with_common_cores));
    *resources = (MemberResources){.options = *options};
    resources->options.threads = threads_of(threads, peers, &listed, member);
    resources->options.memory = divide_up(options->memory, (uint64_t)members);
    resources->options.host_sharers = members * count_peers(cluster, NULL).count;
    return choose_device(cluster, &listed, member, resources);
}

Status resources_alone(const char *devices, const offload_options *options,
                       MemberResources *resources)
{
    Listed listed;
    TRY(read_list(devices, &listed));
    resources->options = *options;
    memcpy(resources->device, listed.names[0], sizeof resources->device);
    return STATUS_OK;
}

bool ranks_leave_cores_idle(const offload_cluster *cluster)
{
    cpu_set_t used = cluster->own.cores, offered;
    if (!cluster->ranks || !environment_get("OMPI_COMM_WORLD_SIZE") ||
        sched_getaffinity(getppid(), sizeof offered, &offered) != 0)
        return false;
    for (int rank = 0; rank < ranks_place(cluster->ranks).count; rank++) {
        const RankInfo *peer = find_peer(cluster, rank, NULL);
        if (peer)
            CPU_OR(&used, &used, &peer->cores);
    }
    return CPU_COUNT(&used) < CPU_COUNT(&offered);
}
