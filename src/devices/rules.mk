# Standard C keeps a product and a sum apart, which would halve the speed of a product of matrices.
$(BUILD)/obj/src/devices/cpu/multiply.o: MW_CFLAGS += -ffp-contract=fast
