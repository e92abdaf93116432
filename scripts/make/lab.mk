# The programs behind tests/lab/rigs. They are fixtures, so every flavour shares one plain build.
LAB_COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -pthread -O2 -g $(WARNINGS)
FUSE_CPPFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags fuse3))
HIDDEN_FS := $(wildcard tests/lab/helpers/hidden_fs/*)

.PHONY: lab-helpers print-lab-cppflags
lab-helpers: build/lab/hidden_fs build/lab/refuse build/lab/delay_line

build/lab/hidden_fs: $(HIDDEN_FS)
	@echo "  LINK $@"
	@mkdir -p $(@D)
	@$(LAB_COMPILE) $(FUSE_CPPFLAGS) -o $@ $(filter %.c,$^) $(shell $(PKG_CONFIG) --libs fuse3)

build/lab/%: tests/lab/helpers/%.c
	@echo "  LINK $@"
	@mkdir -p $(@D)
	@$(LAB_COMPILE) -o $@ $<

print-lab-cppflags:
	@echo $(FUSE_CPPFLAGS)
