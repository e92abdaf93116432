// What each tests/fuzz/fuzz_NAME.c defines. Its seeds are the files in tests/fuzz/seeds/NAME and
// tests/fixtures/import/NAME.
#pragma once

#include <stddef.h>
#include <stdint.h>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
