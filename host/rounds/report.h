/* What a run of rounds tells its caller. */
#ifndef OFFLOAD_ROUNDS_REPORT_H
#define OFFLOAD_ROUNDS_REPORT_H

#include "io/journal.h"
#include "rounds/inputs.h"
#include "runtime/executor.h"

typedef struct {
    const NamedValue *value;
    const void *data; /* in C order */
    bool mapped;      /* from a file */
} ReportedValue;

/* The file that the * in an input's path matched. */
typedef struct {
    const char *input, *name;
} MatchedFile;

typedef LIST(MatchedFile) MatchedFiles;

/* Replaces the list by this matrix's, in the order of the inputs. */
Status find_matched_files(const Inputs *inputs, MatrixId id, MatchedFiles *files);

/* The member of a team that computed a matrix. Zeroed where there was no team. */
typedef struct {
    const KeptDevice *device;
    int rank;
    int parts; /* the members that it was split among, this being the first; 0 if unknown */
} Maker;

/* What one member of a team did in a round. */
typedef struct {
    const KeptDevice *device;
    int rank;
    uint64_t matrices, parts; /* whole ones, and parts of split ones */
    double seconds;
} Share;

typedef struct {
    MatrixId id;
    const ReportedValue *values;
    size_t value_count;
    const MatchedFile *files;
    size_t file_count;
    bool resumed;                     /* an earlier run computed it */
    const KeptDevice *earlier_device; /* of that run, if the journal still knows it */
    Maker maker;
} MatrixReport;

typedef struct {
    const char *name;
    double mean, standard_error;
} Summary;

typedef struct {
    uint64_t round, matrices, resumed_matrices;
    Shape shape;    /* of the largest input */
    int passes;     /* the most that a matrix took */
    double seconds; /* this, the bytes and the counters leave out resumed matrices */
    uint64_t input_bytes;
    RunCounters counters;
    const Summary *summaries;
    size_t summary_count;
    const KeptDevice *earlier_device; /* where an earlier run did the whole round; or NULL */
    const Share *shares; /* of the members that had work; none where there is no team */
    size_t share_count;
    uint64_t bytes_exchanged; /* by all of them, the leader's orders included */
    bool live;                /* its matrices were the frames of a stream */
} RoundReport;

Shape largest_input_shape(const MatrixInputs *inputs);
/* Takes a matrix's largest input and its passes into account. */
void round_report_note(RoundReport *report, const Shape *shape, int passes);

/* Reports last for the call. Any status but STATUS_OK ends the run with it. */
typedef struct {
    Status (*computing)(void *context); /* before any long wait, and after computing */
    /* Before each round, unless it is live. It may call result_log_use_device. */
    Status (*place)(void *context, uint64_t round);
    /* The device failed to prepare. Returns `failure`, or STATUS_OK after result_log_use_device. */
    Status (*refused)(void *context, Status failure);
    Status (*matrix)(void *context, const MatrixReport *report);
    Status (*round)(void *context, const RoundReport *report);
    Status (*notice)(void *context, const char *notice); /* from the device of a team's member */
    void *context;
} RoundsObserver;

#endif
