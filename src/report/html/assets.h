// report.css and report.js, as they were at build time.
#pragma once

extern const char report_css[], report_js[];
