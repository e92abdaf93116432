# `make manual` draws the manual page and the bash completion from the option tables. Both are
# committed, so that a cross build need not run a program of its own.
MANUAL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard scripts/manual/*.c))

.PHONY: manual
manual: $(BUILD)/print_manual
	@$< man > $(BUILD)/ioceil.1 && mv $(BUILD)/ioceil.1 docs/
	@$< completion > $(BUILD)/ioceil.bash && mv $(BUILD)/ioceil.bash scripts/

# A test holds the committed files against this program's output.
unit-tests: $(BUILD)/print_manual

# The commands are named outright, so that none is left in the archive.
$(BUILD)/print_manual: $(MANUAL_OBJECTS) $(BUILD)/command_table.o \
		$(filter $(BUILD)/src/cli/%,$(LIBRARY_OBJECTS)) $(BUILD)/libioceil.a
	@echo "  LINK $@"
	@$(LINK) -o $@ $^ $(LIBRARIES)

$(BUILD)/command_table.o: $(BUILD)/src/main.o
	@objcopy --localize-symbol=main $< $@

-include $(MANUAL_OBJECTS:.o=.d)
