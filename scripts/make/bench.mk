# `make bench` and `make accuracy` run scripts/bench/speed_*.py and accuracy_*.py; see docs/testing.md.
RUN_BENCHMARKS = PYTHONPATH=scripts:tests/lab IOCEIL=$${IOCEIL:-$(BUILD)/ioceil} /usr/bin/python3 -m bench

.PHONY: bench accuracy pages bench-packages
bench: all bench-packages
	@$(RUN_BENCHMARKS) speed $(ONLY)

accuracy: all bench-packages
	@$(RUN_BENCHMARKS) accuracy $(ONLY)

pages:
	@PYTHONPATH=scripts:tests/lab /usr/bin/python3 -m bench.pages

bench-packages:
	@scripts/install-packages test bench
