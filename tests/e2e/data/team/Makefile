HIPCC ?= hipcc

twice: twice.hip
	$(HIPCC) --offload-arch=gfx90a $< -o $@
