#include "cli/contention_live.h"

#include "base/file.h"
#include "base/text.h"
#include "diagnose/contention/contention.h"
#include "process/child.h"
#include "report/prometheus.h"
#include "report/terminal.h"
#include "report/views/contention_live.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LINES_PER_HEADING 60
#define DIAGNOSING_SHARE 0.001

void live_view_start(struct live_view *view, double interval_seconds, bool printing,
                     const char *gauges_file)
{
    *view = (struct live_view){
        .interval_seconds = interval_seconds,
        .printing = printing,
        .gauges_file = gauges_file,
        .on_terminal = printing && isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb"),
        .diagnosing.share = DIAGNOSING_SHARE,
    };
}

static size_t terminal_rows(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 ? size.ws_row : 24;
}

// The screen is drawn in place, below the prompt, so that the scrollback stays as it was.
static void draw_over(struct live_view *view, char *text)
{
    if (view->lines > 0)
        printf("\r\033[%zuA", view->lines);
    // A line that wrapped, or a screen that scrolled off the top, could not be drawn over.
    fputs("\033[?7l", stdout);
    const size_t most = terminal_rows() - 1;
    view->lines = 0;
    for (char *line; view->lines < most && (line = strsep(&text, "\n")) && text; view->lines++)
        printf("\033[2K%s\n", line);
    fputs("\033[?7h\033[J", stdout);
}

static void diagnose(struct live_view *view, struct timeline *timeline)
{
    if (!cpu_budget_begin(&view->diagnosing, URGENCY_NONE) && view->so_far)
        return;
    result_free(view->so_far);
    view->so_far = schema_new(&result_schema);
    contention_diagnose(timeline, view->so_far);
    cpu_budget_end(&view->diagnosing);
}

struct gauges {
    const struct live_view *view;
    const struct timeline *timeline;
};

// A lasting failure is reported by the final save.
static void save_gauges(void *context, int channel)
{
    (void)channel;
    const struct gauges *gauges = context;
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return;
    prometheus_write_live(stream, gauges->timeline, gauges->view->interval_seconds,
                          gauges->view->so_far);
    fclose(stream);
    struct error ignored;
    file_refresh(gauges->view->gauges_file, text, length, &ignored);
    free(text);
}

// The file may be on a disk that has stalled, and then one child waits for it and not many.
static void rewrite_gauges(struct live_view *view, const struct timeline *timeline)
{
    if (view->gauges_writer > 0 && !child_wait(view->gauges_writer, 0))
        return;
    struct error ignored;
    view->gauges_writer =
        child_start(save_gauges, &(struct gauges){view, timeline}, NULL, &ignored);
}

static void draw_screen(struct live_view *view, const struct timeline *timeline)
{
    char *text = NULL;
    size_t length = 0;
    struct terminal terminal = terminal_of(stdout);
    terminal.stream = open_memstream(&text, &length);
    if (!terminal.stream)
        return;
    struct page page = {0};
    timeline_screen(&page, timeline, view->interval_seconds, view->so_far);
    terminal_draw(&terminal, &page);
    page_free(&page);
    fclose(terminal.stream);
    draw_over(view, text);
    free(text);
}

void live_view_update(struct live_view *view, struct timeline *timeline)
{
    const double seconds = timeline_start_of(timeline, timeline->end_seconds.count);
    if (seconds <
        view->shown_until_seconds + view->interval_seconds - timeline->interval_seconds / 2)
        return;
    view->shown_until_seconds = seconds;
    if (view->on_terminal || view->gauges_file)
        diagnose(view, timeline);
    if (view->gauges_file)
        rewrite_gauges(view, timeline);
    if (view->on_terminal) {
        draw_screen(view, timeline);
    } else if (view->printing) {
        if (view->lines++ % LINES_PER_HEADING == 0)
            timeline_log_heading(stdout, timeline);
        timeline_log_line(stdout, timeline, view->interval_seconds);
    }
    fflush(stdout);
}

void live_view_end(struct live_view *view)
{
    if (view->lines > 0 && view->on_terminal)
        printf("\r\033[%zuA\033[J", view->lines);
    else if (view->lines > 0)
        putchar('\n');
    if (view->gauges_writer > 0 && !child_wait(view->gauges_writer, 1))
        child_end(view->gauges_writer);
    result_free(view->so_far);
}
