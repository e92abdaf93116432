#pragma once

#include <stdbool.h>

// Whether one mount option may name a path, host or user: "lowerdir=/a" does; "data=journal",
// "commit=5" and "noatime" do not.
bool mount_option_is_private(const char *option);
