# The files in profiles/ become a table in the binary; see src/jobs/check/profile.h.
PROFILES := $(sort $(wildcard profiles/*.profile))
PROFILE_TABLE := $(BUILD)/builtin_profiles

$(BUILD)/ioceil $(BUILD)/libioceil.a: $(PROFILE_TABLE).o
LIBRARY_OBJECTS += $(PROFILE_TABLE).o

$(PROFILE_TABLE).o: $(PROFILE_TABLE).c src/jobs/check/profile.h
	@echo "  CC   $<"
	@$(COMPILE) -c -o $@ $<

$(PROFILE_TABLE).c: profiles $(PROFILES) scripts/make/profiles.mk
	@mkdir -p $(@D)
	@{ echo '#include "jobs/check/profile.h"'; \
	   echo 'const struct builtin_profile builtin_profiles[] = {'; \
	   for file in $(PROFILES); do \
	       echo "{\"$$(basename $$file .profile)\","; \
	       sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $$file; \
	       echo '},'; \
	   done; \
	   echo '{0}};'; } > $@.new && mv -f $@.new $@
