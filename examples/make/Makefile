# `make` builds with plain hipcc, and `make HIPCC=gaia-cc` with the marked kernel tuned.
HIPCC ?= hipcc
GPU_TARGET ?= gfx90a
HIPFLAGS = --offload-arch=$(GPU_TARGET) -O3 -Wall

heat: heat.o
	$(HIPCC) $(HIPFLAGS) $^ -o $@

%.o: %.hip
	$(HIPCC) $(HIPFLAGS) -MMD -c $< -o $@

clean:
	rm -f heat *.o *.d

.PHONY: clean
-include *.d
