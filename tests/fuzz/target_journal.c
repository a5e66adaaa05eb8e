/* The journal of a rounds job, as --resume reads it; or its records, as a team sends them. */
#include "fuzz.h"

#include "rounds/history.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum { READ_AS_IT_IS, READ_WITH_CHECKSUMS, READ_AS_MESSAGE, READERS };

static void append_with_checksums(Text *file, Bytes lines)
{
    while (lines.size) {
        const Bytes line = take_until(&lines, '\n');
        text_printf(file, "%016" PRIx64 "\t", (uint64_t)XXH64(line.data, line.size, 0));
        text_append_bytes(file, line.data, line.size);
        text_append(file, "\n");
    }
}

/* Each matrix that the history lists must be found again, and load. */
static void check_history(const History *history, const Journal *journal)
{
    Replay replay = {.reader.journal = journal};
    REQUIRE(history->highest_run <= UINT32_MAX);
    for (size_t i = 0; i < history->finished.count; i++) {
        const Finished *finished = &history->finished.items[i];
        size_t index;
        REQUIRE(history_gap(history, finished->id, UINT64_MAX, &index) == 0 && index == i);
        const uint64_t in_round = history_count_in_round(history, finished->id.round);
        REQUIRE(in_round > 0 && in_round <= history->finished.count);
        REQUIRE(replay_load(&replay, finished) == STATUS_OK);
        history_run(history, replay.record.run);
    }
    replay_free(&replay);
}

/* Read a round at a time, the journal must list the same matrices. */
static void check_pages(const History *whole, const Journal *journal,
                        const Fingerprint *fingerprint)
{
    SCOPED(history_free) History paged = {0};
    SCOPED(finished_free) FinishedList page = {0};
    history_use_pages(&paged, (MatrixId){0}, UINT32_MAX);
    REQUIRE(history_read(&paged, journal, fingerprint) == STATUS_OK);
    size_t count = 0;
    for (uint64_t round = 0; round != NO_MORE_ROUNDS;) {
        REQUIRE(history_read_page(&paged, journal, &round, &page) == STATUS_OK);
        finished_keep_latest(&page);
        for (size_t i = 0; i < page.count; i++, count++)
            REQUIRE(count < whole->finished.count &&
                    whole->finished.items[count].offset == page.items[i].offset);
    }
    REQUIRE(count == whole->finished.count);
}

static Status read_history(Bytes file)
{
    Fingerprint fingerprint = {0};
    fingerprint_put(&fingerprint, "rounds.inputs.gain", "1.5, 2.5,");
    fingerprint_put(&fingerprint, "rounds.seed", "1");
    REQUIRE(fingerprint_status(&fingerprint) == STATUS_OK);
    fingerprint.parts.items[0].may_grow = true;
    Journal journal = {.fd = -1};
    History history = {0};
    REQUIRE(journal_open(&journal, scratch_write("journal", file)) == STATUS_OK);
    Status status = history_read(&history, &journal, &fingerprint);
    if (status == STATUS_OK) {
        check_history(&history, &journal);
        check_pages(&history, &journal, &fingerprint);
    }
    if (status == STATUS_OK && history.damaged)
        status = FAIL(STATUS_INVALID, "%" PRIu64 " records are damaged", history.damaged);
    fingerprint_free(&fingerprint);
    history_free(&history);
    journal_close(&journal);
    return status;
}

static Status read_message(Bytes message)
{
    char *lines = bytes_to_string(message), *next = lines;
    MatrixRecord matrix = {0};
    Record record = {0};
    while (*next && !record.malformed) {
        record = record_from_lines(&next);
        REQUIRE(matrix_record_take(&matrix, &record) == STATUS_OK);
    }
    matrix_record_free(&matrix);
    free(lines);
    return record.malformed ? FAIL(STATUS_INVALID, "a record is malformed") : STATUS_OK;
}

Status fuzz_journal(Bytes input)
{
    const size_t reader = take_choice(&input, READERS);
    if (reader == READ_AS_IT_IS)
        return read_history(input);
    Text file = {0};
    append_with_checksums(&file, input);
    const Status status =
        (reader == READ_AS_MESSAGE ? read_message : read_history)(text_bytes(&file));
    text_free(&file);
    return status;
}
