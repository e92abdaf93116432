# The tracer: clang compiles kernels/bpf, and the program embeds the object. TRACER=0 leaves it out.
BPF_CC ?= clang
BPF_OBJECT := $(BUILD)/kernels/bpf/tracer.bpf.o
# The kernel's asm/ headers are in a folder of the host's architecture on Debian.
BPF_FLAGS = -target bpf -std=gnu11 -ffreestanding -I. $(shell $(PKG_CONFIG) --cflags libbpf) \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

PROJECT_CPPFLAGS += -DIOCEIL_BPF_OBJECT='"$(BPF_OBJECT)"'
$(BUILD)/src/observe/trace/programs.o: $(BPF_OBJECT)

# It needs -O2 to pass the verifier, and -g for the types that libbpf relocates.
$(BPF_OBJECT): $(wildcard kernels/bpf/*)
	@$(PKG_CONFIG) --atleast-version=1.0 libbpf && command -v $(BPF_CC) >/dev/null || { \
		echo "The tracer needs clang and libbpf 1.0 or later. make TRACER=0 leaves it out." >&2; exit 1; }
	@echo "  BPF  $@"
	@mkdir -p $(@D)
	@$(BPF_CC) $(BPF_FLAGS) -O2 -g -fdebug-compilation-dir=. -Wall $(if $(WERROR),-Werror) \
		-c -o $@ kernels/bpf/tracer.bpf.c

# A change of TRACER links everything again.
TRACER_CHOICE := $(BUILD)/tracer-choice
$(BUILD)/src/observe/tracer.o: $(TRACER_CHOICE)
$(TRACER_CHOICE):
	@mkdir -p $(@D)
	@echo $(TRACER) >$@
ifneq ($(file <$(TRACER_CHOICE)),$(TRACER))
.PHONY: $(TRACER_CHOICE)
endif

.PHONY: print-bpf-flags
print-bpf-flags:
	@echo $(BPF_FLAGS)
