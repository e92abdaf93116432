# `make fuzz` builds every tests/fuzz/fuzz_*.c with libFuzzer, ASan and UBSan; scripts/fuzz runs them.
FUZZ_CC ?= clang
FUZZ_SOURCES := $(wildcard tests/fuzz/fuzz_*.c)
FUZZERS := $(FUZZ_SOURCES:tests/fuzz/%.c=$(BUILD)/%)
REPLAYERS := $(FUZZ_SOURCES:tests/fuzz/fuzz_%.c=$(BUILD)/replay/%)
FUZZ_INPUTS = $(filter %.o,$^) $(BUILD)/libioceil.a $(LIBRARIES)

.PHONY: fuzz fuzzers
fuzz:
	@$(MAKE) CC="$(FUZZ_CC)" BUILD=build/fuzz SANITIZE=address,undefined,float-cast-overflow \
		CFLAGS="-O1 -gline-tables-only -fsanitize=fuzzer-no-link" fuzzers
fuzzers: $(FUZZERS)

$(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/libioceil.a
	@echo "  LINK $@"
	@$(LINK) -fsanitize=fuzzer -o $@ $(FUZZ_INPUTS)

# The tests replay each target's seeds, for which any compiler will do.
unit-tests: $(REPLAYERS)

$(BUILD)/replay/%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/tests/fuzz/replay.o $(BUILD)/libioceil.a
	@echo "  LINK $@"
	@mkdir -p $(@D)
	@$(LINK) $(if $(SANITIZE),,-s) -o $@ $(FUZZ_INPUTS)

# Named outright, so that no view is left in the archive.
$(BUILD)/fuzz_result $(BUILD)/replay/result: $(filter $(BUILD)/src/report/view%,$(LIBRARY_OBJECTS))

-include $(FUZZ_SOURCES:%.c=$(BUILD)/%.d)
