# `make schema` writes the result's JSON Schema from the field tables in src/model.
.PHONY: schema
schema: $(BUILD)/print_schema
	@$< > $(BUILD)/result.schema.json && mv $(BUILD)/result.schema.json docs/

# A test holds the committed schema against this program's output.
unit-tests: $(BUILD)/print_schema

$(BUILD)/print_schema: $(BUILD)/scripts/schema/print_schema.o $(BUILD)/libioceil.a
	@echo "  LINK $@"
	@$(LINK) -o $@ $^ $(LIBRARIES)

-include $(BUILD)/scripts/schema/print_schema.d
