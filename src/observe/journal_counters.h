// How often file systems have written their journals.
#pragma once

// The running total for the ext4 and XFS file systems on a whole device; NAN if it has none.
double journal_writes_read(const char *device);
