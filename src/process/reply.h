// How the outcome of a helper function crosses the channel from a child to its parent.
#pragma once

#include "process/helper.h"

// In the child: runs the call's function and sends what came of it. Returns as the function did.
int reply_send(const struct helper_call *call, int channel);

// In the parent. Once a signal has been caught, a call that is not patient gets `grace_seconds`.
enum helper_end reply_receive(const struct helper *helper, const struct helper_call *call,
                              double grace_seconds, struct error *error);
