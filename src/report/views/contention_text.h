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

// The actor that used most of a device, or of the CPUs for NULL, with its rate; or NULL.
const struct actor *timeline_busiest(const struct timeline *timeline, const char *device,
                                     struct stretch stretch, double *rate);
// "tar (812)", for the caller to free.
char *timeline_actor_name(int pid, const char *command, const char *cgroup);

// The fullest cgroup rule, or NAN.
double timeline_throttle_share(const struct timeline *timeline, struct stretch stretch);

// A row for each of these verdicts that has an episode.
void timeline_episode_table(struct page *page, struct verdict *const *verdicts, size_t count);
