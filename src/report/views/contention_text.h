// A timeline in words and small figures, for the final view and for the live ones.
#pragma once

#include "base/units.h"
#include "model/result.h"
#include "model/timeline.h"
#include "report/page.h"

// In UTC, as providers' logs are, by a strftime format; "-" if the moment is not known.
struct label timeline_clock(double moment, const char *format);

// "read /data", for the caller to free.
char *timeline_track_name(const struct track *track);

// One character for each of at most `width` equal parts of the stretch, taller where the probe was
// slower, for the caller to free.
char *timeline_sparkline(const struct timeline *timeline, const struct track *track,
                         struct stretch stretch, size_t width);

// The mean of a rate over a stretch, as a whole number.
struct label timeline_count(const struct timeline *timeline, const struct number_list *column,
                            struct stretch stretch);

// A disk's means over a stretch, in the order of its columns.
#define DEVICE_FIGURES 7
extern const struct device_column {
    const char *title, *log_title;
    int log_width;
} device_columns[DEVICE_FIGURES];
struct device_figures {
    struct label of[DEVICE_FIGURES];
};
struct device_figures timeline_device_figures(const struct timeline *timeline,
                                              const struct track *track, struct stretch stretch);

// Whether it is the first track of a disk that has counters.
bool timeline_leads_device(const struct timeline *timeline, const struct track *track);

// "tar (pid 812) 310 IOPS" for the heaviest user of a device, or of the CPUs for NULL,
// for the caller to free; or NULL.
char *timeline_heaviest_text(const struct timeline *timeline, const char *device,
                             struct stretch stretch);

// A row for each disk, with its means over the stretch.
void timeline_device_table(struct page *page, const struct timeline *timeline,
                           struct stretch stretch);

// A row for each of these verdicts that has an episode.
void timeline_episode_table(struct page *page, struct verdict *const *verdicts, size_t count);
