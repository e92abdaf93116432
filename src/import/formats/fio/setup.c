#include "import/formats/fio/fio.h"

#include "base/text.h"
#include "import/text/scan.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

// fio prints IOPS as a whole number of three digits.
#define ROUNDING 0.05

void fio_setup_forget(struct fio_setup *setup)
{
    setup->global = (struct fio_options){0};
    setup->section[0] = '\0';
    setup->has_command = false;
    setup->job_count = 0;
}

static size_t find_job(const struct fio_setup *setup, const char *name)
{
    size_t index = 0;
    while (index < setup->job_count && !text_equal(setup->jobs[index].name, name))
        index++;
    return index;
}

static void enter_section(struct fio_setup *setup, const char *name, size_t length)
{
    snprintf(setup->section, sizeof setup->section, "%.*s", (int)length, name);
    if (text_equal(setup->section, "global"))
        setup->section[0] = '\0';
}

// A job exists from its first option on, so that "[snip]" in a page is none.
static void set_option(struct fio_setup *setup, const char *name, const char *value)
{
    const size_t index = find_job(setup, setup->section);
    if (!setup->section[0])
        fio_set_option(&setup->global, name, value);
    if (!setup->section[0] || index == MAX_FIO_JOBS)
        return;
    struct fio_shown_job *job = &setup->jobs[index];
    if (index == setup->job_count) {
        memcpy(job->name, setup->section, sizeof job->name);
        job->options = setup->global;
        setup->job_count++;
    }
    fio_set_option(&job->options, name, value);
    if (text_equal(name, "name")) {
        enter_section(setup, value, strlen(value));
        memcpy(job->name, setup->section, sizeof job->name);
    }
}

void fio_setup_read_command(struct fio_setup *setup, const struct shell_step *step)
{
    const size_t jobs_of_file = setup->job_count;
    setup->section[0] = '\0';
    setup->has_command = true;
    for (size_t i = 1; i < step->words.count; i++) {
        const char *word = step->words.items[i];
        const char *next = i + 1 < step->words.count ? step->words.items[i + 1] : "-";
        char *name = *word == '-' ? scan_copy(word + strspn(word, "-"), "=") : NULL;
        const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : *next == '-' ? "1" : next;
        // The last option of a command in a sentence carries the sentence's punctuation.
        char *trimmed = text_copy(value);
        for (size_t end = strlen(trimmed); end > 1 && strchr(".,:", trimmed[end - 1]) &&
                                           isalnum((unsigned char)trimmed[end - 2]);)
            trimmed[--end] = '\0';
        value = trimmed;
        if (text_equal(name, "name")) {
            // The whole job is in sight, so an option that is not there is off.
            if (setup->global.direct == FIO_UNSEEN)
                setup->global.direct = FIO_OFF;
            enter_section(setup, value, strlen(value));
        } else if (name) {
            set_option(setup, name, value);
            for (size_t job = 0; job < jobs_of_file && !setup->section[0]; job++)
                fio_set_option(&setup->jobs[job].options, name, value);
        }
        free(trimmed);
        free(name);
    }
}

void fio_setup_read_line(struct fio_setup *setup, const char *line)
{
    const size_t length = strspn(line, "abcdefghijklmnopqrstuvwxyz_");
    if (length > 0 && line[length] == '=' && !strchr(line, ' ')) {
        char *name = text_copy_part(line, length);
        set_option(setup, name, line + length + 1);
        free(name);
    } else if (*line == '[' && text_equal(strchr(line, ']'), "]")) {
        enter_section(setup, line + 1, strlen(line) - strlen("[]"));
    }
}

const struct fio_options *fio_setup_options(const struct fio_setup *setup, const char *name)
{
    const size_t index = setup->job_count == 1 ? 0 : find_job(setup, name);
    return index < setup->job_count ? &setup->jobs[index].options : &setup->global;
}

bool fio_setup_names(const struct fio_setup *setup, const char *name)
{
    return find_job(setup, name) < setup->job_count;
}

bool fio_setup_fits(const struct fio_setup *setup, const struct fio_group *group)
{
    const struct fio_options *options = fio_setup_options(setup, group->name);
    bool fits = !group->name || setup->job_count == 0 || fio_setup_names(setup, group->name);
    fits &= !group->options.rw[0] || !options->rw[0] || text_equal(group->options.rw, options->rw);
    for (enum fio_side side = FIO_READ; side <= FIO_WRITE; side++) {
        const struct fio_work *work = &group->work[side];
        const double block = options->block_bytes[side];
        fits &= !group->entries[side] || (fio_goes(options, side) &&
                                          !(block > 0 && fabs(work->bytes / block - work->ops) >
                                                             ROUNDING * work->ops + work->seconds));
    }
    return fits;
}

void fio_setup_apply(const struct fio_setup *setup, struct fio_group *group)
{
    const struct fio_options shown = group->options;
    group->options = *fio_setup_options(setup, group->name);
    group->options.commits |= shown.commits;
    group->options.syncs |= shown.syncs;
    if (!shown.rw[0])
        return;
    // The job's header is the better witness of what it shows.
    memcpy(group->options.rw, shown.rw, sizeof shown.rw);
    memcpy(group->options.engine, shown.engine, sizeof shown.engine);
    memcpy(group->options.block_bytes, shown.block_bytes, sizeof shown.block_bytes);
    group->options.depth = shown.depth;
}
