#include "model/episode.h"

#define SHAPE_OF struct episode
static const struct field episode_fields[] = {
    FIELD(seconds, FIGURE, "Its length."),
};
DEFINE_SHAPE(episode);
