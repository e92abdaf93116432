// What is learnt beside a disk figure's own window, for diagnose to judge it by.
#pragma once

#include "jobs/disk/search.h"

// Short trials round the ceiling. `given` is the load before the search.
void disk_gather_evidence(struct disk_search *search, const struct disk_load *given,
                          struct disk_load load, struct measurement *ceiling);

// For a run at the parameters of a ceiling.
void disk_inherit_evidence(const struct measurement *like, struct measurement *measurement);

// What is known of the cache that bears on this load, and whether the figure got behind it.
void disk_attach_cache(const struct disk_session *session, const struct disk_load *load,
                       bool outlasted, struct measurement *measurement);

// A search can spend a burst allowance, and the window then sees only what follows.
void disk_note_spent_burst(struct disk_session *session, const struct measurement *trial,
                           const struct measurement *ceiling);
