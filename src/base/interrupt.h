// SIGINT, SIGTERM and SIGHUP ask for a partial result instead of ending the process.
#pragma once

// After this, those signals make blocking calls return EINTR, and SIGPIPE is ignored.
void interrupt_catch(void);

// The first signal caught, or 0.
int interrupt_signal(void);
