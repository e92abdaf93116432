# The assembler includes these, so the compiler's dependency files do not list them.
$(BUILD)/src/report/html/document.o: src/report/html/report.css src/report/html/report.js
