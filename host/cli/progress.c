#include "console.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* In seconds. The gaps between a log's lines double. */
#define FIRST_BAR 0.5
#define BAR_EVERY 0.1
#define FIRST_LINE 5.0
#define LONGEST_GAP 300.0
enum { WIDEST_BAR = 30, NARROWEST_BAR = 5, USUAL_COLUMNS = 80 };

static struct {
    bool started, on_terminal, shares_screen, has_appeared;
    double started_at, due_at;
    atomic_bool drawn;
} state;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void start(void)
{
    const char *terminal = getenv("TERM");
    state.started = true;
    state.on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    state.shares_screen = isatty(STDOUT_FILENO);
    state.started_at = now();
    state.due_at = state.started_at + (state.on_terminal ? FIRST_BAR : FIRST_LINE);
}

static ShortText time_left_text(double seconds)
{
    const double whole = ceil(seconds), minutes = round(whole / 60);
    if (whole < 60)
        return short_text(", %.0f s left", whole);
    if (whole < 3600)
        return short_text(", %.0f min %.0f s left", floor(whole / 60), fmod(whole, 60));
    return short_text(", %.0f h %.0f min left", floor(minutes / 60), fmod(minutes, 60));
}

/* Past the stream, which would spell out the control characters. */
static bool command_terminal(const char *text)
{
    return write(STDERR_FILENO, text, strlen(text)) >= 0;
}

/* It stays short of the last column, since a line that wraps cannot be erased. */
static void draw_bar(double share, const char *text)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    const int room = (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1;
    const int spare = room - (int)strlen(text) - (int)strlen("[] ");
    const int width = spare < WIDEST_BAR ? spare : WIDEST_BAR;
    char bar[WIDEST_BAR + 1] = "";
    for (int i = 0; i < width; i++)
        bar[i] = i < (int)(share * width) ? '#' : '-';
    if (width >= NARROWEST_BAR)
        command_terminal(short_text("\r[%s] %s\033[K", bar, text).text);
    else
        command_terminal(short_text("\r%.*s\033[K", room, text).text);
    state.drawn = state.has_appeared = true;
}

void progress_show(const offload_progress *progress)
{
    if (!state.started)
        start();
    const double time = now();
    const bool erased = state.has_appeared && !state.drawn;
    if (time < state.due_at && !erased)
        return;
    state.due_at =
        time + (state.on_terminal ? BAR_EVERY : fmin(time - state.started_at, LONGEST_GAP));
    const ShortText line = short_text(
        "%.0f%% done, %s %" PRId64 " of %" PRId64 "%s", floor(progress->share_done * 100),
        progress->unit ? progress->unit : "round", progress->round, progress->last_round,
        progress->seconds_left < 0 ? "" : time_left_text(progress->seconds_left).text);
    if (state.on_terminal)
        draw_bar(progress->share_done, line.text);
    else
        fprintf(stderr, "offload: %s\n", line.text);
}

void progress_erase(void)
{
    if (atomic_exchange(&state.drawn, false))
        command_terminal("\r\033[K");
}

void progress_erase_for_stdout(void)
{
    if (state.shares_screen)
        progress_erase();
}
