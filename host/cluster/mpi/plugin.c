/* The Wire on MPI-3. This file alone is built against MPI, as offload-mpi.so. */
#include "cluster/wire.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(MPI_Request) <= sizeof(WireRequest), "a request must fit");

/* Open MPI leaks as it starts and stops, in modules that it unloads, which no suppression can name.
 * These exist only under LeakSanitizer. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak, visibility("default"))) void __lsan_disable(void), __lsan_enable(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void excuse_leaks(bool excused)
{
    if (!__lsan_disable)
        return;
    (excused ? __lsan_disable : __lsan_enable)();
    /* That covers only this thread. PMIx has its own, so it stays loaded, to be named. */
    dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static struct {
    bool ours; /* to finalise */
    MPI_Comm lanes[LANE_COUNT], host;
    MPI_Win window;
} mpi;

static WireProblem problem_of(int code)
{
    static char text[MPI_MAX_ERROR_STRING];
    int length;
    if (code == MPI_SUCCESS)
        return NULL;
    return MPI_Error_string(code, text, &length) == MPI_SUCCESS ? text : "an unknown error";
}

#define TRY_MPI(call)                                                                              \
    do {                                                                                           \
        const int code = (call);                                                                   \
        if (code != MPI_SUCCESS)                                                                   \
            return problem_of(code);                                                               \
    } while (0)

static WireProblem initialise(void)
{
    int started, finished, threading;
    TRY_MPI(MPI_Finalized(&finished));
    if (finished)
        return "it has been finalised, and a process can start it only once; to run several jobs, "
               "call MPI_Init_thread before the first and MPI_Finalize after the last";
    TRY_MPI(MPI_Initialized(&started));
    mpi.ours = !started;
    if (started) {
        TRY_MPI(MPI_Query_thread(&threading));
    } else {
        /* We sleep between polls. With more ranks than cores, Open MPI would also give up the core
         * within each poll, for a whole time slice. */
        setenv("OMPI_MCA_mpi_yield_when_idle", "0", 0);
        TRY_MPI(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading));
    }
    if (threading < MPI_THREAD_SERIALIZED)
        return started ? "the program initialised it for one thread; ask MPI_Init_thread for "
                         "MPI_THREAD_MULTIPLE"
                       : "it does not support threads; use an MPI with MPI_THREAD_SERIALIZED";
    return NULL;
}

static WireProblem start(RankPlace *place)
{
    excuse_leaks(true);
    const WireProblem problem = initialise();
    excuse_leaks(false);
    if (problem)
        return problem;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        TRY_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &mpi.lanes[lane]));
        TRY_MPI(MPI_Comm_set_errhandler(mpi.lanes[lane], MPI_ERRORS_RETURN));
    }
    mpi.window = MPI_WIN_NULL;
    TRY_MPI(MPI_Comm_split_type(mpi.lanes[0], MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &mpi.host));
    TRY_MPI(MPI_Comm_rank(mpi.lanes[0], &place->rank));
    TRY_MPI(MPI_Comm_size(mpi.lanes[0], &place->count));
    return problem_of(MPI_Comm_size(mpi.host, &place->count_on_host));
}

static void *share(size_t bytes, int *neighbours)
{
    int rank, rank_on_host, unit;
    MPI_Comm_rank(mpi.lanes[0], &rank);
    MPI_Comm_rank(mpi.host, &rank_on_host);
    void *memory = NULL;
    MPI_Aint size = rank_on_host == 0 ? (MPI_Aint)bytes : 0;
    MPI_Win window;
    int shared =
        MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, mpi.host, &memory, &window) == MPI_SUCCESS;
    if (shared) {
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        shared = MPI_Win_shared_query(window, 0, &size, &unit, &memory) == MPI_SUCCESS;
    }
    if (shared && rank_on_host == 0)
        memset(memory, 0, bytes);
    if (MPI_Allreduce(MPI_IN_PLACE, &shared, 1, MPI_INT, MPI_LAND, mpi.host) != MPI_SUCCESS ||
        !shared)
        return NULL;
    mpi.window = window;
    const int code = MPI_Allgather(&rank, 1, MPI_INT, neighbours, 1, MPI_INT, mpi.host);
    return code == MPI_SUCCESS ? memory : NULL;
}

static void stop(void)
{
    if (mpi.window != MPI_WIN_NULL)
        MPI_Win_free(&mpi.window);
    MPI_Comm_free(&mpi.host);
    /* The lanes are not freed: a new communicator could inherit their unreceived messages. */
    excuse_leaks(true);
    if (mpi.ours)
        MPI_Finalize();
    excuse_leaks(false);
}

static MPI_Request *native(WireRequest *request)
{
    return (MPI_Request *)request;
}

static WireProblem send(WireLabel label, const void *bytes, WireRequest *request)
{
    return problem_of(MPI_Isend(bytes, label.length, MPI_BYTE, label.rank, label.tag,
                                mpi.lanes[label.lane], native(request)));
}

static WireProblem receive(WireLabel label, void *bytes, WireRequest *request)
{
    const int source = label.rank == WIRE_ANYONE ? MPI_ANY_SOURCE : label.rank;
    return problem_of(MPI_Irecv(bytes, label.length, MPI_BYTE, source, label.tag,
                                mpi.lanes[label.lane], native(request)));
}

static WireProblem gather(const void *own, int length, void *all, WireRequest *request)
{
    return problem_of(MPI_Iallgather(own, length, MPI_BYTE, all, length, MPI_BYTE,
                                     mpi.lanes[LANE_COLLECTIVES], native(request)));
}

static WireProblem test(WireRequest *request, bool *done, int *length)
{
    MPI_Status status;
    int flag;
    *done = true;
    TRY_MPI(MPI_Test(native(request), &flag, &status));
    *done = flag;
    return flag && length ? problem_of(MPI_Get_count(&status, MPI_BYTE, length)) : NULL;
}

static void cancel(WireRequest *request)
{
    MPI_Cancel(native(request));
}

static bool probe(Lane lane, WireLabel *label)
{
    MPI_Status status;
    int found;
    if (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, mpi.lanes[lane], &found, &status) != MPI_SUCCESS ||
        !found)
        return false;
    *label = (WireLabel){lane, status.MPI_SOURCE, status.MPI_TAG, 0};
    return MPI_Get_count(&status, MPI_BYTE, &label->length) == MPI_SUCCESS;
}

__attribute__((visibility("default")))
const Wire offload_wire_2 = {start, share, stop, send, receive, gather, test, cancel, probe};
