/* A job's model and data, checked against each other and ready for a device. */
#ifndef OFFLOAD_MLP_TASK_H
#define OFFLOAD_MLP_TASK_H

#include "io/input_file.h"
#include "mlp/dataset.h"
#include "session/resume.h"

typedef struct {
    const MlpSettings *settings;
    Poll poll;
    Placement placement; /* its budgets are what the data and the parameters leave */
    Model model;
    Dataset datasets[3];         /* by DataRole */
    Subset train, test, predict; /* each has no dataset unless the job has it */
    uint64_t *split;             /* of a holdout */
    FileSet files;               /* all that the job reads */
} MlpTask;

/* Set the first three members and zero the rest; it must not move afterwards. Call mlp_task_close
 * whether or not this succeeds. */
Status mlp_task_open(MlpTask *task);
void mlp_task_close(MlpTask *task);
/* Their parts after the model, for a model that meets several sets of data. */
Status mlp_task_open_data(MlpTask *task);
void mlp_task_close_data(MlpTask *task);
/* Takes any means that came from the training data again, for a checkpoint that `rounds_first`. */
Status mlp_task_round_inputs_first(MlpTask *task);
/* Drops any means that came from the training data's targets, for a checkpoint that had none. */
void mlp_task_leave_targets_unscaled(MlpTask *task);
/* Each thing that the user should know of how the data was taken. */
Status mlp_task_send_notices(const MlpTask *task, Status (*send)(void *context, const char *line),
                             void *context);
/* Fails if a file that is still being read has changed. */
Status mlp_task_verify(const MlpTask *task);

/* All that training depends on but the epochs, and the folders of the files. */
void mlp_task_fingerprint(const MlpTask *task, Fingerprint *fingerprint);

#endif
