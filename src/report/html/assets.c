#include "report/html/assets.h"

// Paths are from the top of the project, where make runs.
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n"                                                               \
            ".global " #name "\n" #name ":\n"                                                      \
            ".incbin \"" path "\"\n"                                                               \
            ".byte 0\n"                                                                            \
            ".popsection")

EMBED(report_css, "src/report/html/report.css");
EMBED(report_js, "src/report/html/report.js");
