// Who took a resource during a trouble, by what their load cost it.
#pragma once

#include "diagnose/contention/stretches.h"
#include "model/verdict.h"

// Shares are of the time for which a disk was busy, or of all the use of another resource.
struct resource_user {
    const struct actor *actor; // NULL for the victim
    struct io_load load;       // each second
    double share;
    double new_share; // the part of that which it did not ask for when all was calm
};

struct usage_survey {
    LIST(struct resource_user) users;
    struct resource_user victim;
    double share, new_share; // summed over the users
    // The requests a second of those whose kind of work is new here, under whatever pid.
    double new_requests;
};

// `resource` is the `device` of the actors, and `track` the track that measures it, or NULL.
struct usage_survey suspects_survey(const struct timeline *timeline, const struct track *track,
                                    const char *resource, const struct trouble *trouble);
void suspects_survey_free(struct usage_survey *survey);

// Whether requests whose size grew by this factor are another kind of work.
bool is_reshaped(double growth);

// Adds the heavy users to the verdict, or with `only_new` those whose load is new. Many light ones
// become one suspect, by their name, parent or cgroup. Returns the share of those added.
double suspects_add(const struct usage_survey *survey, bool only_new, struct verdict *verdict);

// "tar (pid 812) and gzip (pid 813)", for the caller to free.
char *suspects_names(const struct verdict *verdict);

// The sample at which a device passes for good from one heavy user, or none, to another; or else
// the end of the stretch.
size_t suspects_next_change(const struct timeline *timeline, const char *device,
                            struct stretch stretch);
